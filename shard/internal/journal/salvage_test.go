package journal_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"shortring/internal/testkit"
	"shortring/shard/internal/journal"
)

func storeEntries(t *testing.T, store journal.Store, first uint64, count int, size func() int) {
	t.Helper()
	var entries []*raft.Log
	for i := range uint64(count) {
		entries = append(entries, &raft.Log{Index: first + i, Term: 1, Type: raft.LogNoop, Data: make([]byte, size())})
	}
	testkit.Must(t, store.StoreLogs(entries))
}

func TestExaminePassesALogThatIsCutAtBothEnds(t *testing.T) {
	dir := testkit.Dir(t)
	random := rand.New(rand.NewPCG(1, 2))
	first, next := uint64(1), uint64(1)
	for round := range 20 {
		store, err := journal.OpenStore(dir, false)
		testkit.Must(t, err)
		storeEntries(t, store, next, 300, func() int { return 1 << random.IntN(14) })
		cutFirst, cutLast := random.Uint64N(200), random.Uint64N(50)
		testkit.Must(t, store.DeleteRange(first, first+cutFirst))
		first, next = first+cutFirst+1, next+300-cutLast
		testkit.Must(t, store.DeleteRange(next, next+cutLast))
		testkit.Must(t, store.Close())
		if err := journal.Verify(dir); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
}

// If Verify misses some damage, this test fails with a panic in bbolt.
func TestLogThatExaminePassesCanBeWrittenAndAnyOtherSalvaged(t *testing.T) {
	dir := testkit.Dir(t)
	store, err := journal.OpenStore(dir, false)
	testkit.Must(t, err)
	storeEntries(t, store, 1, 30, func() int { return 300 })
	testkit.Must(t, store.Close())
	file := filepath.Join(dir, journal.File)
	intact, err := os.ReadFile(file)
	testkit.Must(t, err)
	refused := 0
	for page := 0; page < len(intact); page += os.Getpagesize() {
		// Damage each byte of the header and of the first two elements, in every page that is in use.
		for at := page; at < page+48 && intact[page+8] != 0; at++ {
			changed := slices.Clone(intact)
			changed[at] ^= 1 << (at % 7)
			testkit.Must(t, os.WriteFile(file, changed, 0o600))
			if journal.Verify(dir) != nil {
				refused++
				testkit.Must(t, journal.Salvage(dir, filepath.Join(dir, "salvaged")))
				testkit.Must(t, os.RemoveAll(filepath.Join(dir, "salvaged")))
				continue
			}
			store, err := journal.OpenStore(dir, false)
			testkit.Must(t, err)
			testkit.Must(t, store.DeleteRange(0, 30))
			testkit.Must(t, store.Close())
		}
	}
	testkit.Equal(t, "some were refused", refused > 0, true)
}
