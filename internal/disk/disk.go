// Package disk is the layer between the stores and the filesystem. It has the file operations that the tree needs, and
// the Pebble setup that all Pebble stores share. Both go through the Disk interface, so that tests can substitute a
// disk that loses power.
package disk

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Disk is one filesystem, as the stores use it.
type Disk interface {
	// Pebble returns the filesystem in the form that Pebble uses.
	Pebble() vfs.FS
	// OpenFolder opens an existing directory.
	OpenFolder(name string) (Folder, error)
}

// Folder performs file operations on paths relative to one directory. No change is durable until SyncFilesystem has
// returned.
type Folder interface {
	ReadFile(name string) ([]byte, error)
	WriteFile(name string, content []byte) error
	// ReadDir returns a directory's entries, sorted by name.
	ReadDir(name string) ([]fs.DirEntry, error)
	Stat(name string) error
	Rename(from, to string) error
	Mkdir(name string) error
	Unlink(name string) error
	Rmdir(name string) error
	// NoteWritten makes the next sync include a path that an earlier process may have changed without syncing it.
	NoteWritten(name string) error
	SyncFilesystem() error
	Close() error
}

// Full reports whether err means that the disk or the quota has run out of space or inodes.
func Full(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Refused reports whether err comes from the environment, and so says nothing about the stored data. The causes are a
// lack of permission, a read-only filesystem, and running out of file descriptors or memory.
func Refused(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) ||
		errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
