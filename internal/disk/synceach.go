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

// maxUnsyncedNames limits how many files and directories may wait for a sync. The write that reaches the limit syncs
// them all.
const maxUnsyncedNames = 16_384

// FileSyncer is a folder that can also sync one of its files or directories.
type FileSyncer interface {
	Folder
	SyncFile(name string) error
}

// SyncEach wraps a folder so that it remembers which files and directories have changed, and syncs each of them. It is
// for systems on which a sync of the entire filesystem may return early, or may not report errors.
func SyncEach(folder FileSyncer) Folder {
	return &syncEachFolder{FileSyncer: folder, unsynced: map[string]bool{}}
}

// syncEachFolder is the folder that SyncEach returns. It does not track WriteFile, because the tree always renames a
// file after writing it, and Rename is tracked.
type syncEachFolder struct {
	FileSyncer

	mu       sync.Mutex
	unsynced map[string]bool

	// syncing makes a sync wait for an earlier sync, which may have taken over some of its names and not yet synced
	// them. It also guards failure.
	syncing sync.Mutex
	// failure is the first error of any sync. It is never cleared, because the kernel reports a lost write only once.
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

// NoteWritten marks a name for the next sync, with every directory above it. A file is durable only if the path to it
// is durable too.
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
	// Syncing the filesystem first writes most of the data in one pass, which is far quicker than file by file.
	if err := f.FileSyncer.SyncFilesystem(); err != nil {
		return err
	}
	// Sync the deepest names first, so that a directory is synced after everything in it. If a name no longer exists
	// when its turn comes, the sync of its directory makes the removal durable.
	slices.SortFunc(names, func(a, b string) int { return cmp.Compare(depth(b), depth(a)) })
	for _, name := range names {
		if err := f.SyncFile(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("sync %s: %w", name, err)
		}
	}
	// On macOS, only this call flushes the drive's own cache.
	return f.FileSyncer.SyncFilesystem()
}

// depth returns the number of elements in a path. The folder itself has depth 0.
func depth(name string) int {
	if name == "." {
		return 0
	}
	return 1 + strings.Count(name, "/")
}

// Close syncs any remaining changes and closes the folder. Whoever opens the folder next would not know of them.
func (f *syncEachFolder) Close() (err error) {
	if len(f.unsynced) > 0 {
		err = f.SyncFilesystem()
	}
	return errors.Join(err, f.FileSyncer.Close())
}
