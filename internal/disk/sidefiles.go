package disk

import (
	"bufio"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A side file lies in a store's directory, and holds something that its owner has derived from the store. Pebble
// ignores it. It moves with the directory when a store is set aside or replaced.

// sideScratchSuffix ends the name of a side file while it is being written.
const sideScratchSuffix = ".saving"

// ReadSideFile gives the content of a side file, and its size, to read.
func (s *Store) ReadSideFile(name string, read func(content io.Reader, size int64) error) error {
	file, err := s.sideFiles.Open(s.sideFiles.PathJoin(s.dir, name))
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		err = read(bufio.NewReader(file), info.Size())
	}
	return errors.Join(err, file.Close())
}

// WriteSideFile replaces a side file. A crash leaves either the old content or the new. Unlike Pebble's own writes, it
// does not wait for room on a full disk, and its failure does not halt the store.
func (s *Store) WriteSideFile(name string, write func(to io.Writer) error) error {
	if err := s.Err(); err != nil {
		return err
	}
	path := s.sideFiles.PathJoin(s.dir, name)
	scratch := path + sideScratchSuffix
	file, err := s.sideFiles.Create(scratch, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err := errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, s.sideFiles.Remove(scratch))
	}
	return s.sideFiles.Rename(scratch, path)
}

// withoutWaiting returns the disk's filesystem in a form that reports a full disk, where Pebble's would wait for room.
func withoutWaiting(on Disk) vfs.FS {
	if _, isReal := on.(*Real); isReal {
		return yieldingFS{vfs.Default}
	}
	return on.Pebble()
}
