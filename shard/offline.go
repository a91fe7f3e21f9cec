package shard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"os"

	"shortring/internal/cluster"
	"shortring/shard/internal/journal"
)

// A store that is salvaged is copied under the first name, and then left under the second.
const (
	salvagedSuffix = ".salvaged"
	damagedSuffix  = ".damaged"
)

// whileStopped opens the stores of a shard that is not running, with no raft and no network.
func whileStopped(config Config, work func(*replica) error) (err error) {
	config.Catalog = cluster.OpenCopy(config.Folder, config.Logger)
	s := newReplica(config)
	defer func() {
		err = errors.Join(err, s.Close())
		if err == nil {
			err = s.whyHalted()
		}
	}()
	if s.looseLimit, err = looseLimit(s.config); err != nil {
		return err
	}
	if err := s.openStores(s.checkRoom()); err != nil {
		return err
	}
	// A store that could not be opened for writing must not be taken for a damaged one.
	if err := s.whyHalted(); err != nil {
		return err
	}
	return work(s)
}

// whileStoppedAndDamaged is whileStopped for a folder whose log's file may be damaged. The work
// then gets the cause, and a copy of what can be read, which replaces the log if keepCopy is set and the work succeeds.
func whileStoppedAndDamaged(folder *cluster.Folder, logger *slog.Logger, keepCopy bool, work func(s *replica, logDamage error) error) (err error) {
	config, copyDir := Config{Folder: folder, Logger: logger}, folder.Path(logDir+salvagedSuffix)
	if !folder.FoldsCase() { // the node's own limit is not known here, so no file may be packed
		config.LooseLimit = new(int64(math.MaxInt64))
	}
	if err := errors.Join(finishPackSalvage(folder), os.RemoveAll(copyDir)); err != nil {
		return err
	}
	logDamage := journal.Examine(folder.Path(logDir))
	if errors.Is(logDamage, fs.ErrPermission) {
		return logDamage
	}
	if logDamage != nil {
		defer func() { err = errors.Join(err, os.RemoveAll(copyDir)) }()
		if err := journal.Salvage(folder.Path(logDir), copyDir); err != nil {
			return fmt.Errorf("copy what is left of the log: %w", err)
		}
		config.openLog = func(_ string, readOnly bool) (journal.Store, error) { return journal.OpenStore(copyDir, readOnly) }
	}
	err = whileStopped(config, func(s *replica) error { return work(s, logDamage) })
	if err != nil || logDamage == nil || !keepCopy {
		return err
	}
	return putSalvagedInPlace(folder, logDir)
}

// putSalvagedInPlace keeps the damaged store beside the new one. Cut short, it leaves none, and a node does not start so.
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

// finishPackSalvage makes the second rename, if a crash came after the first.
func finishPackSalvage(folder *cluster.Folder) error {
	path := folder.Path(packDir)
	if _, err := os.Stat(path + damagedSuffix); err != nil {
		return nil
	}
	// A start that was refused meanwhile may have left a folder with only Pebble's lock.
	if entries, _ := os.ReadDir(path); len(entries) > 1 {
		return nil
	}
	if _, err := os.Stat(path + salvagedSuffix); err != nil {
		return nil
	}
	return errors.Join(os.RemoveAll(path), os.Rename(path+salvagedSuffix, path))
}

// standAlone applies all of the log, committed or not, and makes the replica the
// only member of a new group. If meta cannot be trusted afterwards, it is left lost.
func (s *replica) standAlone(ctx context.Context, group string, claim journal.Claim) error {
	tail, err := s.readTail()
	if err != nil {
		return err
	}
	state, log := s.state(), s.log.Load()
	// Cut short from here on, it must never again be taken for a replica of its old group.
	if err := log.Update(func(state *journal.State) { state.Group = cluster.NewID() }); err != nil {
		return err
	}
	if !state.Whole || len(tail.Damaged) > 0 || state.Ahead > tail.Last {
		s.metaLost.Store(true)
	}
	if err := s.applyUpTo(ctx, tail.Last); err != nil {
		return err
	}
	if err := s.coverFiles(ctx); err != nil {
		return err
	}
	index := max(1, tail.Last, state.Ahead) // an empty meta is at 0, and must be seen to be behind
	if err := s.machine.Apply(index, nil); err != nil {
		return err
	}
	if err := s.machine.Checkpoint(); err != nil {
		return err
	}
	if s.metaLost.Load() {
		if err := s.reopenStores(metaDir); err != nil {
			return err
		}
		s.metaLost.Store(true)
	}
	// They may be ahead of a log that was lost, and would then pass over its new entries.
	if !s.talliesBroken.Load() {
		if err := s.tallies.SetIndex(index); err != nil {
			return err
		}
	}
	s.applied.Store(index)
	if err := s.log.Load().Begin(group, s.node, index, claim); err != nil {
		return err
	}
	if _, err := s.readTail(); err != nil || !s.metaLost.Load() {
		return err
	}
	return s.rebuildMeta(ctx)
}
