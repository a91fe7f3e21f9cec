// Package powercut simulates a machine's storage in memory, for tests that cut its power.
//
// It guarantees only the minimum that POSIX does. A file's bytes are durable once the file is synced, and its name is
// durable once its directory is synced. After a cut, a name that was not synced may refer to anything that it has
// referred to since the last sync, independently of every other name. An appended byte that was not synced may be
// missing or zero. Of the writes at an offset that were not synced, any parts may have reached the disk, in any order.
//
// The small files that lie directly in the data folder are not simulated. They are on the real disk, and a restart puts
// them back as they were at the moment of the cut.
package powercut

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Kind is the type of an operation on the disk.
type Kind string

// These are the operations that change what is stored.
const (
	Create         Kind = "create"
	Write          Kind = "write"
	Mkdir          Kind = "mkdir"
	Rename         Kind = "rename"
	Remove         Kind = "remove"
	Sync           Kind = "sync"
	SyncFilesystem Kind = "sync the filesystem"
)

// Op describes an operation that is about to take effect.
type Op struct {
	Kind Kind
	// Path is relative to the data folder. For a rename it is the old path.
	Path string
}

// Disk implements disk.Disk for one run of a machine, from its start until its power is cut.
//
// Pebble ends the process if a write fails. So file operations still succeed after the cut, but none of them survives
// the restart. Only writes at an offset, which the raft log makes, and their syncs fail after the cut. So the shard
// cannot acknowledge anything while the test closes it.
type Disk struct {
	// SyncsFileByFile makes a sync of the entire filesystem do nothing, so that the tree must sync each file and
	// directory, as it does on macOS. It affects only the folders that are opened after it is set.
	SyncsFileByFile bool

	dir string
	// live holds the files as the running shard sees them.
	live *vfs.MemFS

	// mu serializes all operations.
	mu        sync.Mutex
	cutBefore func(Op) bool
	off       chan struct{}
	// history records the changes made before the cut, and which of them were synced.
	history *node
	// smallFiles holds the real files of the data folder as they were at the cut. smallErr is set if they could not be
	// read.
	smallFiles map[string][]byte
	smallErr   error
}

// New returns an empty disk for the data folder dir. The disk calls cutBefore for each operation, and cuts the power
// before that operation if it returns true. The calls come one at a time, on the goroutine that makes the operation.
func New(dir string, cutBefore func(Op) bool) (*Disk, error) {
	return start(dir, newDir(), cutBefore)
}

func start(dir string, history *node, cutBefore func(Op) bool) (*Disk, error) {
	d := &Disk{dir: dir, live: vfs.NewMem(), cutBefore: cutBefore, off: make(chan struct{}), history: history}
	return d, history.copyTo(d.live, dir)
}

// Live returns the files as the running shard sees them, only for reading. Unlike the disk's other methods, it may be
// used while the disk asks whether to cut the power.
func (d *Disk) Live() vfs.FS {
	return d.live
}

// Off returns a channel that is closed when the power is cut.
func (d *Disk) Off() <-chan struct{} {
	return d.off
}

// On reports whether the power is still on.
func (d *Disk) On() bool {
	select {
	case <-d.off:
		return false
	default:
		return true
	}
}

// Cut cuts the power now.
func (d *Disk) Cut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.On() {
		d.cut()
	}
}

func (d *Disk) cut() {
	close(d.off)
	d.smallFiles, d.smallErr = readSmallFiles(d.dir)
}

// Restart returns a new disk that holds one random outcome of the cut, and puts the small files back. The old disk must
// no longer be in use.
func (d *Disk) Restart(random *rand.Rand) (*Disk, error) {
	if d.On() {
		return nil, errors.New("the power has not been cut")
	}
	err := errors.Join(d.smallErr, os.RemoveAll(d.dir), os.Mkdir(d.dir, 0o700))
	for name, content := range d.smallFiles {
		err = errors.Join(err, os.WriteFile(filepath.Join(d.dir, name), content, 0o600))
	}
	if err != nil {
		return nil, err
	}
	return start(d.dir, d.history.afterCut(newOutcome(random)), d.cutBefore)
}

// survives lets cutBefore cut the power before an operation, and reports whether the power is still on. The caller must
// hold mu.
func (d *Disk) survives(kind Kind, path string) bool {
	if d.On() && d.cutBefore(Op{Kind: kind, Path: d.relative(path)}) {
		d.cut()
	}
	return d.On()
}

// change runs live, which makes an operation on the live files. If that succeeds and the power is still on, it calls
// note, which records the operation in the history.
func (d *Disk) change(kind Kind, path string, live func() error, note func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := live()
	if err == nil && d.survives(kind, path) {
		note()
	}
	return err
}

func (d *Disk) relative(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(filepath.Clean(path), d.dir), "/")
}

func readSmallFiles(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	files := map[string][]byte{}
	for _, entry := range entries {
		content, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		if errors.Is(readErr, fs.ErrNotExist) {
			// The file was renamed after the listing, which may lack its new name. Start again.
			return readSmallFiles(dir)
		}
		files[entry.Name()] = content
		err = errors.Join(err, readErr)
	}
	return files, err
}
