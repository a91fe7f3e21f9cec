package powercut

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// files adapts the disk to Pebble's filesystem interface. Reads go straight to the live files.
type files struct {
	vfs.FS
	disk *Disk
}

// Pebble implements disk.Disk.
func (d *Disk) Pebble() vfs.FS {
	return files{FS: d.live, disk: d}
}

func (f files) set(path string, value *node) {
	f.disk.history.set(f.disk.relative(path), value)
}

// find returns the history of a path. It returns nil for a path outside the data folder, where everything counts as
// durable.
func (f files) find(path string) *node {
	if !strings.HasPrefix(path, f.disk.dir) {
		return nil
	}
	return f.disk.history.find(f.disk.relative(path))
}

func (f files) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	made := file{disk: f.disk, path: path, history: &node{}}
	err := f.disk.change(Create, path, func() (err error) {
		made.File, err = f.FS.Create(path, category)
		return err
	}, func() { f.set(path, made.history) })
	if err != nil {
		return nil, err
	}
	return made, nil
}

func (f files) OpenDir(path string) (vfs.File, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	dir, err := f.FS.OpenDir(path)
	if history := f.find(path); err == nil && history != nil {
		dir = file{File: dir, disk: f.disk, path: path, history: history}
	}
	return dir, err
}

func (f files) mkdir(path string) error {
	return f.disk.change(Mkdir, path, func() error {
		if _, err := f.Stat(filepath.Dir(path)); err != nil {
			return err
		}
		if _, err := f.Stat(path); err == nil {
			return fs.ErrExist
		}
		return f.FS.MkdirAll(path, 0)
	}, func() { f.set(path, newDir()) })
}

// MkdirAll creates only the last directory of the path. The stores never need its parents to be created.
func (f files) MkdirAll(path string, _ fs.FileMode) error {
	if err := f.mkdir(path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (f files) Rename(from, to string) error {
	return f.disk.change(Rename, from, func() error {
		if _, err := f.Stat(filepath.Dir(to)); err != nil {
			// Without this check, the failed rename would still remove the old name from the live files.
			return err
		}
		return f.FS.Rename(from, to)
	}, func() {
		f.set(to, f.find(from))
		f.set(from, nil)
	})
}

func (f files) Remove(path string) error {
	return f.disk.change(Remove, path, func() error { return f.FS.Remove(path) }, func() { f.set(path, nil) })
}

// RemoveAll removes one file at a time, so that a cut can leave a directory partly removed.
func (f files) RemoveAll(path string) error {
	names, _ := f.List(path) // Listing fails for a plain file, which has nothing under it.
	slices.Sort(names)
	for _, name := range names {
		if err := f.RemoveAll(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	if err := f.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// The stores make no hard links and reuse no file, so the following operations are not simulated.

func (files) Link(string, string) error { return errors.ErrUnsupported }

func (files) ReuseForWrite(string, string, vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}

func (file) WriteAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// file is an open handle of a newly created file, or of a directory.
type file struct {
	vfs.File
	disk    *Disk
	path    string
	history *node
}

func (f file) Write(content []byte) (written int, err error) {
	err = f.disk.change(Write, f.path, func() error {
		written, err = f.File.Write(slices.Clone(content)) // Pebble's files may modify the slice that they are given.
		return err
	}, func() { f.history.content = append(f.history.content, content...) })
	return written, err
}

func (f file) Sync() error     { return f.disk.change(Sync, f.path, f.File.Sync, f.history.sync) }
func (f file) SyncData() error { return f.Sync() }
