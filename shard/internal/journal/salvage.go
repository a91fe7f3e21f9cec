package journal

import (
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"shortring/shard/internal/segments"
)

// copyBatchBytes is how much is written with one sync when a log is copied, which bounds the memory used.
const copyBatchBytes = 4 << 20

// Verify returns an error if the log in dir cannot be opened. A missing log is not an error, and neither is a damaged
// entry.
func Verify(files vfs.FS, dir string) error {
	log, err := Open(files, dir, true)
	if err != nil {
		return err
	}
	return log.Close()
}

// Salvage copies whatever can be read of the damaged log in fromDir to a new log in toDir. If the log's state cannot be
// read or names no group, Salvage removes toDir, so that the log counts as missing.
func Salvage(fromDir, toDir string) error {
	to, err := segments.Open(vfs.Default, toDir, segments.ReadWrite)
	if err != nil {
		return err
	}
	copied := &copier{to: to}
	// The caller already knows that the log is damaged, so errors in reading it are ignored.
	from, err := segments.Open(vfs.Default, fromDir, segments.Salvage)
	if err == nil {
		if needsMigration(vfs.Default, fromDir, from) {
			_ = copied.addFormat1(vfs.Default, fromDir)
		} else {
			copied.addStore(from)
		}
		_ = from.Close()
	}
	err = copied.finish()
	if err != nil {
		return errors.Join(err, to.Close())
	}
	log, err := ReadLog(to)
	if err == nil {
		err = log.Close()
		if err != nil || log.State().Group != "" {
			return err
		}
	}
	return os.RemoveAll(toDir)
}

// copier writes entries and values to a new log.
type copier struct {
	to     Store
	values map[string][]byte
	// skipCheckpointed leaves out the entries that the stores hold, if the log's state is known by then.
	skipCheckpointed bool
	skipUpTo         uint64

	batch []*raft.Log
	bytes int
	// err is the first error in writing.
	err error
}

func (c *copier) addValue(key string, value []byte) {
	if c.values == nil {
		c.values = map[string][]byte{}
	}
	c.values[key] = value
}

func (c *copier) addEntry(stored *raft.Log) {
	if stored.Index <= c.skipUpTo {
		return
	}
	if len(c.batch) > 0 && (c.bytes >= copyBatchBytes || c.batch[len(c.batch)-1].Index+1 != stored.Index) {
		c.flush()
	}
	c.batch = append(c.batch, stored)
	c.bytes += len(stored.Data)
}

func (c *copier) flush() {
	if c.err == nil {
		c.err = c.to.StoreLogs(c.batch)
	}
	c.batch, c.bytes = nil, 0
}

func (c *copier) addStore(from Store) {
	for _, key := range valueKeys {
		value, err := from.Get([]byte(key))
		if err == nil {
			c.addValue(key, value)
		}
	}
	first, _ := from.FirstIndex() // These two never fail.
	last, _ := from.LastIndex()
	for index := max(1, first); index <= last; index++ {
		stored := &raft.Log{Index: index, Type: segments.Unreadable}
		if !errors.Is(from.GetLog(index, stored), raft.ErrLogNotFound) {
			c.addEntry(stored)
		}
	}
}

// finish writes what is left. The log's state comes last, so a copy that has the state is complete.
func (c *copier) finish() error {
	c.flush()
	for _, key := range valueKeys {
		value, found := c.values[key]
		if found && c.err == nil {
			c.err = c.to.Set([]byte(key), value)
		}
	}
	return c.err
}
