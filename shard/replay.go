package shard

import (
	"context"
	"errors"
	"fmt"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

var errReplayed = errors.New("the replay has reached its end")

// beginFirstGroup gives a founder its group, and refuses a folder whose log is gone.
func (s *replica) beginFirstGroup() error {
	if s.state().Group != "" {
		return nil
	}
	founder := s.folder.Identity.Founder
	// Only a joining replica is ever between two groups with data in its folder.
	joining := s.catalog.Current() != nil && s.entry().State == cluster.Joining
	if !joining && (s.hasRecords(s.running) || founder && s.catalog.Current() != nil) {
		return fmt.Errorf("the log in %s is missing, but the folder holds data; put the log back, since links may be in it alone, "+
			"or see: shortring recover --help", s.folder.Path(logDir))
	}
	if !founder {
		return nil
	}
	return s.log.Load().Begin(s.node, s.node, 0, "")
}

// replayAtStart brings stores that have just been opened up to the log, as far as that can be done.
func (s *replica) replayAtStart(ctx context.Context) error {
	if err := s.beginFirstGroup(); err != nil {
		return err
	}
	err := s.replay(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		s.logger.Warn("the log cannot be replayed in full", "cause", err) // the supervisor tries again
	}
	s.loadCatalog()
	return nil
}

// replay applies the entries that are known to be committed. It needs no raft, and
// so no quorum, and mends whatever a crash has lost or torn.
func (s *replica) replay(ctx context.Context) error {
	tail, err := s.readTail()
	if err != nil || !s.state().Whole {
		return err
	}
	end := max(tail.Committed, s.totals().Index, s.talliesIndex())
	if len(tail.Damaged) > 0 && tail.Damaged[0] <= end {
		end, err = tail.Damaged[0]-1, fmt.Errorf("log entry %d: %w", tail.Damaged[0], journal.ErrDamaged)
	}
	if !s.readOnly {
		err = errors.Join(s.applyUpTo(ctx, end), err)
	}
	if ctx.Err() != nil {
		return err
	}
	return errors.Join(err, s.holdBacklog(end))
}

func (s *replica) readTail() (journal.Tail, error) {
	tail, err := s.log.Load().ReadTail(s.node)
	if err != nil {
		return tail, fmt.Errorf("read the log: %w", err)
	}
	s.atRest.Store(&tail)
	s.machine.aheadUntil.Store(max(tail.Last, s.state().Ahead))
	return tail, nil
}

func (s *replica) applyUpTo(ctx context.Context, end uint64) error {
	err := s.log.Load().Entries(s.applied.Load(), func(index uint64, commands []byte) error {
		if index > end {
			return errReplayed
		}
		return errors.Join(s.machine.Apply(index, commands), ctx.Err())
	})
	if errors.Is(err, errReplayed) {
		return nil
	}
	return err
}

// rewind returns, for each key that the log changes after an index, its record at
// that index. The store may already have any of those changes.
func (s *replica) rewind(index uint64) (map[string]link.Record, error) {
	records := map[string]link.Record{}
	return records, s.log.Load().Entries(index, func(_ uint64, entry []byte) error {
		work, err := decodeCommands(entry)
		for _, change := range work.changes {
			if _, seen := records[change.Before.Key]; !seen {
				records[change.Before.Key] = change.Before
			}
		}
		return err
	})
}

// rebuildMeta derives the indexes and counts anew from the records. raft must be stopped.
func (s *replica) rebuildMeta(ctx context.Context) error {
	s.metaLost.Store(true)
	if err := s.coverFiles(ctx); err != nil {
		return err
	}
	// Opening the stores goes back to the last checkpoint, which must not be taken for a whole meta's.
	if err := s.checkpoint(); err != nil {
		return err
	}
	if err := s.reopenStores(metaDir); err != nil {
		return err
	}
	if s.meta == nil {
		return errors.New("the indexes cannot be made anew")
	}
	s.metaLost.Store(true)
	rewound, err := s.rewind(s.applied.Load())
	if err != nil {
		return err
	}
	err = s.meta.Rebuild(s.applied.Load(), func(add func(link.Record) error) error {
		for _, record := range rewound {
			if record.Revision > 0 {
				if err := add(record); err != nil {
					return err
				}
			}
		}
		return s.walk(ctx, cluster.AllPrefixes, func(key string, data []byte) error {
			if _, isRewound := rewound[key]; isRewound {
				return nil
			}
			record, err := link.Decode(key, data)
			if err != nil {
				s.logger.Error("a record cannot be read, and is left out of lists", "key", key)
				if data == nil {
					s.damage.leftOut.Store(true)
				}
				return nil
			}
			return add(record)
		})
	})
	if err != nil {
		return fmt.Errorf("rebuild the indexes: %w", err)
	}
	s.metaLost.Store(false)
	return s.removeAside(metaDir)
}

// checkpoint makes the stores durable while raft is stopped, and notes how far they are.
func (s *replica) checkpoint() error {
	if err := s.machine.Checkpoint(); err != nil {
		return err
	}
	return s.log.Load().Update(func(state *journal.State) { state.Index = s.applied.Load() })
}

// walk visits every record of some prefixes. One that cannot be read has no data.
func (s *replica) walk(ctx context.Context, prefixes string, visit func(key string, data []byte) error) error {
	for _, prefix := range []byte(prefixes) {
		err := s.store.Walk(prefix, func(key string, data []byte, err error) error {
			data, _ = s.judge(key, data, err)
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(key, data)
		})
		if errors.Is(err, fsstore.ErrDamaged) {
			s.damage.notePack()
			return fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
