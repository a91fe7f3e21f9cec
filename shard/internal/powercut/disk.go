// Package powercut is a machine's storage in memory, for tests that cut its power.
//
// It promises the least that POSIX does. A file's bytes are durable once the file
// is synced, and its name once its directory is. After a cut, each other name has
// any value that it has had since, whatever became of the rest, and each other
// byte may be missing or zero. A write to the log is whole or absent.
//
// The small files that lie directly in the data folder are real. They are taken
// as they are at the cut.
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

// Kind is what an operation does.
type Kind string

// The operations that change what is stored.
const (
	Create         Kind = "create"
	Write          Kind = "write"
	Mkdir          Kind = "mkdir"
	Rename         Kind = "rename"
	Remove         Kind = "remove"
	Sync           Kind = "sync"
	SyncFilesystem Kind = "sync the filesystem"
	LogAppend      Kind = "append to the log"
	LogSet         Kind = "set a value of the log"
	LogDelete      Kind = "delete from the log"
)

// Op is an operation that is about to be made.
type Op struct {
	Kind Kind
	// Path is relative to the data folder. For a rename it is the old one.
	Path string
}

// Disk implements disk.Disk, from one start of its machine to the cut.
//
// Pebble ends the process if a write fails, so after the cut the files go on
// working, and only nothing more is kept. The log refuses all writes from then
// on, and so the shard can promise nothing while the test closes it.
type Disk struct {
	// SyncsFileByFile makes a sync of the whole filesystem do nothing, so that the tree must sync each
	// file and directory, as on macOS. It counts for the folders that are opened after it is set.
	SyncsFileByFile bool

	dir string
	// live is what the running shard sees.
	live *vfs.MemFS
	log  *Log

	// mu puts all operations in one order.
	mu        sync.Mutex
	cutBefore func(Op) bool
	off       chan struct{}
	kept      *node
	// smallFiles is the real folder at the cut, or smallErr says why it is not.
	smallFiles map[string][]byte
	smallErr   error
	// underWay finishes the write to the log that the cut has interrupted.
	underWay func()
}

// New returns an empty disk for the data folder dir. It asks cutBefore about each
// operation, one at a time and on the goroutine that makes it.
func New(dir string, cutBefore func(Op) bool) (*Disk, error) {
	return start(dir, newDir(), newLogContent(), cutBefore)
}

func start(dir string, kept *node, log *logContent, cutBefore func(Op) bool) (*Disk, error) {
	d := &Disk{dir: dir, live: vfs.NewMem(), cutBefore: cutBefore, off: make(chan struct{}), kept: kept}
	d.log = &Log{disk: d, logContent: log}
	return d, kept.copyTo(d.live, dir)
}

// Log returns the log that is on the disk.
func (d *Disk) Log() *Log {
	return d.log
}

// Off is closed at the cut.
func (d *Disk) Off() <-chan struct{} {
	return d.off
}

// On reports whether the cut is yet to come.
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

// Restart returns what the cut has left, and puts the small files back. Nothing may be using the old disk.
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
	if finished := random.IntN(2) == 0; finished && d.underWay != nil {
		d.underWay()
	}
	return start(d.dir, d.kept.afterCut(newLuck(random)), d.log.logContent, d.cutBefore)
}

// survives reports whether the power outlasts an operation. mu must be held.
func (d *Disk) survives(kind Kind, path string) bool {
	if d.On() && d.cutBefore(Op{Kind: kind, Path: d.relative(path)}) {
		d.cut()
	}
	return d.On()
}

// change makes an operation on the live files, and notes it for as long as there is power.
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
		if errors.Is(readErr, fs.ErrNotExist) { // renamed meanwhile, to a name that the list may lack
			return readSmallFiles(dir)
		}
		files[entry.Name()], err = content, errors.Join(err, readErr)
	}
	return files, err
}
