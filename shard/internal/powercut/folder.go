package powercut

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/disk"
)

// folder adapts the disk to disk.Folder, which is the interface that the tree uses.
type folder struct {
	files           files
	dir             string
	syncDoesNothing bool
}

// OpenFolder implements disk.Disk.
func (d *Disk) OpenFolder(dir string) (disk.Folder, error) {
	_, err := d.live.Stat(dir)
	opened := folder{files: files{FS: d.live, disk: d}, dir: dir, syncDoesNothing: d.SyncsFileByFile}
	if d.SyncsFileByFile {
		return disk.SyncEach(opened), err
	}
	return opened, err
}

func (f folder) path(name string) string {
	return filepath.Join(f.dir, name)
}

func (f folder) ReadFile(name string) ([]byte, error) {
	file, err := f.files.Open(f.path(name))
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Close())
}

func (f folder) WriteFile(name string, content []byte) error {
	file, err := f.files.Create(f.path(name), vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func (f folder) ReadDir(name string) (entries []fs.DirEntry, err error) {
	names, err := f.files.List(f.path(name))
	slices.Sort(names)
	for _, entry := range names {
		// An entry that has been removed since the listing is skipped.
		if info, err := f.files.Stat(filepath.Join(f.dir, name, entry)); err == nil {
			entries = append(entries, fs.FileInfoToDirEntry(info))
		}
	}
	return entries, err
}

func (f folder) Stat(name string) error {
	_, err := f.files.Stat(f.path(name))
	return err
}

func (f folder) SyncFilesystem() error {
	d := f.files.disk
	return d.change(SyncFilesystem, f.dir, func() error { return nil }, func() {
		if !f.syncDoesNothing {
			d.history.syncAll()
		}
	})
}

func (f folder) SyncFile(name string) error {
	path := f.path(name)
	return f.files.disk.change(Sync, path, func() error { return f.Stat(name) }, func() { f.files.find(path).sync() })
}

func (f folder) Rename(from, to string) error { return f.files.Rename(f.path(from), f.path(to)) }
func (f folder) Mkdir(name string) error      { return f.files.mkdir(f.path(name)) }
func (f folder) Unlink(name string) error     { return f.files.Remove(f.path(name)) }
func (f folder) Rmdir(name string) error      { return f.files.Remove(f.path(name)) }
func (folder) NoteWritten(string) error       { return nil }
func (folder) Close() error                   { return nil }
