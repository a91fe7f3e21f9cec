package fsstore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/disk"
	"shortring/internal/testkit"
	"shortring/ring"
)

// splitDisk keeps the tree on the embedded disk, and the pack on another filesystem.
type splitDisk struct {
	disk.Disk
	fs vfs.FS
}

func (p splitDisk) Pebble() vfs.FS { return p.fs }

// openIdleStore returns a store whose packer runs only when the test calls it.
func openIdleStore(t *testing.T, dir string, limit int64, packFS vfs.FS) *Store {
	t.Helper()
	s, err := openIdle(dir, Options{LooseLimit: limit, Logger: testkit.Logger(t), Disk: splitDisk{&disk.Real{}, packFS}})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	return s
}

// checkContents checks that Get, GetAll and Walk all return exactly the values in want.
func checkContents(t *testing.T, s *Store, keys []string, want map[string]string) {
	t.Helper()
	reads := 0
	compare := func(i int, got []byte, err error) {
		reads++
		value, stored := want[keys[i]]
		if string(got) != value || stored && err != nil || !stored && !errors.Is(err, ErrAbsent) {
			t.Fatalf("a read of %q = %q, %v, want %q", keys[i], got, err, value)
		}
	}
	for i, key := range keys {
		got, err := s.Get(key)
		compare(i, got, err)
	}
	s.GetAll(keys, compare)
	testkit.Equal(t, "reads", reads, 2*len(keys))
	walked := map[string]string{}
	for _, prefix := range slices.Compact(slices.Sorted(func(yield func(byte) bool) {
		for _, key := range keys {
			yield(ring.Prefix(key))
		}
	})) {
		testkit.Must(t, s.Walk(prefix, func(key string, value []byte, err error) error {
			walked[key] += string(value) // Appending reveals a key that is visited twice.
			return err
		}))
	}
	if !maps.Equal(walked, want) {
		t.Fatalf("Walk gave %q, want %q", walked, want)
	}
}

func fill(t *testing.T, s *Store, count int) (keys []string, want map[string]string) {
	t.Helper()
	random := rand.New(rand.NewPCG(7, 8))
	want = map[string]string{}
	for range count {
		key := ring.Generate('a', random.Uint64())
		keys = append(keys, key)
		want[key] = "of " + key
		testkit.Must(t, s.Put(key, []byte(want[key])))
	}
	return keys, want
}

// filesOf counts the files of prefix a by a walk.
func filesOf(t *testing.T, s *Store) (files int64) {
	t.Helper()
	testkit.Must(t, s.tree.keys('a', func(string) error {
		files++
		return nil
	}))
	return files
}

// treeEntries counts the files and directories under the directory of prefix a.
func treeEntries(t *testing.T, dir string) (count int) {
	t.Helper()
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), "a", func(name string, _ fs.DirEntry, err error) error {
		if name != "a" {
			count++
		}
		return err
	}))
	return count
}

// The test runs the packer's steps one at a time, with writes between any two. Now and then it abandons a round
// halfway, as a crash would.
func TestWritesBetweenThePackersStepsAreNeverUndone(t *testing.T) {
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := openIdleStore(t, testkit.Dir(t), 4, vfs.NewMem())
		want := map[string]string{}
		steps := []func(context.Context, []string) error{
			s.copyToPack, func(context.Context, []string) error { return s.pack.sync() }, s.unlinkPacked,
		}
		keys := oddKeys[:10]
		next := 0
		for range 250 {
			// There are few distinct values, so that a key often returns to a value that the pack has held.
			key := keys[random.IntN(len(keys))]
			value := strconv.Itoa(random.IntN(3))
			switch random.IntN(10) {
			case 0, 1, 2:
				want[key] = value
				testkit.Must(t, s.Put(key, []byte(value)))
			case 3:
				want[key] = value
				testkit.Must(t, s.PutPacked(key, []byte(value)))
			case 4, 5:
				delete(want, key)
				testkit.Must(t, s.Delete(key))
			case 6, 7, 8:
				testkit.Must(t, steps[next](t.Context(), keys))
				next = (next + 1) % len(steps)
			default:
				next = 0
				_, err := s.listRing(ring.Of(key), t.Context().Err)
				testkit.Must(t, err)
			}
			checkContents(t, s, keys, want)
		}
	}
}

