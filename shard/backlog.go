package shard

import (
	"errors"
	"sync/atomic"
)

// backlog holds the committed records that a start could not replay for want of disk, so that
// they redirect all the same. It is bounded as the log is, by what gathers between checkpoints.
type backlog struct {
	records atomic.Pointer[map[string][]byte]
}

// get returns nil unless the store lacks the key's latest record.
func (b *backlog) get(key string) []byte {
	if records := b.records.Load(); records != nil {
		return (*records)[key]
	}
	return nil
}

// holdBacklog keeps in memory what the entries up to end would add to the store, and forgets the rest.
func (s *replica) holdBacklog(end uint64) error {
	records := map[string][]byte{}
	defer s.backlog.records.Store(&records)
	err := s.log.Load().Entries(s.applied.Load(), func(index uint64, entry []byte) error {
		if index > end {
			return errReplayed
		}
		work, err := decodeCommands(entry)
		for i, change := range work.changes {
			if delete(records, change.After.Key); !s.holdsAsNew(change.After) {
				records[change.After.Key] = work.stored[i]
			}
		}
		return err
	})
	if errors.Is(err, errReplayed) {
		return nil
	}
	return err
}
