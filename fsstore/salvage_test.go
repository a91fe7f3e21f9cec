package fsstore_test

import (
	"crypto/sha512"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"shortring/fsstore"
	"shortring/internal/testkit"
)

func TestSalvageLosesOnlyTheDamagedBlocks(t *testing.T) {
	const count = 2000
	keyOf := func(i int) string { return fmt.Sprintf("k%05d", i*7) }
	valueOf := func(key string) string { return fmt.Sprintf("%x", sha512.Sum512([]byte(key))) }
	openPacked := func(dir string) *fsstore.Store {
		store, err := fsstore.Open(dir, fsstore.Options{Logger: slog.New(slog.DiscardHandler)})
		testkit.Must(t, err)
		return store
	}
	dir, freshDir := testkit.Dir(t), testkit.Dir(t)
	store := openPacked(dir)
	for i := range count {
		testkit.Must(t, store.Put(keyOf(i), []byte(valueOf(keyOf(i)))))
	}
	testkit.Must(t, store.Close())
	tables, _ := filepath.Glob(filepath.Join(dir, "pack", "*.sst"))
	table, err := os.ReadFile(tables[0])
	testkit.Must(t, err)
	table[0] ^= 0x55
	table[len(table)/5] ^= 0x55
	testkit.Must(t, os.WriteFile(tables[0], table, 0o600))

	// Only every second key is listed as known, so the salvage must find the others by iterating.
	store = openPacked(dir)
	testkit.Must(t, store.SalvagePack(t.Context(), filepath.Join(freshDir, "pack"), func(visit func(string) error) (err error) {
		for i := 0; i < count && err == nil; i += 2 {
			err = visit(keyOf(i))
		}
		return err
	}, []byte("lost")))
	fresh := openPacked(freshDir)
	damaged := 0
	for i := range count {
		want := valueOf(keyOf(i))
		if _, err := store.Get(keyOf(i)); errors.Is(err, fsstore.ErrDamaged) {
			damaged++
			want = []string{"lost", ""}[i%2]
		}
		if got, _ := fresh.Get(keyOf(i)); string(got) != want {
			t.Fatalf("%s is %q, want %q", keyOf(i), got, want)
		}
	}
	testkit.Equal(t, "some keys are damaged, and few", damaged > 0 && damaged < count/10, true)
	testkit.Must(t, errors.Join(store.Close(), fresh.Close()))
}
