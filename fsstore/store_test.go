package fsstore_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/fsstore"
	"shortring/internal/testkit"
	"shortring/ring"
)

func open(tb testing.TB, dir string) *fsstore.Store {
	tb.Helper()
	store, err := fsstore.Open(dir, fsstore.Options{LooseLimit: fsstore.NeverPack})
	testkit.Must(tb, err)
	tb.Cleanup(func() { testkit.Must(tb, store.Close()) })
	return store
}

// The checksums were computed independently of this package. Never change them, since they pin the format on disk.
func TestGoldenFiles(t *testing.T) {
	dir := testkit.Dir(t)
	store := open(t, dir)
	for _, golden := range []struct{ key, path, checksum string }{
		{"aK3x9Qz", "a/18/K/3/x/9/Q/z", "e65bbd1d"},
		{"summer-sale", "s/02/_/summer-sale", "0d13a664"},
		{"docs/api", "d/26/_/docs%2Fapi", "4e718496"},
	} {
		testkit.Must(t, store.Put(golden.key, []byte("https://example.com/\n{}")))
		file, err := os.ReadFile(filepath.Join(dir, golden.path))
		testkit.Must(t, err)
		testkit.Equal(t, golden.path, string(file), "https://example.com/\n{}\n"+golden.key+" "+golden.checksum+"\n")
	}
}

func TestDamageIsNeverAbsence(t *testing.T) {
	dir := testkit.Dir(t)
	store := open(t, dir)
	testkit.Must(t, store.Put("one", []byte("https://example.com/1")))
	testkit.Must(t, store.Put("two", []byte("https://example.com/2")))
	path := filepath.Join(dir, ring.Path("one"))
	intact, err := os.ReadFile(path)
	testkit.Must(t, err)
	ofAnotherKey, err := os.ReadFile(filepath.Join(dir, ring.Path("two")))
	testkit.Must(t, err)

	damaged := [][]byte{ofAnotherKey, append(bytes.Clone(intact), '\n')}
	for i := range intact {
		flipped := bytes.Clone(intact)
		flipped[i] ^= 0x20
		damaged = append(damaged, flipped, intact[:i])
	}
	for _, file := range damaged {
		testkit.Must(t, os.WriteFile(path, file, 0o600))
		if _, err := store.Get("one"); !errors.Is(err, fsstore.ErrDamaged) {
			t.Errorf("Get of file %q: %v, want ErrDamaged", file, err)
		}
		err := store.Walk('o', func(_ string, _ []byte, err error) error { return err })
		if !errors.Is(err, fsstore.ErrDamaged) {
			t.Errorf("Walk over file %q: %v, want ErrDamaged", file, err)
		}
	}
}

func TestKeysThatCannotNameAFileAreRefused(t *testing.T) {
	store := open(t, testkit.Dir(t))
	for _, key := range []string{"", ".", "..", "docs%2Fapi", "a\nb", "a\x00", strings.Repeat("x", 256), strings.Repeat("x/", 70)} {
		_, getErr := store.Get(key)
		for _, err := range []error{getErr, store.Put(key, nil), store.Delete(key)} {
			if !errors.Is(err, fsstore.ErrBadKey) {
				t.Errorf("key %q: %v, want ErrBadKey", key, err)
			}
		}
	}
}

func TestDeleteRemovesEmptiedDirectories(t *testing.T) {
	dir := testkit.Dir(t)
	store := open(t, dir)
	testkit.Must(t, store.Put("aK3x9Qz", nil))
	testkit.Must(t, store.Delete("aK3x9Qz"))
	left, err := filepath.Glob(filepath.Join(dir, "a", "[0-9]*"))
	testkit.Must(t, err)
	testkit.Equal(t, "directories left", len(left), 0)
}

func BenchmarkPutNewKey(b *testing.B) {
	store := open(b, b.TempDir())
	value := bytes.Repeat([]byte{'v'}, 200)
	for b.Loop() {
		testkit.Must(b, store.Put(ring.Generate('a', rand.Uint64()), value))
	}
}
