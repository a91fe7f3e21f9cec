package state

import "sync/atomic"

// backlog holds the committed records that a start could not replay because the disk was full, so that they redirect
// all the same. Like the log, it is bounded by what gathers between two checkpoints.
type backlog struct {
	records atomic.Pointer[map[string][]byte]
}

// get returns the key's latest record if the store lacks it, and otherwise nil.
func (b *backlog) get(key string) []byte {
	if records := b.records.Load(); records != nil {
		return (*records)[key]
	}
	return nil
}

// fill replaces the backlog by what the entries up to end would add to the store.
func (b *backlog) fill(s *State, end uint64) error {
	records := map[string][]byte{}
	defer b.records.Store(&records)
	err := s.Log().Entries(s.applied.Load(), func(index uint64, commands []byte) error {
		if index > end {
			return errReachedEnd
		}
		decoded, err := decodeEntry(commands)
		for i, change := range decoded.changes {
			key := change.After.Key
			delete(records, key)
			stored, readErr := s.records.Get(key)
			if !isAsNew(change.After, stored, readErr) {
				records[key] = decoded.stored[i]
			}
		}
		return err
	})
	return ignore(errReachedEnd, err)
}
