package fsstore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/disk"
	"shortring/internal/testkit"
	"shortring/ring"
)

// tinyFilter returns options under which all keys are packed, and the filter grows from 8 keys on.
func tinyFilter(t *testing.T, on vfs.FS, maxBytes int64) Options {
	t.Helper()
	return Options{Logger: testkit.Logger(t), Disk: splitDisk{&disk.Real{}, on}, minFilterBytes: wordBytes, maxFilterBytes: maxBytes}
}

func mustOpenIdle(t *testing.T, dir string, options Options) *Store {
	t.Helper()
	s, err := openIdle(dir, options)
	testkit.Must(t, err)
	return s
}

func readAll(t *testing.T, on vfs.FS, path string) []byte {
	t.Helper()
	file, err := on.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	testkit.Must(t, err)
	var content bytes.Buffer
	_, err = content.ReadFrom(file)
	testkit.Must(t, errors.Join(err, file.Close()))
	return content.Bytes()
}

func writeAll(t *testing.T, on vfs.FS, path string, content []byte) {
	t.Helper()
	file, err := on.Create(path, vfs.WriteCategoryUnspecified)
	testkit.Must(t, err)
	_, err = file.Write(bytes.Clone(content))
	testkit.Must(t, errors.Join(err, file.Close()))
}

// checkFilter compares the filter with the pack itself, and reports whether the filter was in use.
func checkFilter(t *testing.T, s *Store) (inUse bool) {
	t.Helper()
	testkit.Must(t, s.pack.keys('a', func(key string) error {
		_, err := s.Get(key)
		s.GetAll([]string{key}, func(_ int, _ []byte, errOfAll error) { err = errors.Join(err, errOfAll) })
		if err != nil {
			return fmt.Errorf("the pack has %s: %w", key, err)
		}
		return nil
	}))
	return s.Stats().FilterBytes > 0
}

// Each seed writes, compacts and crashes at random, and lets the filter's work stop at any step. Between two runs, the
// saved filter may be damaged or swapped for that of any other run, and the pack may go back to an earlier state.
func TestFilterNeverDeniesAStoredKey(t *testing.T) {
	checksInUse := 0
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 5))
		dir := testkit.Dir(t)
		path := filepath.Join(dir, packDir, filterFile)
		on := vfs.NewCrashableMem()
		var (
			savedFilters [][]byte
			earlierDisks []*vfs.MemFS
		)
		for range 12 {
			s := mustOpenIdle(t, dir, tinyFilter(t, on, 1<<10))
			for range 8 {
				if checkFilter(t, s) {
					checksInUse++
				}
				takeRandomStep(t, s, random)
			}
			crashed := on.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100 * random.IntN(2), RNG: random})
			testkit.Must(t, s.Close())
			earlierDisks = append(earlierDisks, crashed, on)
			savedFilters = append(savedFilters, readAll(t, on, path))
			next := earlierDisks[max(0, len(earlierDisks)-1-random.IntN(5))]
			on = next.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: random})
			other := bytes.Clone(savedFilters[random.IntN(len(savedFilters))])
			if len(other) > 0 && random.IntN(2) == 0 {
				if random.IntN(3) == 0 {
					other[random.IntN(len(other))] = 0
				}
				writeAll(t, on, path, other)
			}
		}
	}
	testkit.Equal(t, "the filter was in use for many of the checks", checksInUse > 100, true)
}

func takeRandomStep(t *testing.T, s *Store, random *rand.Rand) {
	t.Helper()
	switch random.IntN(8) {
	case 0, 1, 2:
		for range random.IntN(8) {
			testkit.Must(t, s.Put(ring.Generate('a', random.Uint64()), []byte("value")))
		}
	case 3:
		testkit.Must(t, s.Sync())
	case 4:
		testkit.Must(t, s.pack.db.Compact(t.Context(), []byte("a"), []byte("b"), false))
	case 5:
		_ = s.pack.filter.maintain(&stopAfter{Context: t.Context(), left: random.IntN(20)}) // It may be cut short.
	default:
		testkit.Must(t, s.pack.filter.maintain(t.Context()))
	}
}

func TestFilterDeniesNoKeyWhileItGrows(t *testing.T) {
	s, err := Open(testkit.Dir(t), tinyFilter(t, vfs.NewMem(), 0))
	testkit.Must(t, err)
	const writers, each = 4, 1500
	var running sync.WaitGroup
	var failed atomic.Bool
	for writer := range writers {
		running.Go(func() {
			for i := 0; i < each && !failed.Load(); i++ {
				err := s.Put(fmt.Sprint("a", writer, "-", i), nil)
				_, readErr := s.Get(fmt.Sprint("a", writer, "-", i/2))
				if err := errors.Join(err, readErr); err != nil {
					failed.Store(true)
					t.Error(err)
				}
			}
		})
	}
	running.Wait()
	testkit.Eventually(t, "the filter has a byte or two for each key", func() bool { return s.Stats().FilterBytes == 8<<10 })
	checkFilter(t, s)
	testkit.Must(t, s.Close())
}

// withTablesDamaged returns a closed store's folder after it has flipped a byte in the first block of each table.
func withTablesDamaged(t *testing.T, dir string) string {
	t.Helper()
	tables, err := filepath.Glob(filepath.Join(dir, packDir, "*.sst"))
	testkit.Must(t, err)
	for _, path := range tables {
		table := readAll(t, vfs.Default, path)
		table[20] ^= 1
		writeAll(t, vfs.Default, path, table)
	}
	return dir
}

