package fsstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shortring/internal/disk"
	"shortring/internal/testkit"
)

func openWithoutPacker(t *testing.T, dir string) (*Store, error) {
	t.Helper()
	return openIdle(dir, Options{LooseLimit: 1000, Logger: testkit.Logger(t)})
}

func TestNoDamageToTheManifestGoesUnnoticed(t *testing.T) {
	dir := testkit.Dir(t)
	for _, key := range []string{"k1", "k2"} {
		s, err := openWithoutPacker(t, dir)
		testkit.Must(t, err)
		testkit.Must(t, errors.Join(s.PutPacked(key, nil), s.Sync(), s.PutPacked(key+"-last", nil), s.Close()))
	}
	manifests, err := filepath.Glob(filepath.Join(dir, packDir, "MANIFEST-*"))
	testkit.Must(t, err)
	path := slices.Max(manifests)
	intact, err := os.ReadFile(path)
	testkit.Must(t, err)
	for at := range intact {
		flipped := bytes.Clone(intact)
		flipped[at] ^= 1 << (at % 8)
		for how, content := range map[string][]byte{"flipped": flipped, "cut": intact[:at]} {
			testkit.Must(t, os.WriteFile(path, content, 0o600))
			if _, err := openWithoutPacker(t, dir); !errors.Is(err, disk.ErrManifest) {
				t.Fatalf("%s at byte %d of %d: %v", how, at, len(intact), err)
			}
		}
	}

	// A partial record after the synced part of the manifest is what a crash leaves, and must not count as damage.
	testkit.Must(t, os.WriteFile(path, append(intact, "half of a record"...), 0o600))
	s, err := openWithoutPacker(t, dir)
	testkit.Must(t, err)
	_, err = s.Get("k2-last")
	testkit.Must(t, errors.Join(err, s.Close()))
}

// For each seed, the test writes, packs and compacts at random. Before the rebuild, it restores a random half of all
// the tables that ever existed.
func TestRebuildFindsTheLatestValuesAmongObsoleteTables(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := testkit.Dir(t)
		s, err := openWithoutPacker(t, dir)
		testkit.Must(t, err)
		want := map[string]string{}
		tables := map[string][]byte{}
		for round := range 12 {
			for range 10 {
				key := fmt.Sprint("k", random.IntN(40))
				put := []func(string, []byte) error{s.Put, s.PutPacked}[random.IntN(2)]
				want[key] = fmt.Sprintf("round %02d", round)
				testkit.Must(t, put(key, []byte(want[key])))
			}
			testkit.Must(t, s.Sync())
			rememberTables(t, dir, tables)
			switch random.IntN(4) {
			case 0:
				testkit.Must(t, s.Pack(t.Context()))
			case 1:
				testkit.Must(t, s.Purge(t.Context(), []string{fmt.Sprint("k", random.IntN(40))}))
			}
		}
		testkit.Must(t, s.Close())
		for _, path := range slices.Sorted(maps.Keys(tables)) {
			if random.IntN(2) == 0 {
				testkit.Must(t, os.WriteFile(path, tables[path], 0o600))
			}
		}

		old, fresh := filepath.Join(dir, packDir), filepath.Join(dir, "fresh")
		_, err = RebuildPack(t.Context(), dir, fresh, RebuildOptions{
			Keep:   func(key string) bool { return key != "k0" },
			Newer:  func(_ string, a, b []byte) []byte { return []byte(max(string(a), string(b))) },
			Logger: testkit.Logger(t),
		})
		testkit.Must(t, errors.Join(err, os.RemoveAll(old), os.Rename(fresh, old)))
		s, err = openWithoutPacker(t, dir)
		testkit.Must(t, err)
		_, err = s.pack.get("k0")
		testkit.Equal(t, "the key that is not kept is absent", errors.Is(err, ErrAbsent), true)
		delete(want, "k0")
		for key, value := range want {
			got, err := s.Get(key)
			testkit.Must(t, err)
			testkit.Equal(t, fmt.Sprintf("%s, with seed %d", key, seed), string(got), value)
		}
		testkit.Must(t, s.Close())
	}
}

// rememberTables adds the content of the pack's current tables to tables, by path. It skips a table that a compaction
// is still writing or has just removed.
func rememberTables(t *testing.T, dir string, tables map[string][]byte) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, packDir, "*.sst"))
	testkit.Must(t, err)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err == nil && bytes.HasSuffix(content, []byte("🪳🪳")) { // Every complete table ends with these bytes.
			tables[path] = content
		}
	}
	if len(tables) == 0 {
		t.Fatal("the pack has no whole table")
	}
}
