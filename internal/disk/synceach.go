package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// maxUnsyncedNames bounds the files and directories that wait for a sync. The writer that reaches it syncs them.
const maxUnsyncedNames = 16_384

// FileSyncer is a folder that can also sync one of its files or directories.
type FileSyncer interface {
	Folder
	SyncFile(name string) error
}

// SyncEach is for a system whose sync of a whole filesystem may not wait, or may not report errors.
// The folder that it returns remembers what has changed, and syncs each such file and directory.
func SyncEach(folder FileSyncer) Folder {
	return &syncEachFolder{FileSyncer: folder, unsynced: map[string]bool{}}
}

// syncEachFolder does not note WriteFile, since the tree always renames a file that it has written.
type syncEachFolder struct {
	FileSyncer

	mu       sync.Mutex
	unsynced map[string]bool

	// syncing makes a sync wait for an earlier one, which may have taken its names. It guards failure.
	syncing sync.Mutex
	// failure is never cleared: the kernel reports a lost write only once.
	failure error
}

func (f *syncEachFolder) Rename(from, to string) error {
	if err := f.FileSyncer.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(f.NoteWritten(path.Dir(from)), f.NoteWritten(to))
}

func (f *syncEachFolder) Mkdir(name string) error  { return f.change(f.FileSyncer.Mkdir, name) }
func (f *syncEachFolder) Unlink(name string) error { return f.change(f.FileSyncer.Unlink, name) }
func (f *syncEachFolder) Rmdir(name string) error  { return f.change(f.FileSyncer.Rmdir, name) }

func (f *syncEachFolder) change(call func(name string) error, name string) error {
	if err := call(name); err != nil {
		return err
	}
	return f.NoteWritten(name)
}

// NoteWritten also notes every directory above the name, since a file is only as durable as the path to it.
func (f *syncEachFolder) NoteWritten(name string) error {
	f.mu.Lock()
	for ; !f.unsynced[name]; name = path.Dir(name) {
		f.unsynced[name] = true
	}
	full := len(f.unsynced) >= maxUnsyncedNames
	f.mu.Unlock()
	if full {
		return f.SyncFilesystem()
	}
	return nil
}

func (f *syncEachFolder) SyncFilesystem() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	names := slices.Collect(maps.Keys(f.unsynced))
	clear(f.unsynced)
	f.mu.Unlock()
	if f.failure == nil {
		f.failure = f.syncNames(names)
	}
	return f.failure
}

func (f *syncEachFolder) syncNames(names []string) error {
	// This writes most of it in one sweep, which is far quicker than file by file.
	if err := f.FileSyncer.SyncFilesystem(); err != nil {
		return err
	}
	// A directory comes after all that is in it. If a name is gone by its turn, its directory's sync then covers the removal.
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(depth(b), depth(a)) })
	for _, name := range names {
		if err := f.SyncFile(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("sync %s: %w", name, err)
		}
	}
	// On macOS, only this empties the drive's own cache.
	return f.FileSyncer.SyncFilesystem()
}

// depth counts the parts of a path, of which the folder itself has none.
func depth(name string) int {
	if name == "." {
		return 0
	}
	return 1 + strings.Count(name, "/")
}

// Close syncs what is left, of which the folder's next user would know nothing.
func (f *syncEachFolder) Close() (err error) {
	if len(f.unsynced) > 0 {
		err = f.SyncFilesystem()
	}
	return errors.Join(err, f.FileSyncer.Close())
}
