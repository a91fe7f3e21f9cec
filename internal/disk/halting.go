package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// A failed write is tried up to maxWriteTries times, writeRetryInterval apart. If it still fails after those 2 s,
	// the error is taken to be permanent.
	maxWriteTries      = 20
	writeRetryInterval = 100 * time.Millisecond

	// haltedCompactionInterval is how long a halted store waits before it refuses a compaction. The wait keeps Pebble
	// from retrying in a tight loop.
	haltedCompactionInterval = time.Second

	tableSuffix = ".sst"

	// flushCategory is the label that Pebble gives to the tables that a flush writes.
	flushCategory vfs.DiskWriteCategory = "pebble-memtable-flush"
)

var errHalted = errors.New("the store has halted")

// haltingFS hides permanent write errors from Pebble, which handles them badly. Pebble retries a failed flush for ever
// while writers wait, and it ends the process if it cannot write its manifest.
//
// On such an error the filesystem halts instead. From then on it changes nothing on the disk, which stays as a crash at
// that moment would have left it. Flushes are written to memory, so that callers who wait for a flush are released.
// Compactions are refused, and all other changes are dropped.
type haltingFS struct {
	vfs.FS
	part   string
	halted func(error)
	cause  atomic.Pointer[error]
	// memory holds the files that were created after the halt, under their base names.
	memory *vfs.MemFS
	// closing is closed when Store.Close begins.
	closing chan struct{}
}

func newHaltingFS(on vfs.FS, part string, halted func(error)) *haltingFS {
	return &haltingFS{FS: on, part: part, halted: halted, memory: vfs.NewMem(), closing: make(chan struct{})}
}

func (h *haltingFS) Unwrap() vfs.FS { return h.FS }

func (h *haltingFS) err() error {
	if cause := h.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (h *haltingFS) halt(cause error) {
	cause = fmt.Errorf("%s cannot be written to: %w", h.part, cause)
	if h.cause.CompareAndSwap(nil, &cause) && h.halted != nil {
		h.halted(cause)
	}
}

// change calls do until it succeeds, and halts the filesystem once do has failed tries times. It reports whether do
// succeeded. After a halt it does not call do at all.
func (h *haltingFS) change(tries int, do func() error) bool {
	for try := 1; h.err() == nil; try++ {
		err := do()
		switch {
		case err == nil:
			return true
		case try == tries:
			h.halt(err)
		default:
			time.Sleep(writeRetryInterval)
		}
	}
	return false
}

func (h *haltingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, tableSuffix) {
		return h.createTable(name, category)
	}
	var file vfs.File
	made := h.change(maxWriteTries, func() (err error) {
		file, err = h.FS.Create(name, category)
		return err
	})
	if !made {
		return h.memory.Create(h.PathBase(name), category)
	}
	return haltingFile{File: file, files: h}, nil
}

// createTable creates the file of a table. Errors in writing a table are passed on to Pebble, which can safely start
// the table again. Store.noteFailure counts those errors, and halts the store if they persist.
func (h *haltingFS) createTable(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	switch {
	case h.err() == nil:
		return h.FS.Create(name, category)
	case category == flushCategory:
		return h.memory.Create(h.PathBase(name), category)
	}
	select {
	case <-h.closing:
	case <-time.After(haltedCompactionInterval):
	}
	return nil, errHalted
}

func (h *haltingFS) inMemory(name string) bool {
	if h.err() == nil {
		return false
	}
	_, err := h.memory.Stat(h.PathBase(name))
	return err == nil
}

func (h *haltingFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	if h.inMemory(name) {
		return h.memory.Open(h.PathBase(name))
	}
	return h.FS.Open(name, options...)
}

func (h *haltingFS) OpenDir(name string) (vfs.File, error) {
	dir, err := h.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return haltingFile{File: dir, files: h}, nil
}

func (h *haltingFS) Rename(from, to string) error {
	h.change(maxWriteTries, func() error { return h.FS.Rename(from, to) })
	return nil
}

func (h *haltingFS) Remove(name string) error {
	h.change(maxWriteTries, func() error {
		if err := h.FS.Remove(name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	return nil
}

// Lock takes the store's file lock. If the lock file cannot be written, Lock halts the filesystem and returns a lock in
// memory. A halted store changes nothing, so it needs no real lock.
func (h *haltingFS) Lock(name string) (io.Closer, error) {
	lock, err := h.FS.Lock(name)
	if !Refused(err) {
		return lock, err
	}
	h.halt(err)
	return h.memory.Lock(h.PathBase(name))
}

// haltingFile wraps a directory, or any file other than a table, and halts the filesystem at its first error. It does
// not retry: after a failed sync the kernel may have dropped the dirty pages, and a second sync would succeed without
// writing them.
type haltingFile struct {
	vfs.File
	files *haltingFS
}

func (f haltingFile) Write(content []byte) (int, error) {
	f.files.change(1, func() error {
		_, err := f.File.Write(content)
		return err
	})
	return len(content), nil
}

func (f haltingFile) Sync() error {
	f.files.change(1, f.File.Sync)
	return nil
}

func (f haltingFile) SyncData() error {
	f.files.change(1, f.File.SyncData)
	return nil
}
