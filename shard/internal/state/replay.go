package state

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/shard/internal/journal"
)

// errReachedEnd stops a visit of the log's entries.
var errReachedEnd = errors.New("the replay has reached its end")

// beginFirstGroup creates the first raft group on the node that founds a cluster. On any node, it refuses a folder that
// holds data but whose log is gone.
func (s *State) beginFirstGroup(ctx context.Context) error {
	if s.Saved().Group != "" {
		return nil
	}
	founder := s.folder.Identity.Founder
	// Only a joining replica is ever between two groups with data in its folder.
	joining := s.ownEntry().State == cluster.Joining
	if !joining && (s.hasRecords(context.WithoutCancel(ctx)) || founder && s.catalog.Current() != nil) {
		return fmt.Errorf("the log in %s is missing, but the folder holds data; put the log back, since links may be in it alone, "+
			"or see: shortring recover --help", s.folder.Path(logDir))
	}
	if !founder {
		return nil
	}
	if err := s.Log().Update(markAsLatestFormat); err != nil {
		return err
	}
	return s.Log().Begin(s.node, s.node, 0, "")
}

// markAsLatestFormat records that the stores need no migration. It is for stores that were empty or have been filled
// anew.
func markAsLatestFormat(saved *journal.State) {
	saved.Covered = true
	saved.Migrated = true
}

// replayAtStart brings stores that have just been opened up to the log, as far as that can be done.
func (s *State) replayAtStart(ctx context.Context) error {
	if err := s.beginFirstGroup(ctx); err != nil {
		return err
	}
	err := s.replay(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		// The supervisor tries again.
		s.logger.Warn("the log cannot be replayed in full", "cause", err)
	}
	s.loadCatalog()
	return nil
}

// CatchUp gets complete stores ready for raft: it replays the log, and rebuilds the indexes if they are lost. It
// returns journal.ErrBehind if the replica must copy another replica's data instead.
func (s *State) CatchUp(ctx context.Context) error {
	// A copy from another replica brings the catalog's record, but skips the log entries that would have put that
	// catalog in force.
	s.loadCatalog()
	if err := s.replay(ctx); err != nil || !s.indexesLost.Load() {
		return err
	}
	if s.Saved().Ahead > s.Tail().Last {
		// The records may hold writes from past the end of the log, so the log cannot say what the indexes should hold.
		return journal.ErrBehind
	}
	s.logger.Warn("the indexes are missing, old or damaged; rebuilding them from the links")
	return s.rebuildIndexes(ctx)
}

// replay applies the entries that are known to be committed, which repairs whatever a crash has lost or torn.
// It needs no raft, and so no quorum.
func (s *State) replay(ctx context.Context) error {
	tail, err := s.ReadTail()
	if err != nil || !s.Saved().Whole {
		return err
	}
	end := max(tail.Committed, s.totals().Index, s.clicks.index())
	if len(tail.Damaged) > 0 && tail.Damaged[0] <= end {
		end = tail.Damaged[0] - 1
		err = fmt.Errorf("log entry %d: %w", tail.Damaged[0], journal.ErrDamaged)
	}
	if !s.readOnly.Load() {
		err = errors.Join(s.applyUpTo(ctx, end), err)
	}
	if ctx.Err() != nil {
		return err
	}
	return errors.Join(err, s.backlog.fill(s, end))
}

// ReadTail reads what the log holds past the last checkpoint, for Tail to return. raft must be stopped.
func (s *State) ReadTail() (journal.Tail, error) {
	tail, err := s.Log().ReadTail(s.node)
	if err != nil {
		return tail, fmt.Errorf("read the log: %w", err)
	}
	s.tail.Store(&tail)
	s.aheadUntil.Store(max(tail.Last, s.Saved().Ahead))
	return tail, nil
}

func (s *State) applyUpTo(ctx context.Context, end uint64) error {
	err := s.Log().Entries(s.applied.Load(), func(index uint64, commands []byte) error {
		if index > end {
			return errReachedEnd
		}
		return errors.Join(s.Apply(index, commands), ctx.Err())
	})
	return ignore(errReachedEnd, err)
}

// pendingRecords returns, for each key that the log changes after the applied entry, its record as of that entry.
// The store may already have any of those later changes, so it cannot be asked.
func (s *State) pendingRecords() (map[string]link.Record, error) {
	records := map[string]link.Record{}
	err := s.Log().Entries(s.applied.Load(), func(_ uint64, commands []byte) error {
		decoded, err := decodeEntry(commands)
		for _, change := range decoded.changes {
			if _, seen := records[change.Before.Key]; !seen {
				records[change.Before.Key] = change.Before
			}
		}
		return err
	})
	return records, err
}

// Join forgets any earlier raft group, and makes the replica a member of the given group. The replica must then copy
// the group's data from another member.
func (s *State) Join(group string) error {
	s.applied.Store(0)
	return s.Log().Join(group)
}

// StandAlone applies all of the log, committed or not, and makes the replica the only member of a new group.
func (s *State) StandAlone(ctx context.Context, group string, claim journal.Claim) error {
	tail, err := s.ReadTail()
	if err != nil {
		return err
	}
	// A salvage needs the old log.
	if err := s.clicks.salvageIfBroken(ctx); err != nil {
		return fmt.Errorf("%w; to go on without any clicks, remove the folders whose names begin with %q", err, clicksDir)
	}
	saved := s.Saved()
	if saved.Group == "" && !s.hasRecords(ctx) {
		// The folder is new, so there is nothing to migrate.
		if err := s.Log().Update(markAsLatestFormat); err != nil {
			return err
		}
	}
	// If this is cut short from here on, the replica must never again be taken for a member of its old group.
	if err := s.Log().Update(func(saved *journal.State) { saved.Group = cluster.NewID() }); err != nil {
		return err
	}
	if !saved.Whole || len(tail.Damaged) > 0 || saved.Ahead > tail.Last {
		s.indexesLost.Store(true)
	}
	if err := s.applyUpTo(ctx, tail.Last); err != nil {
		return err
	}
	if err := s.coverFiles(ctx, ctx.Err); err != nil {
		return err
	}
	// The index is at least 1, since empty indexes are at 0 and must be seen to be behind.
	index := max(1, tail.Last, saved.Ahead)
	if err := s.moveStoresTo(index); err != nil {
		return err
	}
	if err := s.Log().Begin(group, s.node, index, claim); err != nil {
		return err
	}
	if _, err := s.ReadTail(); err != nil || !s.indexesLost.Load() {
		return err
	}
	return s.rebuildIndexes(ctx)
}

// moveStoresTo makes the stores durable as of an index, at which a new log will begin.
func (s *State) moveStoresTo(index uint64) error {
	if err := s.Apply(index, nil); err != nil {
		return err
	}
	if err := s.Checkpoint(); err != nil {
		return err
	}
	if s.indexesLost.Load() {
		if err := s.reopenStores(metaDir); err != nil {
			return err
		}
		s.indexesLost.Store(true)
	}
	// The tallies may be ahead of a log that was lost, and would then skip the new log's first entries.
	if !s.clicks.broken.Load() {
		if err := s.clicks.db.SetIndex(index); err != nil {
			return err
		}
	}
	s.applied.Store(index)
	return nil
}
