package disk

import (
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const fullRetryInterval = 100 * time.Millisecond

// Real is the machine's own disk. When the disk is full, Pebble's writes wait until there is space. If Pebble saw the
// error, it would retry in a tight loop or end the process, which would stop redirects too.
type Real struct {
	waiting atomic.Int32
}

// Stalled reports whether a write is waiting for disk space.
func (r *Real) Stalled() bool {
	return r.waiting.Load() > 0
}

// Pebble implements Disk.
func (r *Real) Pebble() vfs.FS {
	return waitingFS{FS: yieldingFS{vfs.Default}, disk: r}
}

// retryWhileFull calls write until it succeeds, or fails for a reason other than a full disk.
func (r *Real) retryWhileFull(write func() error) error {
	err := write()
	if !Full(err) {
		return err
	}
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	for Full(err) {
		time.Sleep(fullRetryInterval)
		err = write()
	}
	return err
}

// waitingFS is a filesystem whose creates, renames and writes wait while the disk is full.
type waitingFS struct {
	vfs.FS
	disk *Real
}

func (w waitingFS) Unwrap() vfs.FS { return w.FS }

func (w waitingFS) Create(name string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	err = w.disk.retryWhileFull(func() error {
		file, err = w.FS.Create(name, category)
		return err
	})
	if err != nil {
		return nil, err
	}
	return waitingFile{File: file, disk: w.disk}, nil
}

func (w waitingFS) Rename(from, to string) error {
	return w.disk.retryWhileFull(func() error { return w.FS.Rename(from, to) })
}

type waitingFile struct {
	vfs.File
	disk *Real
}

func (w waitingFile) Write(content []byte) (written int, err error) {
	err = w.disk.retryWhileFull(func() error {
		n, err := w.File.Write(content[written:])
		written += n
		return err
	})
	return written, err
}