func TestReadsAndWritesThatRaceThePackerMatchAPlainMap(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 1000, vfs.NewMem())
	neverDeleted, _ := fill(t, s, 8)
	var (
		writers, others sync.WaitGroup
		done            atomic.Bool
		versions        [8]atomic.Int64
	)
	keys := slices.Concat(neverDeleted, oddKeys)
	others.Go(func() {
		for !done.Load() {
			if err := s.packChunk(t.Context(), keys); err != nil {
				t.Error(err)
			}
		}
	})
	// A key that is edited but never deleted must never be absent or return to an older version. The walks below must
	// visit it exactly once.
	others.Go(func() {
		for !done.Load() {
			for i, key := range neverDeleted {
				least := versions[i].Load()
				value, err := s.Get(key)
				version, _ := strconv.ParseInt(string(value), 10, 64)
				if err != nil || version < least {
					t.Errorf("Get(%q) = %q, %v after version %d", key, value, err, least)
				}
			}
		}
	})
	for writer, own := range slices.Collect(slices.Chunk(oddKeys, 5)) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(writer), 2))
			want := map[string]string{}
			for step := 0; (step < 2000 || s.packer.moved.Load() < 100) && !t.Failed(); step++ {
				key := own[random.IntN(len(own))]
				got, err := s.Get(key)
				value, stored := want[key]
				if string(got) != value || stored != (err == nil) {
					t.Errorf("Get(%q) = %q, %v, want %q", key, got, err, value)
				}
				want[key] = strconv.Itoa(random.IntN(3))
				switch random.IntN(4) {
				case 0:
					delete(want, key)
					err = s.Delete(key)
				case 1:
					err = s.PutPacked(key, []byte(want[key]))
				default:
					err = s.Put(key, []byte(want[key]))
				}
				i := writer + 3*random.IntN(2)
				if err == nil {
					err = s.Put(neverDeleted[i], fmt.Append(nil, versions[i].Load()+1))
					versions[i].Add(1)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range 20 {
		seen := 0
		testkit.Must(t, s.Walk('a', func(key string, _ []byte, err error) error {
			if slices.Contains(neverDeleted, key) {
				seen++
			}
			return err
		}))
		testkit.Equal(t, "lasting keys walked", seen, len(neverDeleted))
	}
	writers.Wait()
	done.Store(true)
	others.Wait()
}

// stopAfter is a context that reports cancellation once Err has been called left times.
type stopAfter struct {
	context.Context
	left int
}

func (c *stopAfter) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestPackerCanBeKilledAtAnyStep(t *testing.T) {
	for steps, finished := 0, false; !finished; steps++ {
		dir := testkit.Dir(t)
		disk := vfs.NewCrashableMem()
		s := openIdleStore(t, dir, 100, disk)
		keys, want := fill(t, s, 6)
		testkit.Must(t, s.Sync())
		finished = s.Pack(&stopAfter{Context: t.Context(), left: steps}) == nil

		// Simulate the worst crash: the pack keeps only what it had synced, while every removal of a file has taken
		// effect.
		s = openIdleStore(t, dir, 100, disk.CrashClone(vfs.CrashCloneCfg{}))
		checkContents(t, s, keys, want)
		testkit.Equal(t, "the count of files after the crash", s.Stats().Loose, filesOf(t, s))
		testkit.Must(t, s.Pack(t.Context()))
		checkContents(t, s, keys, want)
		testkit.Equal(t, "files and directories left", treeEntries(t, dir), 0)
		testkit.Equal(t, "loose", s.Stats().Loose, 0)
	}
}

func TestPackerRemovesWhatACrashLeftBehind(t *testing.T) {
	dir := testkit.Dir(t)
	testkit.Must(t, os.MkdirAll(filepath.Join(dir, "a/18/K/3/x"), 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "a/18", scratchName), []byte("half"), 0o600))
	testkit.Must(t, openIdleStore(t, dir, 100, vfs.NewMem()).Pack(t.Context()))
	testkit.Equal(t, "files and directories left", treeEntries(t, dir), 0)
}

