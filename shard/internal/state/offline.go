package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/shard/internal/journal"
)

const (
	// salvagedSuffix marks the copy of what can be read of a damaged store. damagedSuffix marks the damaged store,
	// which is kept after the copy has replaced it.
	salvagedSuffix = ".salvaged"
	damagedSuffix  = ".damaged"

	// packProgressInterval is how often PackFolder reports.
	packProgressInterval = 200 * time.Millisecond
)

// whileStopped opens the stores of a shard that is not running, gives them to work, and closes them.
func whileStopped(config Config, work func(*State) error) (err error) {
	s := New(config)
	defer func() {
		err = errors.Join(err, s.Close())
		if err == nil {
			err = loadError(&s.halted)
		}
	}()
	if err := s.chooseLooseLimit(); err != nil {
		return err
	}
	if err := s.openStores(config.Volume.Check(s.Stalled()) || config.forceReadOnly); err != nil {
		return err
	}
	// A store that could not be opened for writing must not be taken for a damaged one.
	if err := loadError(&s.halted); err != nil {
		return err
	}
	return work(s)
}

// whileStoppedAndDamaged is whileStopped for a folder whose log's files may be damaged. The work is then told the
// cause, and runs on a copy of what can be read. With keepCopy, that copy replaces the log if the work succeeds.
func whileStoppedAndDamaged(config Config, keepCopy bool, work func(s *State, logDamage error) error) (err error) {
	folder := config.Folder
	copyDir := folder.Path(logDir + salvagedSuffix)
	if !folder.FoldsCase() {
		// The node's own limit is not known here, so no file may be packed.
		config.LooseLimit = new(int64(math.MaxInt64))
	}
	if err := errors.Join(finishPackSalvage(folder), os.RemoveAll(copyDir)); err != nil {
		return err
	}
	logDamage := journal.Verify(vfs.Default, folder.Path(logDir))
	if errors.Is(logDamage, fs.ErrPermission) {
		return logDamage
	}
	if logDamage != nil {
		defer func() { err = errors.Join(err, os.RemoveAll(copyDir)) }()
		if err := journal.Salvage(folder.Path(logDir), copyDir); err != nil {
			return fmt.Errorf("copy what is left of the log: %w", err)
		}
		config.logName = logDir + salvagedSuffix
	}
	err = whileStopped(config, func(s *State) error { return work(s, logDamage) })
	if err != nil || logDamage == nil || !keepCopy {
		return err
	}
	return putSalvagedInPlace(folder, logDir)
}

// putSalvagedInPlace replaces a damaged store by its copy, and keeps the damaged one beside it.
// A crash between the two renames leaves no store under the name, and a node then refuses to start.
func putSalvagedInPlace(folder *cluster.Folder, name string) error {
	path := folder.Path(name)
	if err := os.RemoveAll(path + damagedSuffix); err != nil {
		return err
	}
	if err := os.Rename(path, path+damagedSuffix); err != nil {
		return err
	}
	return errors.Join(os.Rename(path+salvagedSuffix, path), cluster.SyncDir(folder.Path(".")))
}

// finishPackSalvage moves a salvaged pack into place, if a crash stopped putSalvagedInPlace between its two renames.
func finishPackSalvage(folder *cluster.Folder) error {
	path := folder.Path(packDir)
	if _, err := os.Stat(path + damagedSuffix); err != nil {
		return nil
	}
	// A start that was refused meanwhile may have left a folder with only Pebble's lock in it.
	if entries, _ := os.ReadDir(path); len(entries) > 1 {
		return nil
	}
	if _, err := os.Stat(path + salvagedSuffix); err != nil {
		return nil
	}
	return errors.Join(os.RemoveAll(path), os.Rename(path+salvagedSuffix, path))
}

// PackFolder packs the files of a shard that is not running, and returns how many are left.
// It needs no replay first, since the log repairs a record in the tree and in the pack alike.
func PackFolder(ctx context.Context, config Config, progress func(moved int64)) (left int64, err error) {
	store, err := openRecords(config.Folder, fsstore.Options{
		LooseLimit: fsstore.NeverPack, MustHavePack: true, HasRoom: config.Volume.HasRoomToPack, Logger: config.Logger,
	})
	if err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- store.Pack(ctx) }()
	for {
		select {
		case err := <-done:
			left := store.Stats().Loose
			return left, errors.Join(err, store.Close())
		case <-time.After(packProgressInterval):
			progress(store.Stats().Moved)
		}
	}
}
