// Package disk is what the stores stand on: the calls that the tree makes, and
// Pebble as both the pack and meta use it. Tests put a disk here that loses power.
package disk

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Disk is one filesystem, as the stores use it.
type Disk interface {
	// Pebble returns the filesystem as Pebble takes it.
	Pebble() vfs.FS
	OpenFolder(name string) (Folder, error)
}

// Folder makes file calls relative to one directory. Nothing is durable before SyncFilesystem.
type Folder interface {
	ReadFile(name string) ([]byte, error)
	WriteFile(name string, content []byte) error
	// ReadDir returns a directory's entries, by name.
	ReadDir(name string) ([]fs.DirEntry, error)
	Stat(name string) error
	Rename(from, to string) error
	Mkdir(name string) error
	Unlink(name string) error
	Rmdir(name string) error
	// NoteWritten has the next sync cover a name that an earlier process may have changed, and not synced.
	NoteWritten(name string) error
	SyncFilesystem() error
	Close() error
}

// Full reports whether a call failed for want of space or inodes.
func Full(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Refused reports whether a call failed for a cause that says nothing about what is stored:
// for want of permission, of a writable filesystem, of file descriptors or of memory.
func Refused(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) ||
		errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
