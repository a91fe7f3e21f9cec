package fsstore

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"
	"sync/atomic"

	"shortring/internal/disk"
	"shortring/ring"
)

// scratchName is the temporary file in a ring's directory to which a value is written before it is renamed into place.
// One name is enough because writers hold the ring's lock, so a crash leaves at most one such file in a directory.
const scratchName = ".new"

// tree is the tier that stores one file for each key. Callers must not write to the same ring concurrently, or one
// writer could remove a directory that another is about to use.
type tree struct {
	dir disk.Folder
	// synced is true if nothing has been written since the last sync.
	synced atomic.Bool
	// syncing guards syncFailure, which is the first error of any sync. It is never cleared, because the kernel reports
	// a lost write only once, and the packer's sync must not hide it from the caller's.
	syncing     sync.Mutex
	syncFailure error
	hints       [ring.Count]fileHints
}

func openTree(device disk.Disk, name string) (*tree, error) {
	dir, err := device.OpenFolder(name)
	if err != nil {
		return nil, err
	}
	t := &tree{dir: dir}
	for i := range t.hints {
		t.hints[i].current.Store(new(hintBits))
	}
	return t, nil
}

func (t *tree) get(key string) ([]byte, error) {
	if !t.hints[ring.Of(key)].mayHaveFile(key) {
		return nil, ErrAbsent
	}
	name := ring.Path(key)
	file, err := t.dir.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrAbsent
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	value, intact := stripTrailer(key, file)
	if !intact {
		return nil, fmt.Errorf("read %s: %w", name, ErrDamaged)
	}
	return value, nil
}

func (t *tree) has(key string) (bool, error) {
	if !t.hints[ring.Of(key)].mayHaveFile(key) {
		return false, nil
	}
	name := ring.Path(key)
	err := t.dir.Stat(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("look for %s: %w", name, err)
	}
	return err == nil, nil
}

func (t *tree) put(key string, value []byte) error {
	name := ring.Path(key)
	scratch := name[:len("a/00/")] + scratchName
	file := addTrailer(key, value)
	t.hints[ring.Of(key)].add(key)
	defer t.synced.Store(false)

	err := t.makeDirs(path.Dir(name))
	if err == nil {
		err = t.dir.WriteFile(scratch, file)
	}
	if err == nil {
		err = t.dir.Rename(scratch, name)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

func (t *tree) makeDirs(name string) error {
	err := t.dir.Mkdir(name)
	if parent := path.Dir(name); errors.Is(err, fs.ErrNotExist) && parent != "." {
		if err = t.makeDirs(parent); err == nil {
			err = t.dir.Mkdir(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (t *tree) delete(key string) error {
	name := ring.Path(key)
	defer t.synced.Store(false)
	if err := t.dir.Unlink(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove %s: %w", name, err)
	}
	t.removeEmptyDirs(path.Dir(name))
	return nil
}

// noteWritten makes the next sync include the key's file, or the removal of that file.
func (t *tree) noteWritten(key string) error {
	defer t.synced.Store(false)
	return t.dir.NoteWritten(ring.Path(key))
}

// removeLeftovers removes what an interrupted write or delete has left in a directory: the temporary file, and the
// directory itself if it is empty.
func (t *tree) removeLeftovers(dir string) {
	// The temporary file is only ever directly in a ring's directory. Deeper down, a file of that name holds a key.
	if len(dir) == len("a/00") {
		_ = t.dir.Unlink(dir + "/" + scratchName)
	}
	t.removeEmptyDirs(dir)
}

// removeEmptyDirs removes dir and then its parents, for as long as they are empty. It keeps the prefix's directory,
// because writers of other rings may be using it.
func (t *tree) removeEmptyDirs(dir string) {
	for len(dir) > len("a") && t.dir.Rmdir(dir) == nil {
		dir = path.Dir(dir)
	}
}

// keys calls visit for each key of the prefix that has a file.
func (t *tree) keys(prefix byte, visit func(key string) error) error {
	return t.walkDir(string(prefix), visit, func(string) {})
}

// walkRing calls walkDir on the directory of the given ring under every prefix.
func (t *tree) walkRing(number int, visit func(key string) error, visitLeftovers func(dir string)) error {
	top, err := t.dir.ReadDir(".")
	for i := 0; i < len(top) && err == nil; i++ {
		if prefix := top[i].Name(); len(prefix) == 1 && top[i].IsDir() {
			err = t.walkDir(fmt.Sprintf("%s/%02d", prefix, number), visit, visitLeftovers)
		}
	}
	return err
}

// walkDir calls visit for each key whose file is under dir, and adds the key to its ring's hints. It calls
// visitLeftovers for each directory in which a crash may have left something to clean up.
func (t *tree) walkDir(dir string, visit func(key string) error, visitLeftovers func(dir string)) error {
	entries, err := t.dir.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		// The directory was never created, or was emptied and removed after its parent was listed.
		return nil
	}
	if err == nil && (len(entries) == 0 || entries[0].Name() == scratchName) {
		visitLeftovers(dir)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		name := dir + "/" + entries[i].Name()
		if entries[i].IsDir() {
			err = t.walkDir(name, visit, visitLeftovers)
		} else if key, isKey := ring.KeyAt(name); isKey && checkKey(key) == nil {
			t.hints[ring.Of(key)].add(key)
			err = visit(key)
		}
	}
	return err
}

// sync makes all written files durable. That flushes the entire filesystem, so it is skipped if no file has changed.
func (t *tree) sync() error {
	t.syncing.Lock()
	defer t.syncing.Unlock()
	if t.syncFailure != nil || t.synced.Swap(true) {
		return t.syncFailure
	}
	if err := t.dir.SyncFilesystem(); err != nil {
		t.syncFailure = fmt.Errorf("sync the filesystem: %w", err)
	}
	return t.syncFailure
}

func (t *tree) close() error {
	return t.dir.Close()
}
