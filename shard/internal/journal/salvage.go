package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

const (
	// maxGap is how many entries in a row may be unreadable before the log is taken to have ended.
	maxGap = 10_000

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

// Examine says why the log's file in dir is not safe to open for writing, which
// ends the process if its pages are damaged. A log that is missing passes.
func Examine(dir string) error {
	if info, err := os.Stat(filepath.Join(dir, File)); err != nil || info.Size() == 0 {
		return nil
	}
	return guarded(func() error {
		if err := examinePages(filepath.Join(dir, File)); err != nil {
			return err
		}
		log, err := openToRead(dir)
		if err != nil {
			return err
		}
		defer log.Close() //nolint:errcheck // only read
		last, err := log.store.LastIndex()
		if err != nil {
			return err
		}
		// Its key may be damaged, and reading up to that would never end.
		if stored := new(raft.Log); last > 0 && (log.store.GetLog(last, stored) != nil || stored.Index != last) {
			return errors.New("its last entry cannot be read")
		}
		_, err = log.ReadTail("")
		return err
	})
}

func examinePages(path string) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // only read
	return db.View(func(tx *bbolt.Tx) error {
		if info, err := os.Stat(path); err != nil || info.Size() < tx.Size() {
			return errors.Join(err, errors.New("its file is cut short"))
		}
		return tx.ForEach(func(_ []byte, bucket *bbolt.Bucket) error {
			var previous []byte
			return bucket.ForEach(func(key, _ []byte) error {
				if bytes.Compare(key, previous) <= 0 || bucket.Get(key) == nil {
					return errors.New("its pages are out of order")
				}
				previous = key
				return nil
			})
		})
	})
}

func openToRead(dir string) (*Log, error) {
	store, err := OpenStore(dir, true)
	if err != nil {
		return nil, err
	}
	return ReadLog(store)
}

// Salvage copies what can be read of a log that Examine has failed to a new one.
// If its state cannot be read, the new one is as a log that is missing.
func Salvage(fromDir, toDir string) (err error) {
	to, err := OpenStore(toDir, false)
	if err != nil {
		return err
	}
	fresh, err := ReadLog(to)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fresh.Close()) }()
	var old *Log
	if guarded(func() (err error) { old, err = openToRead(fromDir); return err }) != nil {
		return nil
	}
	defer old.Close() //nolint:errcheck // only read
	state := old.State()
	if state.Group == "" {
		return nil
	}
	var batch []*raft.Log
	for index, gap, size := state.floor().Index+1, 0, 0; gap < maxGap && err == nil; index++ {
		stored := new(raft.Log)
		if gap++; guarded(func() error { return readWhole(old.store, index, stored) }) == nil {
			batch, gap, size = append(batch, stored), 0, size+len(stored.Data)
		}
		if size >= salvageBatchBytes || gap == maxGap {
			err, batch, size = to.StoreLogs(batch), nil, 0
		}
	}
	return errors.Join(err, fresh.Update(func(s *State) { *s = state }))
}

func readWhole(store Store, index uint64, stored *raft.Log) error {
	if err := store.GetLog(index, stored); err != nil {
		return err
	}
	if stored.Index = index; stored.Type == raft.LogConfiguration {
		raft.DecodeConfiguration(stored.Data) // it panics if they are damaged
	}
	return nil
}
