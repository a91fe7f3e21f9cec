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

// scratchName is where a ring's next file is written before its rename. The
// ring's lock makes one name enough, so a crash leaves at most one stray file.
const scratchName = ".new"

// tree holds one file a key. Writers of one ring must take turns, so that one
// cannot remove a directory that another is about to use.
type tree struct {
	dir disk.Folder
	// synced says that nothing has been written since the last sync.
	synced  atomic.Bool
	syncing sync.Mutex
	hints   [ring.Count]hints
}

func openTree(on disk.Disk, name string) (*tree, error) {
	dir, err := on.OpenFolder(name)
	if err != nil {
		return nil, err
	}
	return &tree{dir: dir}, nil
}

func (t *tree) get(key string) ([]byte, error) {
	if !t.hints[ring.Of(key)].mayHave(key) {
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
	if !t.hints[ring.Of(key)].mayHave(key) {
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

// noteWritten has the next sync cover the key's file, or its removal.
func (t *tree) noteWritten(key string) error {
	defer t.synced.Store(false)
	return t.dir.NoteWritten(ring.Path(key))
}

// removeLitter removes what a write or a delete that was cut short has left in a directory.
func (t *tree) removeLitter(dir string) {
	if len(dir) == len("a/00") { // deeper down, that name is a key's
		_ = t.dir.Unlink(dir + "/" + scratchName)
	}
	t.removeEmptyDirs(dir)
}

// removeEmptyDirs leaves the prefix's own directory, which other rings share.
func (t *tree) removeEmptyDirs(dir string) {
	for len(dir) > len("a") && t.dir.Rmdir(dir) == nil {
		dir = path.Dir(dir)
	}
}

func (t *tree) keys(prefix byte, visit func(key string) error) error {
	return t.entries(string(prefix), visit, func(string) {})
}

// ringEntries is entries for one ring of every prefix.
func (t *tree) ringEntries(number int, visit func(key string) error, visitLitter func(dir string)) error {
	top, err := t.dir.ReadDir(".")
	for i := 0; i < len(top) && err == nil; i++ {
		if prefix := top[i].Name(); len(prefix) == 1 && top[i].IsDir() {
			err = t.entries(fmt.Sprintf("%s/%02d", prefix, number), visit, visitLitter)
		}
	}
	return err
}

// entries visits the keys under a directory, and the directories where a crash may have left litter.
func (t *tree) entries(dir string, visit func(key string) error, visitLitter func(dir string)) error {
	entries, err := t.dir.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // never made, or emptied since it was listed
	}
	if err == nil && (len(entries) == 0 || entries[0].Name() == scratchName) {
		visitLitter(dir)
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		name := dir + "/" + entries[i].Name()
		if entries[i].IsDir() {
			err = t.entries(name, visit, visitLitter)
		} else if key, isKey := ring.KeyAt(name); isKey && checkKey(key) == nil {
			t.hints[ring.Of(key)].add(key)
			err = visit(key)
		}
	}
	return err
}

// sync flushes the whole filesystem, so it is spared when no file has changed.
func (t *tree) sync() error {
	t.syncing.Lock()
	defer t.syncing.Unlock()
	if t.synced.Swap(true) {
		return nil
	}
	if err := t.dir.SyncFilesystem(); err != nil {
		t.synced.Store(false)
		return fmt.Errorf("sync the filesystem: %w", err)
	}
	return nil
}

func (t *tree) close() error {
	return t.dir.Close()
}
