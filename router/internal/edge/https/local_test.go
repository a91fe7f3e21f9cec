package https

import (
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shortring/internal/testkit"
)

func TestADamagedCopyOfACertificateIsNeverLoaded(t *testing.T) {
	t.Parallel()
	const name = "certificates/authority/go.example.com/go.example.com.crt"
	dir := testkit.Dir(t)
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	issuer := newIssuer(Config{
		Settings: Settings{CacheDir: dir}, Plain: address, Secure: address, Logger: slog.New(slog.DiscardHandler),
	})
	defer issuer.cache.Stop()
	local := issuer.magic.LocalCache
	intact := []byte(testkit.NewCertificate(t, "go.example.com").Cert)
	testkit.Must(t, local.Store(t.Context(), name, intact))

	for i := range intact {
		flipped := slices.Clone(intact)
		flipped[i] ^= 1 << (i % 8)
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), flipped, 0o600))
		loaded, err := local.Load(t.Context(), name)
		testkit.Must(t, err)
		if !slices.Equal(loaded, intact) {
			t.Fatalf("with a bit of byte %d flipped, another certificate was loaded", i)
		}
	}

	testkit.Must(t, local.Delete(t.Context(), name))
	_, err := local.Load(t.Context(), name)
	testkit.Equal(t, "it is absent once deleted", errors.Is(err, fs.ErrNotExist), true)
	left, err := os.ReadDir(filepath.Dir(filepath.Join(dir, name)))
	testkit.Must(t, err)
	testkit.Equal(t, "files left", len(left), 0)
}
