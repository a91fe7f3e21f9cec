package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

// Damaged click tallies are salvaged into a new store while the replica goes on with everything else. The log is not cut
// meanwhile, and the new store gets from it all that has come since the last checkpoint. The damaged store is not changed
// until the new one is complete and durable, so after a crash the salvage simply begins again.

const (
	// salvagingSuffix marks the new store until it is complete. It then gets salvagedSuffix, and at last the old name.
	salvagingSuffix = ".salvaging"

	// salvageRetryInterval is the pause after a salvage that has failed.
	salvageRetryInterval = 10 * time.Second
)

// KeepSalvagingTallies salvages the click tallies whenever they are broken, until the context ends.
func (v View) KeepSalvagingTallies(ctx context.Context) {
	s := v.state
	for ctx.Err() == nil {
		var retry <-chan time.Time
		if s.clicks.broken.Load() {
			pacer := pace.New(tallySchedule)
			err := s.clicks.salvage(ctx, pacer.SmallStep)
			if err != nil && ctx.Err() == nil {
				s.logger.Error("the click tallies cannot be salvaged yet, so routers keep their clicks", "cause", err)
				retry = time.After(salvageRetryInterval)
			}
		}
		select {
		case <-ctx.Done():
		case <-s.clicks.broke:
		case <-retry:
		}
	}
}

// NeedsLog reports whether the log must not be cut, since the tallies have yet to take entries from it. After a salvage
// has failed, that is given up until the next try, or the log would grow without bound.
func (s *State) NeedsLog() bool {
	return s.clicks.broken.Load() && (s.clicks.salvaging.Load() || !s.clicks.salvageFailed.Load())
}

// salvageIfBroken salvages the tallies at full speed. It is for a replica that is stopped.
func (c *clickStore) salvageIfBroken(ctx context.Context) error {
	if !c.broken.Load() {
		return nil
	}
	if err := c.salvage(ctx, func() {}); err != nil {
		return fmt.Errorf("salvage the click tallies in %s: %w", c.path(""), err)
	}
	return nil
}

// salvage replaces the broken store by one with all that can be read of it. It calls rest after each row.
func (c *clickStore) salvage(ctx context.Context, rest func()) (err error) {
	s := c.owner
	c.salvaging.Store(true)
	defer func() {
		if ctx.Err() == nil || err == nil {
			c.salvageFailed.Store(err != nil)
		}
		c.salvaging.Store(false)
	}()
	began := time.Now()
	c.damaged.Store(true)
	c.closeOnceUnused()
	if !c.exists(salvagedSuffix) {
		if err := c.buildSalvaged(ctx, rest); err != nil {
			return err
		}
	}
	if err := c.adoptSalvaged(); err != nil {
		return err
	}
	if err := c.rejoin(ctx); err != nil {
		return err
	}
	s.logger.Warn("the click tallies are salvaged, and may lack some clicks", "took", time.Since(began).Round(time.Millisecond))
	// Another replica may have all the tallies.
	s.damage.found.Ring()
	return nil
}

// closeOnceUnused closes the broken store without a flush. What that loses is in the log.
func (c *clickStore) closeOnceUnused() {
	if c.db != nil {
		c.db.Abandon()
	}
	// Whoever gets either lock after this sees that the store is broken.
	c.owner.applying.Lock()
	c.owner.applying.Unlock() //nolint:staticcheck // It only waits for the entry that is being applied.
	c.users.Lock()
	defer c.users.Unlock()
	_ = c.close() // It may repeat the error of the damage.
}

// buildSalvaged makes a complete and durable store under the name with salvagedSuffix.
func (c *clickStore) buildSalvaged(ctx context.Context, rest func()) error {
	s := c.owner
	files := s.disk.Pebble()
	building := c.path(salvagingSuffix)
	// The empty folder tells the next start that a salvage is due.
	if err := errors.Join(files.RemoveAll(building), files.MkdirAll(building, 0o750), s.syncFolder()); err != nil {
		return err
	}
	room := s.config.Volume.Latest()
	needed := disk.DirBytes(files, c.path(""))
	if room.FreeBytes < needed+room.ReserveBytes/2 {
		return fmt.Errorf("%w: a new store needs %d bytes beside the old one", wire.ErrFull, needed)
	}
	fresh, err := tallies.Open(building, s.smallStoreOptions())
	if err != nil {
		return err
	}
	err = fresh.Salvage(c.salvageSource(ctx, rest), c.now())
	if err == nil {
		err = errors.Join(c.catchUp(ctx, fresh), fresh.Sync())
	}
	if err := errors.Join(err, fresh.Close()); err != nil {
		return err
	}
	return errors.Join(files.Rename(building, c.path(salvagedSuffix)), s.syncFolder())
}

