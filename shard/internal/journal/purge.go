package journal

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"

	"shortring/internal/cluster"
)

// Purge removes the records of erased links from the log in dir, which must be closed. It does nothing until a
// checkpoint has passed those records, and reports whether it rewrote the log.
//
// The records remain in the old entries that are kept for lagging replicas, and in bbolt's free pages. So Purge deletes
// the old entries, and copies what is left to a new file.
func Purge(dir string) (done bool, err error) {
	path := filepath.Join(dir, File)
	if _, err := os.Stat(path); err != nil {
		return false, nil //nolint:nilerr // a new folder has no log yet
	}
	err = withLog(dir, func(l *Log) error {
		state := l.State()
		newest := state.newest()
		done = state.Erased > 0 && state.Whole && state.Erased <= newest.Applied && newest.Applied <= state.Index
		if !done {
			return nil
		}
		if err := l.Update(func(s *State) { s.Snapshots = []snapshot{newest} }); err != nil {
			return err
		}
		return l.store.DeleteRange(0, newest.Index)
	})
	if err != nil || !done {
		return false, err
	}
	if err := copyLive(path, path+".new"); err != nil {
		return false, errors.Join(err, os.RemoveAll(path+".new"))
	}
	if err := errors.Join(os.Rename(path+".new", path), cluster.SyncDir(dir)); err != nil {
		return false, err
	}
	return true, withLog(dir, func(l *Log) error { return l.Update(func(s *State) { s.Erased = 0 }) })
}

func withLog(dir string, work func(*Log) error) error {
	store, err := OpenStore(dir, false)
	if err != nil {
		return err
	}
	log, err := ReadLog(store)
	if err != nil {
		return err
	}
	return errors.Join(work(log), log.Close())
}

// copyLive copies the keys and values of a bbolt file to a new file, which leaves out its free pages.
func copyLive(fromPath, toPath string) error {
	if err := os.RemoveAll(toPath); err != nil {
		return err
	}
	from, err := bbolt.Open(fromPath, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer from.Close() //nolint:errcheck // only read
	to, err := bbolt.Open(toPath, 0o600, &bbolt.Options{Timeout: time.Second, NoFreelistSync: true})
	if err != nil {
		return err
	}
	return errors.Join(bbolt.Compact(to, from, salvageBatchBytes), to.Close())
}
