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
	// These are the names of the buckets that raft-boltdb uses.
	entriesBucket = "logs"
	stateBucket   = "conf"

	// salvageBatchBytes is how much is written in one transaction when a log is copied, which bounds the memory used.
	salvageBatchBytes = 4 << 20
)

// catchPanics runs read, and turns a panic or a memory fault into an error. Both bbolt and raft can panic on damaged
// data.
func catchPanics(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%.200s", fmt.Sprint(cause))
		}
	}()
	return read()
}

// VerifyPages returns an error if the log's file in dir is not safe to open. If its pages are damaged, bbolt may loop
// for ever or end the process. A missing log is not an error.
func VerifyPages(dir string) error {
	path := filepath.Join(dir, File)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil
	}
	return catchPanics(func() error { return readPages(path, func(string, []byte, []byte) {}) })
}

// Verify makes the same check as VerifyPages, and also fails if an entry or the state cannot be decoded.
func Verify(dir string) error {
	path := filepath.Join(dir, File)
	if info, err := os.Stat(path); err != nil || info.Size() == 0 {
		return nil
	}
	return catchPanics(func() error {
		var unreadable error
		if err := readPages(path, func(bucket string, key, value []byte) {
			if bucket == entriesBucket && decodeEntry(key, value) == nil {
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

// decodeEntry decodes an entry as raft-boltdb stores it. It returns nil if raft could not use the entry.
func decodeEntry(key, value []byte) *raft.Log {
	var stored raft.Log
	err := catchPanics(func() error {
		err := codec.NewDecoderBytes(value, &msgpack).Decode(&stored)
		if err == nil && stored.Type == raft.LogConfiguration {
			raft.DecodeConfiguration(stored.Data) // This panics if the list of members is damaged.
		}
		return err
	})
	if err != nil || len(key) != 8 || binary.BigEndian.Uint64(key) != stored.Index {
		return nil
	}
	return &stored
}

// Salvage copies whatever can be read of the damaged log in fromDir to a new log in toDir. If the log's state cannot be
// read or names no group, Salvage removes toDir, so that the log counts as missing.
func Salvage(fromDir, toDir string) error {
	to, err := OpenStore(toDir, false)
	if err != nil {
		return err
	}
	var batch []*raft.Log
	size := 0
	_ = catchPanics(func() error { // The caller already knows that the log is damaged.
		return readPages(filepath.Join(fromDir, File), func(bucket string, key, value []byte) {
			if bucket == stateBucket && (string(key) == stateKey || string(key) == termKey && len(value) == 8) {
				err = cmp.Or(err, to.Set(key, value))
			} else if stored := decodeEntry(key, value); stored != nil {
				batch = append(batch, stored)
				size += len(value)
			}
			if size >= salvageBatchBytes {
				err = cmp.Or(err, to.StoreLogs(batch))
				batch, size = nil, 0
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
