package journal

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

const (
	// The buckets of raft-boltdb.
	entriesBucket = "logs"
	stateBucket   = "conf"

	salvageBatchBytes = 4 << 20
)

// guarded turns into errors the panics and faults with which bbolt and raft meet damage.
func guarded(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%.200s", fmt.Sprint(cause))
		}
	}()
	return read()
}

// ExaminePages says why the log's file in dir is not safe to open: bbolt may loop or end
// the process if its pages are damaged. A log that is missing passes.
func ExaminePages(dir string) error {
	path := filepath.Join(dir, File)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil
	}
	return guarded(func() error { return readPages(path, func(string, []byte, []byte) {}) })
}

// Examine is ExaminePages, and also fails if an entry or the state cannot be decoded.
func Examine(dir string) error {
	path := filepath.Join(dir, File)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil
	}
	return guarded(func() error {
		var unreadable error
		if err := readPages(path, func(bucket string, key, value []byte) {
			if bucket == entriesBucket && storedEntry(key, value) == nil {
				unreadable = errors.New("it holds an entry that cannot be read")
			}
		}); err != nil || unreadable != nil {
			return cmp.Or(err, unreadable)
		}
		store, err := OpenStore(dir, true)
		if err != nil {
			return err
		}
		log, err := ReadLog(store)
		if err != nil {
			return err
		}
		return log.Close()
	})
}

// storedEntry returns nil for one that raft could not use.
func storedEntry(key, value []byte) *raft.Log {
	var stored raft.Log
	err := guarded(func() error {
		err := codec.NewDecoderBytes(value, &msgpack).Decode(&stored)
		if err == nil && stored.Type == raft.LogConfiguration {
			raft.DecodeConfiguration(stored.Data) // it panics if they are damaged
		}
		return err
	})
	if err != nil || len(key) != 8 || binary.BigEndian.Uint64(key) != stored.Index {
		return nil
	}
	return &stored
}

// Salvage copies what can be read of a log that Examine has failed to a new one.
// If its state cannot be read, the new one is as a log that is missing.
func Salvage(fromDir, toDir string) error {
	to, err := OpenStore(toDir, false)
	if err != nil {
		return err
	}
	var batch []*raft.Log
	size := 0
	_ = guarded(func() error { // the damage is known
		return readPages(filepath.Join(fromDir, File), func(bucket string, key, value []byte) {
			if bucket == stateBucket && (string(key) == stateKey || string(key) == termKey && len(value) == 8) {
				err = cmp.Or(err, to.Set(key, value))
			} else if stored := storedEntry(key, value); stored != nil {
				batch, size = append(batch, stored), size+len(value)
			}
			if size >= salvageBatchBytes {
				err, batch, size = cmp.Or(err, to.StoreLogs(batch)), nil, 0
			}
		})
	})
	if err := cmp.Or(err, to.StoreLogs(batch)); err != nil {
		return errors.Join(err, to.Close())
	}
	if log, err := ReadLog(to); err == nil {
		if err := log.Close(); err != nil || log.State().Group != "" {
			return err
		}
	}
	return os.RemoveAll(toDir)
}
