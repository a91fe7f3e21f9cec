package fsstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/disk"
	"shortring/internal/testkit"
	"shortring/ring"
)

// watchedDisk is the real disk, and counts the listings of directories in the tree. It can fail one sync of the tree.
type watchedDisk struct {
	disk.Real
	listings     atomic.Int64
	failNextSync atomic.Bool
}

type watchedFolder struct {
	disk.Folder
	on *watchedDisk
}

func (w *watchedDisk) OpenFolder(name string) (disk.Folder, error) {
	folder, err := w.Real.OpenFolder(name)
	return watchedFolder{folder, w}, err
}

func (w watchedFolder) ReadDir(name string) ([]fs.DirEntry, error) {
	if name != "." {
		w.on.listings.Add(1)
	}
	return w.Folder.ReadDir(name)
}

func (w watchedFolder) SyncFilesystem() error {
	if w.on.failNextSync.Swap(false) {
		return syscall.EIO
	}
	return w.Folder.SyncFilesystem()
}

// keysOfRing returns keys of the prefix a that are all in ring 0.
func keysOfRing(count int) (keys []string) {
	for i := uint64(0); len(keys) < count; i++ {
		if key := ring.Generate('a', i); ring.Of(key) == 0 {
			keys = append(keys, key)
		}
	}
	return keys
}

func addByHand(t *testing.T, dir, key, value string) {
	t.Helper()
	path := filepath.Join(dir, ring.Path(key))
	testkit.Must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, addTrailer(key, []byte(value)), 0o600)))
}

func surveyAll(t *testing.T, s *Store) {
	t.Helper()
	for cursor, done := "", false; !done; done = cursor == "" {
		var err error
		_, cursor, err = s.Survey(cursor)
		testkit.Must(t, err)
	}
}

func TestStartCountsTheFilesWithoutAWalk(t *testing.T) {
	dir := testkit.Dir(t)
	on := &watchedDisk{}
	options := Options{LooseLimit: 1000, Disk: on, Logger: testkit.Logger(t)}
	s := mustOpenIdle(t, dir, options)
	keys := keysOfRing(100)
	for _, key := range keys {
		testkit.Must(t, s.Put(key, nil))
	}
	testkit.Must(t, errors.Join(s.Delete(keys[0]), s.Put(keys[1], []byte("edited")), s.Close()))

	s, err := Open(dir, options)
	testkit.Must(t, err)
	testkit.Equal(t, "files", s.Stats().Loose, 99)
	testkit.Eventually(t, "the empty rings are listed", s.tree.hints[ring.Count-1].listed.Load)
	testkit.Equal(t, "directories listed, one for each empty ring", on.listings.Load(), int64(ring.Count-1))
	testkit.Must(t, s.Close())
}

func TestFilesChangedByHandAreServedAtOnceAndCountedByASurvey(t *testing.T) {
	dir, on := testkit.Dir(t), vfs.NewMem()
	options := Options{LooseLimit: 1000, Disk: splitDisk{&disk.Real{}, on}, Logger: testkit.Logger(t)}
	keys := keysOfRing(4)
	added, packed, written, removed := keys[0], keys[1], keys[2], keys[3]
	s := mustOpenIdle(t, dir, options)
	testkit.Must(t, errors.Join(s.PutPacked(packed, []byte("old")), s.Put(removed, nil), s.CoverFiles(t.Context()), s.Close()))
	for _, key := range keys[:3] {
		addByHand(t, dir, key, "by hand")
	}
	testkit.Must(t, os.Remove(filepath.Join(dir, ring.Path(removed))))

	s = openIdleStore(t, dir, 1000, on)
	testkit.Must(t, s.PutPacked(written, []byte("new")))
	want := map[string]string{added: "by hand", packed: "by hand", written: "new"}
	for _, key := range keys[:3] {
		value, err := s.Get(key)
		testkit.Must(t, err)
		testkit.Equal(t, key, string(value), want[key])
	}
	surveyAll(t, s)
	testkit.Equal(t, "files", s.Stats().Loose, 3)
	testkit.Must(t, s.Delete(removed))
	checkContents(t, s, keys, want)

	testkit.Must(t, os.Remove(filepath.Join(dir, ring.Path(added))))
	_, err := s.Get(added)
	testkit.Equal(t, "the loss of an added file is noticed", errors.Is(err, ErrGone), true)
}

