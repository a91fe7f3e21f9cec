package state

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/cluster"
	"shortring/internal/link"
)

var errNoNewIndexes = errors.New("the indexes cannot be made anew")

// rebuildIndexes derives the indexes and counts anew from the records. raft must be stopped.
func (s *State) rebuildIndexes(ctx context.Context) error {
	s.indexesLost.Store(true)
	if err := s.coverFiles(ctx, ctx.Err); err != nil {
		return err
	}
	// Opening the stores goes back to the last checkpoint, so take one first.
	if err := s.checkpointWhileStopped(); err != nil {
		return err
	}
	if err := s.reopenStores(metaDir); err != nil {
		return err
	}
	if s.indexes == nil {
		return errNoNewIndexes
	}
	s.indexesLost.Store(true)
	pending, err := s.pendingRecords()
	if err != nil {
		return err
	}
	err = s.indexes.Rebuild(s.applied.Load(), func(add func(link.Record) error) error {
		return s.eachRecordAsApplied(ctx, pending, add)
	})
	if err != nil {
		return fmt.Errorf("rebuild the indexes: %w", err)
	}
	s.indexesLost.Store(false)
	return s.removeAside(metaDir)
}

// eachRecordAsApplied visits every intact record as it was at the applied entry, given the result of pendingRecords.
func (s *State) eachRecordAsApplied(ctx context.Context, pending map[string]link.Record, visit func(link.Record) error) error {
	for _, record := range pending {
		if record.Revision == 0 {
			continue
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	return s.walk(ctx, cluster.AllPrefixes, func(key string, data []byte) error {
		if _, isPending := pending[key]; isPending {
			return nil
		}
		record, err := link.Decode(key, data)
		if err == nil {
			return visit(record)
		}
		s.logger.Error("a record cannot be read, and is left out of lists", "key", key)
		if data == nil {
			s.damage.leftOutOfIndexes.Store(true)
		}
		return nil
	})
}
