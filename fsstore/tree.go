package fsstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"

	"shortring/ring"
)

// scratchName is where a ring's next file is written before its rename. The
// ring's lock makes one name enough, so a crash leaves at most one stray file.
const scratchName = ".new"

// tree holds one file a key.
type tree struct {
	dir *folder
	// rings orders writers, so that one cannot remove a directory that another
	// is about to use. Readers need no lock.
	rings [ring.Count]sync.Mutex
}

func openTree(name string) (*tree, error) {
	dir, err := openFolder(name)
	if err != nil {
		return nil, err
	}
	return &tree{dir: dir}, nil
}

func (t *tree) get(key string) ([]byte, error) {
	name := ring.Path(key)
	file, err := t.dir.readFile(name)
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

func (t *tree) put(key string, value []byte) error {
	name := ring.Path(key)
	scratch := name[:len("a/00/")] + scratchName
	file := addTrailer(key, value)

	lock := &t.rings[ring.Of(key)]
	lock.Lock()
	defer lock.Unlock()

	err := t.makeDirs(path.Dir(name))
	if err == nil {
		err = t.dir.writeFile(scratch, file)
	}
	if err == nil {
		err = t.dir.rename(scratch, name)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

func (t *tree) makeDirs(name string) error {
	err := t.dir.mkdir(name)
	if parent := path.Dir(name); errors.Is(err, fs.ErrNotExist) && parent != "." {
		if err = t.makeDirs(parent); err == nil {
			err = t.dir.mkdir(name)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (t *tree) delete(key string) error {
	name := ring.Path(key)

	lock := &t.rings[ring.Of(key)]
	lock.Lock()
	defer lock.Unlock()

	if err := t.dir.unlink(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove %s: %w", name, err)
	}
	// The prefix's own directory stays: other rings share it, under other locks.
	for dir := path.Dir(name); len(dir) > len("a"); dir = path.Dir(dir) {
		if t.dir.rmdir(dir) != nil {
			break // not empty
		}
	}
	return nil
}

func (t *tree) walk(prefix byte, visit func(key string, value []byte, err error) error) error {
	return fs.WalkDir(os.DirFS(t.dir.name), string(prefix), func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // never made, or emptied since it was listed
		}
		if err != nil || entry.IsDir() {
			return err
		}
		key, isKey := ring.KeyAt(name)
		if !isKey {
			return nil
		}
		value, err := t.get(key)
		if errors.Is(err, ErrAbsent) {
			return nil
		}
		return visit(key, value, err)
	})
}

func (t *tree) sync() error {
	if err := t.dir.syncFilesystem(); err != nil {
		return fmt.Errorf("sync the filesystem of %s: %w", t.dir.name, err)
	}
	return nil
}

func (t *tree) close() error {
	return t.dir.close()
}