// folderWithFilter returns a closed store that has saved a filter of its keys.
func folderWithFilter(t *testing.T) (dir string, keys []string, want map[string]string) {
	t.Helper()
	dir = testkit.Dir(t)
	s := mustOpenIdle(t, dir, tinyFilter(t, vfs.Default, 0))
	keys, want = fill(t, s, 40)
	testkit.Must(t, errors.Join(s.Sync(), s.pack.filter.maintain(t.Context()), s.Close()))
	return dir, keys, want
}

// A damaged table shows whether it is read: a start that scanned it could not use the filter, and a lookup would fail.
func TestSavedFilterSparesTheStartAndFreeKeysAnyRead(t *testing.T) {
	dir, keys, _ := folderWithFilter(t)
	s := mustOpenIdle(t, withTablesDamaged(t, dir), tinyFilter(t, vfs.Default, 0))
	defer func() { testkit.Must(t, s.Close()) }()
	free := 0
	for _, key := range keys {
		_, err := s.Get(key)
		testkit.Equal(t, "a stored key is damaged", errors.Is(err, ErrDamaged), true)
		s.GetAll([]string{key + "x"}, func(_ int, _ []byte, errOfAll error) {
			if _, err := s.Get(key + "x"); errors.Is(err, ErrAbsent) && errors.Is(errOfAll, ErrAbsent) {
				free++
			}
		})
	}
	testkit.Equal(t, "nearly all other keys are free", free > len(keys)*3/4, true)
}

func TestFilterIsNotBuiltFromADamagedPack(t *testing.T) {
	dir, keys, _ := folderWithFilter(t)
	testkit.Must(t, os.Remove(filepath.Join(dir, packDir, filterFile)))
	s := mustOpenIdle(t, withTablesDamaged(t, dir), tinyFilter(t, vfs.Default, 0))
	testkit.Equal(t, "the building fails", s.pack.filter.maintain(t.Context()) != nil, true)
	_, err := s.Get(keys[0])
	testkit.Equal(t, "a stored key is damaged", errors.Is(err, ErrDamaged), true)
	testkit.Must(t, s.Close())
}

func TestNoDamageToTheSavedFilterGoesUnnoticed(t *testing.T) {
	dir, _, _ := folderWithFilter(t)
	intact := readAll(t, vfs.Default, filepath.Join(dir, packDir, filterFile))
	accepted := func(content []byte) bool {
		_, _, err := readKeyBits(bytes.NewReader(content), int64(len(content)), maxFilterBytes)
		return err == nil
	}
	testkit.Equal(t, "the intact file is accepted", accepted(intact), true)
	for bit := range 8 * len(intact) {
		flipped := bytes.Clone(intact)
		flipped[bit/8] ^= 1 << (bit % 8)
		if accepted(flipped) || accepted(intact[:bit/8]) {
			t.Fatalf("damage at bit %d is accepted", bit)
		}
	}
}

func TestFilterTakesInWhatAnotherProgramWroteToThePack(t *testing.T) {
	dir, keys, want := folderWithFilter(t)
	db, err := pebble.Open(filepath.Join(dir, packDir), &pebble.Options{})
	testkit.Must(t, err)
	_, borrowed, err := db.Get([]byte(keys[0]))
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(borrowed.Close(), db.Set([]byte("added"), []byte("value"), pebble.Sync), db.Close()))
	keys = append(keys, "added")
	want["added"] = "value"

	s := mustOpenIdle(t, dir, tinyFilter(t, vfs.Default, 0))
	checkContents(t, s, keys, want)
	testkit.Must(t, s.pack.filter.maintain(t.Context()))
	testkit.Equal(t, "the filter is in use", checkFilter(t, s), true)
	testkit.Must(t, s.Close())
}

func TestFilterIsGivenUpPastItsBound(t *testing.T) {
	dir, on := testkit.Dir(t), vfs.NewMem()
	s := mustOpenIdle(t, dir, tinyFilter(t, on, 64))
	keys, want := fill(t, s, 100)
	testkit.Must(t, s.pack.filter.maintain(t.Context()))
	for range 2 {
		testkit.Equal(t, "the filter's memory", s.pack.filter.bits.Load().bytes(), 0)
		checkContents(t, s, keys, want)
		testkit.Must(t, s.Close())
		s = mustOpenIdle(t, dir, tinyFilter(t, on, 64))
	}
	testkit.Must(t, s.Close())
}

func TestEarlierFilterAnswersUntilTheLargerOneIsFull(t *testing.T) {
	s := mustOpenIdle(t, testkit.Dir(t), tinyFilter(t, vfs.NewMem(), 0))
	defer func() { testkit.Must(t, s.Close()) }()
	filter := s.pack.filter
	for i := range 200 {
		testkit.Must(t, s.Put(fmt.Sprint("a", i), nil))
		testkit.Must(t, filter.maintain(t.Context()))
	}
	earlierBytes := s.Stats().FilterBytes
	// The second doubling replaces a filter that was never filled.
	for doubling := range 2 {
		filter.grow(filter.bits.Load())
		for i := range 20 {
			testkit.Must(t, s.Put(fmt.Sprint("a", doubling, "-", i), nil))
		}
		testkit.Equal(t, "a filter is in use", checkFilter(t, s), true)
		free := 0
		for i := range 100 {
			if !filter.mayHave(fmt.Sprint("b", i)) {
				free++
			}
		}
		testkit.Equal(t, "most other keys are known to be free", free > 75, true)
	}
	testkit.Must(t, filter.maintain(t.Context()))
	checkFilter(t, s)
	testkit.Equal(t, "the size of the filter in use", s.Stats().FilterBytes, 4*earlierBytes)
}
