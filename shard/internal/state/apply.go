package state

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sync/errgroup"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/tallies"
)

// writesPerWorker is the least number of writes that is worth another goroutine.
const writesPerWorker = 8

// Applied returns the last entry of the log that the stores hold.
func (s *State) Applied() uint64 {
	return s.applied.Load()
}

// Apply makes the changes of one log entry in all the stores, with no sync. Applying an entry again is harmless.
func (s *State) Apply(index uint64, commands []byte) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	if err := loadError(&s.halted); err != nil {
		return err
	}
	decoded, err := decodeEntry(commands)
	if err == nil {
		err = s.applyEntry(index, &decoded)
	}
	if err != nil {
		return fmt.Errorf("apply log entry %d: %w", index, err)
	}
	s.applied.Store(index)
	return nil
}

func (s *State) applyEntry(index uint64, e *entry) error {
	if !s.Saved().Migrated {
		e.removeUnmoved()
	}
	// Rows come first, so that they are there by the time that a catalog which relies on them is in force.
	err := s.tables().apply(e)
	if err == nil {
		err = s.writeRecords(e, index <= s.aheadUntil.Load())
	}
	if err == nil {
		err = s.adoptCatalog(e)
	}
	// The changes are published even if a write has failed, since other writes of the entry may have been made.
	s.config.Publish(e.routerChanges())
	if err == nil && !s.indexesLost.Load() {
		err = s.indexes.Apply(index, e.changes)
	}
	if err == nil && !s.clicks.broken.Load() {
		err = s.clicks.ignoreDamage(s.clicks.db.Apply(index, e.tallies))
	}
	return err
}

// adoptCatalog puts a new catalog in force before its write is acknowledged.
func (s *State) adoptCatalog(e *entry) error {
	for i := range e.changes {
		if e.changes[i].After.Key != cluster.CatalogKey {
			continue
		}
		catalog, err := cluster.CatalogIn(e.changes[i].After)
		if err != nil {
			return err
		}
		s.catalog.Adopt(catalog)
	}
	return nil
}

// routerChanges returns the changes that the change stream announces for the entry. A key that the root drops after a
// handover is left out, since its link is unchanged on its new shard.
func (e *entry) routerChanges() []wire.Change {
	changes := make([]wire.Change, 0, len(e.changes))
	for i := range e.changes {
		if after := &e.changes[i].After; after.Revision > 0 {
			changes = append(changes, wire.Change{Key: after.Key, Revision: after.Revision})
		}
	}
	for _, update := range e.mirrorUpdates {
		changes = append(changes, wire.Change{Key: wire.MirrorKey, Revision: update.To.Revision})
	}
	return changes
}

// writeRecords stores a log entry's records. It shares the writes among the cores by ring, which keeps the writes of
// each key in order. With mayBeAhead, the store may already hold this entry's writes or later ones, and those writes
// are skipped. So a replay repairs the records that a crash has torn, and never takes a link back to an earlier
// revision.
func (s *State) writeRecords(e *entry, mayBeAhead bool) error {
	alreadyStored := make([]bool, len(e.changes))
	if mayBeAhead {
		keys := make([]string, len(e.changes))
		for i := range e.changes {
			keys[i] = e.changes[i].After.Key
		}
		s.records.GetAll(keys, func(i int, data []byte, err error) {
			alreadyStored[i] = e.changes[i].After.Revision > 0 && isAsNew(e.changes[i].After, data, err)
		})
	}
	workers := min(runtime.GOMAXPROCS(0), 1+len(e.changes)/writesPerWorker)
	writeShare := func(worker int) (err error) {
		for i := 0; i < len(e.changes) && err == nil; i++ {
			key := e.changes[i].After.Key
			switch {
			case ring.Of(key)%workers != worker:
			case alreadyStored[i]:
				err = s.records.Keep(key)
			default:
				err = s.write(key, e.stored[i], e.bulk[i])
			}
		}
		return err
	}
	// This goroutine takes the first share, so a small entry wakes no other and grows no new stack.
	var others errgroup.Group
	for worker := 1; worker < workers; worker++ {
		others.Go(func() error { return writeShare(worker) })
	}
	err := writeShare(0)
	return cmp.Or(err, others.Wait())
}

// Checkpoint makes everything that has been applied durable, after which the log may be cut.
func (s *State) Checkpoint() error {
	if err := loadError(&s.halted); err != nil {
		return err
	}
	err := s.records.Sync()
	if !s.indexesLost.Load() {
		err = errors.Join(err, s.indexes.Sync())
	}
	return errors.Join(err, ignore(ErrNoTallies, s.clicks.use((*tallies.DB).Sync)))
}

// checkpointWhileStopped takes a checkpoint while raft is stopped, and records that no earlier entry needs a replay.
func (s *State) checkpointWhileStopped() error {
	if err := s.Checkpoint(); err != nil {
		return err
	}
	return s.Log().Update(func(saved *journal.State) { saved.Index = s.applied.Load() })
}
