package disk

import (
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const roomRetryInterval = 100 * time.Millisecond

// Real is the machine's own disk. When it is full, Pebble's writes wait for room:
// told of the failure, Pebble would spin or end the process, and redirects with it.
type Real struct {
	waiting atomic.Int32
}

// Stalled reports whether a write is waiting for room.
func (r *Real) Stalled() bool {
	return r.waiting.Load() > 0
}

// Pebble implements Disk.
func (r *Real) Pebble() vfs.FS {
	return patientFS{FS: vfs.Default, disk: r}
}

func (r *Real) withRoom(write func() error) error {
	err := write()
	if !Full(err) {
		return err
	}
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	for Full(err) {
		time.Sleep(roomRetryInterval)
		err = write()
	}
	return err
}

type patientFS struct {
	vfs.FS
	disk *Real
}

func (p patientFS) Unwrap() vfs.FS { return p.FS }

func (p patientFS) Create(name string, category vfs.DiskWriteCategory) (file vfs.File, err error) {
	if err := p.disk.withRoom(func() error { file, err = p.FS.Create(name, category); return err }); err != nil {
		return nil, err
	}
	return patientFile{File: file, disk: p.disk}, nil
}

func (p patientFS) Rename(from, to string) error {
	return p.disk.withRoom(func() error { return p.FS.Rename(from, to) })
}

type patientFile struct {
	vfs.File
	disk *Real
}

func (p patientFile) Write(content []byte) (written int, err error) {
	err = p.disk.withRoom(func() error {
		n, err := p.File.Write(content[written:])
		written += n
		return err
	})
	return written, err
}
