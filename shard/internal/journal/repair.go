package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/raft"
)

// spare is one replica's answer to another whose entry is damaged.
type spare struct {
	// Leads is the term in which it leads, or 0, and Applied is how far its entries are sure to stand.
	Leads, Applied uint64
	// Entry is nil if its log ends before that, or begins after it, at Floor.
	Entry    *raft.Log
	PrevTerm uint64
	Floor    snapshot
}

func (j *Journal) spareOf(index uint64) (answer *spare, err error) {
	answer = &spare{Applied: j.config.Machine.Applied(), Floor: j.log.State().floor()}
	if answer.Leads, _ = j.Lead(); index <= answer.Floor.Index || index > j.raft.LastIndex() {
		return answer, nil
	}
	var previous raft.Log
	answer.Entry = new(raft.Log)
	err = errors.Join(j.store.GetLog(index, answer.Entry), j.store.GetLog(index-1, &previous))
	answer.PrevTerm = previous.Term
	return answer, err
}

// Mend rids the log of its damaged entries. Just cutting it short would not do:
// this replica's vote may be what keeps an acknowledged write from being lost.
func (l *Log) Mend(ctx context.Context, network Network, peers []string) error {
	var damaged []uint64
	err := l.each(0, func(index uint64, stored *raft.Log) error {
		if _, err := parseEntry(stored); stored.Type == raft.LogCommand && err != nil {
			damaged = append(damaged, index)
		}
		return nil
	})
	for i := 0; i < len(damaged) && err == nil; i++ {
		err = l.mendEntry(ctx, network, peers, damaged[i])
	}
	return err
}

func (l *Log) mendEntry(ctx context.Context, network Network, peers []string, index uint64) error {
	state := l.State()
	if last, err := l.store.LastIndex(); err != nil || index > last {
		return err // it has gone with an earlier one
	}
	if index <= state.newest().Index { // it was kept only for others, who can pull instead
		return l.Update(func(s *State) {
			s.Snapshots = slices.DeleteFunc(slices.Clone(s.Snapshots), func(held snapshot) bool { return held.Index < index })
		})
	}
	previous := raft.Log{Term: state.floor().Term}
	if index-1 > state.floor().Index {
		if err := l.store.GetLog(index-1, &previous); err != nil {
			return err
		}
	}
	term, _ := l.store.GetUint64([]byte(termKey)) // a log with entries has one
	for _, peer := range peers {
		limited, cancel := context.WithTimeout(ctx, appendTimeout)
		answer, err := network.exchange(limited, peer, message{Group: state.Group, Spare: index})
		cancel()
		switch theirs := answer.Spare; {
		case err != nil || theirs == nil:
		case theirs.Floor.Index >= index:
			return l.Update(func(s *State) {
				s.Snapshots, s.Whole = []snapshot{theirs.Floor}, s.Whole && s.Index >= theirs.Floor.Applied
			})
		case theirs.Applied < index && theirs.Leads < max(1, term): // its entry may not stand
		case theirs.Entry != nil && theirs.PrevTerm == previous.Term:
			return l.store.StoreLog(theirs.Entry)
		default: // from here on ours differ from entries that stand, so they were never committed
			return l.store.DeleteRange(index, math.MaxUint64)
		}
	}
	return fmt.Errorf("log entry %d: %w, and no other replica has it", index, ErrDamaged)
}