func TestLooseLimitSaysWhereNewKeysGo(t *testing.T) {
	for limit, files := range map[int64]int64{0: 0, 10: 20, 100: 50, NeverPack: 50} {
		s := openIdleStore(t, testkit.Dir(t), limit, vfs.NewMem())
		keys, want := fill(t, s, 50)
		testkit.Equal(t, fmt.Sprint("files under limit ", limit), s.Stats().Loose, files)
		checkContents(t, s, keys, want)
		testkit.Must(t, s.PutPacked("bulk", nil))
		loose, err := s.Loose("bulk")
		testkit.Must(t, err)
		testkit.Equal(t, fmt.Sprint("a bulk key is a file under limit ", limit), loose, limit == NeverPack)
	}
}

func TestPackerKeepsToTheLimitByItself(t *testing.T) {
	dir := testkit.Dir(t)
	var (
		keys []string
		want map[string]string
	)
	// Under each limit, the store has more files than the limit allows.
	for _, limit := range []int64{200, 50, 0} {
		s, err := Open(dir, Options{LooseLimit: limit, Logger: testkit.Logger(t)})
		testkit.Must(t, err)
		if keys == nil {
			keys, want = fill(t, s, 300)
		}
		testkit.Eventually(t, "the packer is done", func() bool {
			stats := s.Stats()
			return stats.Moved > 0 && !stats.Packing && stats.Loose <= limit
		})
		checkContents(t, s, keys, want)
		files := filesOf(t, s)
		if files > limit || files < limit/2 {
			t.Errorf("%d files are left under a limit of %d", files, limit)
		}
		testkit.Must(t, s.Close())
	}
}

func TestDamagedFileStillWinsOverThePack(t *testing.T) {
	dir := testkit.Dir(t)
	s := openIdleStore(t, dir, 100, vfs.NewMem())
	testkit.Must(t, errors.Join(s.PutPacked("key", []byte("old")), s.Put("key", []byte("new"))))
	testkit.Must(t, os.Truncate(filepath.Join(dir, ring.Path("key")), 2))
	testkit.Must(t, s.Pack(t.Context()))
	_, err := s.Get("key")
	testkit.Equal(t, "damaged", errors.Is(err, ErrDamaged), true)
	testkit.Equal(t, "loose", s.Stats().Loose, 1)
}

func TestDamagedPackIsNeverAbsence(t *testing.T) {
	dir := testkit.Dir(t)
	s, err := Open(dir, Options{Logger: testkit.Logger(t)})
	testkit.Must(t, err)
	keys, _ := fill(t, s, 20)
	testkit.Must(t, s.Close())
	tables, err := filepath.Glob(filepath.Join(dir, "pack", "*.sst"))
	testkit.Must(t, err)
	table, err := os.ReadFile(tables[0])
	testkit.Must(t, err)
	table[20] ^= 1
	testkit.Must(t, os.WriteFile(tables[0], table, 0o600))

	s = openIdleStore(t, dir, 0, vfs.Default)
	_, getErr := s.Get(keys[0])
	for _, err := range []error{getErr, s.Walk('a', func(string, []byte, error) error { return nil })} {
		if !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v, want ErrDamaged", err)
		}
	}
}

func TestPackKeepsNoValueThatWasReplaced(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 100, vfs.NewMem())
	testkit.Must(t, errors.Join(s.PutPacked("key", []byte("secret")), s.Put("key", []byte("erased"))))
	value, err := s.pack.get("key")
	testkit.Must(t, err)
	testkit.Equal(t, "in the pack", string(value), "erased")
}

func TestPackerLeavesAFullDiskAlone(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 100, vfs.NewMem())
	s.options.HasRoom = func() bool { return false }
	keys, _ := fill(t, s, 1)
	testkit.Equal(t, "refused", errors.Is(s.Pack(t.Context()), errNoRoom), true)
	packed, err := s.pack.get(keys[0])
	testkit.Must(t, err)
	testkit.Equal(t, "nothing was copied", isStandIn(packed), true)
}

func TestFileMadeWhileItsRingIsListedIsFound(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 100, vfs.NewMem())
	// The late key is written when the listing has already passed its prefix's directory.
	const early, late = "b-same-ring", "a-same-ring"
	testkit.Must(t, s.Put(early, []byte("1")))
	_, err := s.listRing(ring.Of(early), func() error { return s.Put(late, []byte("2")) })
	testkit.Must(t, err)
	checkContents(t, s, []string{early, late}, map[string]string{early: "1", late: "2"})
}
