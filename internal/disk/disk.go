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
	SyncFilesystem() error
	Close() error
}

// Full reports whether a call failed for want of space or inodes.
func Full(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