func TestReplayIntoThePackUncountsAFileThatWasLost(t *testing.T) {
	dir := testkit.Dir(t)
	s := openIdleStore(t, dir, 1000, vfs.NewMem())
	keys, want := fill(t, s, 2)
	testkit.Must(t, errors.Join(os.Remove(filepath.Join(dir, ring.Path(keys[0]))), s.PutPacked(keys[0], []byte(want[keys[0]]))))
	testkit.Equal(t, "files", s.Stats().Loose, 1)
	checkContents(t, s, keys, want)
}

func TestPackersSyncDoesNotHideAFailureFromTheNextSync(t *testing.T) {
	on := &watchedDisk{}
	s := mustOpenIdle(t, testkit.Dir(t), Options{LooseLimit: 1000, Disk: on, Logger: testkit.Logger(t)})
	fill(t, s, 1)
	on.failNextSync.Store(true)
	testkit.Equal(t, "packing fails", errors.Is(s.Pack(t.Context()), syscall.EIO), true)
	testkit.Equal(t, "the next sync fails", errors.Is(s.Sync(), syscall.EIO), true)
	testkit.Must(t, s.Close())
}

func TestRowsNeverIncludeTheMarks(t *testing.T) {
	s := openIdleStore(t, testkit.Dir(t), 1000, vfs.NewMem())
	keys, _ := fill(t, s, 3)
	testkit.Equal(t, "rows", allRows(t, s), "[]")
	testkit.Must(t, s.DeleteRows(RowRange{}))
	testkit.Equal(t, "the mark of a file", s.readMark(keys[0]), fileMark)
}

func TestFullTreeGetsFewNewFiles(t *testing.T) {
	const limit = 400
	s := openIdleStore(t, testkit.Dir(t), limit, vfs.NewMem())
	now := time.Now()
	s.births.now = func() time.Time { return now }
	made := 0
	filesFrom := func(creates int, interval time.Duration) int64 {
		before := s.Stats().Loose
		for range creates {
			now = now.Add(interval)
			made++
			testkit.Must(t, s.Put(fmt.Sprint("k", made), []byte("value")))
		}
		return s.Stats().Loose - before
	}
	packDownTo := func(files int64) {
		testkit.Must(t, s.packRings(t.Context(), func(taken int) bool { return s.Stats().Loose-int64(taken) > files }))
	}
	testkit.Equal(t, "files while the tree fills", filesFrom(limit, 0), limit)
	testkit.Equal(t, "files of a burst", filesFrom(300, 0), birthBurst)
	packDownTo(limit - 10)
	testkit.Equal(t, "files in the room that the packer has left", filesFrom(100, 0), 0)
	testkit.Equal(t, "files in 2 s at 400 a second", filesFrom(801, 2500*time.Microsecond), 2*birthsPerSecond)
	testkit.Equal(t, "files at 10 a second", filesFrom(50, 100*time.Millisecond), 50)

	hasFile := fmt.Sprint("k", made)
	filesFrom(200, 0)
	testkit.Must(t, s.Put(hasFile, []byte("edited")))
	value, err := s.tree.get(hasFile)
	testkit.Must(t, err)
	testkit.Equal(t, "the file of a key that had one", string(value), "edited")

	packDownTo(0)
	testkit.Equal(t, "files once the tree has room again", filesFrom(200, 0), 200)
}

// Damage can hide marks from the count at a start, and their removal then takes the count below zero.
func TestLimitOfZeroAllowsNoFileWhateverTheCount(t *testing.T) {
	testkit.Equal(t, "a file is allowed", newBirths(0, 0).allow(-2), false)
}

// The marks come first in a table, and these fill its first block. No read of a key or of a row touches that block.
func TestSurveyFindsDamageAmongTheMarks(t *testing.T) {
	dir := testkit.Dir(t)
	options := Options{LooseLimit: 1000, Logger: testkit.Logger(t)}
	s := mustOpenIdle(t, dir, options)
	keys, want := fill(t, s, 400)
	testkit.Must(t, s.Close())

	s = mustOpenIdle(t, withTablesDamaged(t, dir), options)
	defer func() { testkit.Must(t, s.Close()) }()
	checkContents(t, s, keys, want)
	var err error
	for cursor, done := "", false; !done; done = cursor == "" || err != nil {
		_, cursor, err = s.Survey(cursor)
	}
	testkit.Equal(t, "the survey reports damage", errors.Is(err, ErrDamaged), true)
}
