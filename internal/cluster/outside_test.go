package cluster

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func TestASecretOutsideTheFolderOutlastsAFlipAndCanBeReplaced(t *testing.T) {
	t.Parallel()
	folder, elsewhere := &Folder{dir: testkit.Dir(t)}, &Folder{dir: testkit.Dir(t)}
	read := func(content []byte) (key []byte, namesFile bool) {
		t.Helper()
		overwrite(t, elsewhere, "secret", content)
		var logged strings.Builder
		secret, err := folder.ReadOutsideSecret(elsewhere.Path("secret"), slog.New(slog.NewTextHandler(&logged, nil)))
		testkit.Must(t, err)
		return secret.gossipKeys[0], strings.Contains(logged.String(), elsewhere.Path("secret"))
	}
	whole := []byte(rand.Text() + "\n")
	key, said := read(whole)
	testkit.Equal(t, "the first start logs something", said, false)
	for how, flipped := range flips(whole) {
		got, said := read(flipped)
		if !bytes.Equal(got, key) || !said {
			t.Fatalf("%s: another key is used, or nothing is logged", how)
		}
	}

	fresh := rand.Text()
	got, said := read([]byte(fresh + "\n"))
	testkit.Equal(t, "a new secret is used", bytes.Equal(got, parsed(t, fresh).gossipKeys[0]), true)
	testkit.Equal(t, "the change is logged", said, true)
}

func parsed(t *testing.T, content string) *Secret {
	t.Helper()
	secret, err := parseSecret("secret", []byte(content))
	testkit.Must(t, err)
	return secret
}