func (c *clickStore) salvageSource(ctx context.Context, rest func()) tallies.SalvageSource {
	s := c.owner
	catalog := s.catalog.Current()
	progress := func() error {
		rest()
		if s.config.Volume.Full() {
			return ErrDiskFull
		}
		return ctx.Err()
	}
	return tallies.SalvageSource{
		Disk: s.disk, Dir: c.path(""), HasAuditLog: !s.Saved().Migrated, Progress: progress,
		Marks: func(visit func(tallies.Mark) error) (bool, error) { return s.eachMark(ctx, progress, visit) },
		Holds: func(key []byte) bool {
			// Only the root ever gives links away.
			return s.prefix != cluster.Root || catalog == nil || catalog.Owner(ring.Prefix(string(key[:1]))) == s.prefix
		},
	}
}

// eachMark visits the mark of each record that has one, and reports whether it could read all records.
func (s *State) eachMark(ctx context.Context, progress func() error, visit func(tallies.Mark) error) (complete bool, err error) {
	complete = true
	err = s.walk(ctx, cluster.AllPrefixes, func(key string, data []byte) error {
		record, err := link.Decode(key, data)
		complete = complete && err == nil
		if err == nil && tallies.Affects(link.Record{}, record) {
			return visit(tallies.MarkOf(record))
		}
		return progress()
	})
	return complete && err == nil, ignore(wire.ErrUnreadable, err)
}

// catchUp gives a store the entries that the replica has applied and the store has not.
func (c *clickStore) catchUp(ctx context.Context, db *tallies.DB) error {
	end := c.owner.applied.Load()
	err := c.owner.Log().Entries(db.State().Index, func(index uint64, commands []byte) error {
		if index > end {
			return errReachedEnd
		}
		e, err := decodeEntry(commands)
		if err != nil {
			return err
		}
		if !c.owner.Saved().Migrated {
			e.removeUnmoved()
		}
		return errors.Join(db.Apply(index, e.tallies), ctx.Err())
	})
	if err := ignore(errReachedEnd, err); err != nil {
		return err
	}
	return db.Apply(end, nil)
}

// adoptSalvaged puts a complete new store in the place of the damaged one. The damaged store is not kept, since no
// erasure would reach it.
func (c *clickStore) adoptSalvaged() error {
	files := c.owner.disk.Pebble()
	if err := errors.Join(files.RemoveAll(c.path("")), c.owner.syncFolder()); err != nil {
		return err
	}
	if err := errors.Join(files.Rename(c.path(salvagedSuffix), c.path("")), c.owner.syncFolder()); err != nil {
		return err
	}
	c.damaged.Store(false)
	return nil
}

// rejoin opens the salvaged store, and puts it back into use once it has every entry. Writes wait only while it takes the
// entries that came during its first catching up.
func (c *clickStore) rejoin(ctx context.Context) (err error) {
	c.db, err = c.openStore()
	if err == nil {
		err = c.catchUp(ctx, c.db)
	}
	if err != nil {
		return err
	}
	c.owner.applying.Lock()
	defer c.owner.applying.Unlock()
	if err := c.catchUp(ctx, c.db); err != nil {
		return err
	}
	c.partial.Store(true)
	c.markUsable()
	return nil
}

// forgetSalvage drops a salvage that is due or under way, for a store that is about to be replaced.
func (c *clickStore) forgetSalvage() error {
	files := c.owner.disk.Pebble()
	c.damaged.Store(false)
	c.salvageFailed.Store(false)
	return errors.Join(files.RemoveAll(c.path(salvagingSuffix)), files.RemoveAll(c.path(salvagedSuffix)))
}
