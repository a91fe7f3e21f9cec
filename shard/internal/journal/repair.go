package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/hashicorp/raft"
)

// repairReply answers a replica that has asked for a copy of a log entry, because its own is damaged. The field names
// are sent between nodes, and must not change.
type repairReply struct {
	// Leads is the term in which the answering replica is the leader, or 0 if it is not the leader. Applied is the last
	// index that it has applied, up to which its entries are certainly committed.
	Leads, Applied uint64
	// Entry is the entry that was asked for. It is nil if the answering replica's log does not include that index.
	Entry *raft.Log
	// PrevTerm is the term of the entry before Entry.
	PrevTerm uint64
	// Floor is the snapshot at which the answering replica's log begins.
	Floor snapshot
}

// answerRepair answers another replica's request for the entry at index.
func (j *Journal) answerRepair(index uint64) (answer *repairReply, err error) {
	answer = &repairReply{Applied: j.config.Machine.Applied(), Floor: j.log.State().oldest()}
	answer.Leads, _ = j.LeaderTerm()
	if index <= answer.Floor.Index || index > j.raft.LastIndex() {
		return answer, nil
	}
	var previous raft.Log
	answer.Entry = new(raft.Log)
	err = errors.Join(j.store.GetLog(index, answer.Entry), j.store.GetLog(index-1, &previous))
	answer.PrevTerm = previous.Term
	return answer, err
}

// Repair replaces the log's damaged entries with the help of the other replicas. Simply truncating the log at the
// damage would not be safe: this replica might then vote for a leader that lacks an acknowledged write.
func (l *Log) Repair(ctx context.Context, network Network, peers []string) error {
	var damaged []uint64
	err := l.each(0, func(index uint64, stored *raft.Log) error {
		if _, err := parseEntry(stored); stored.Type == raft.LogCommand && err != nil {
			damaged = append(damaged, index)
		}
		return nil
	})
	for i := 0; i < len(damaged) && err == nil; i++ {
		err = l.repairEntry(ctx, network, peers, damaged[i])
	}
	return err
}

// repairEntry replaces one damaged entry with a peer's copy, or drops the entry where that is known to be safe.
func (l *Log) repairEntry(ctx context.Context, network Network, peers []string, index uint64) error {
	state := l.State()
	if last, err := l.store.LastIndex(); err != nil || index > last {
		return err // The repair of an earlier entry has truncated the log before this one.
	}
	if index <= state.newest().Index {
		// The stores already hold this entry. It was kept only for other replicas, which can pull instead.
		return l.Update(func(s *State) {
			s.Snapshots = slices.DeleteFunc(slices.Clone(s.Snapshots), func(held snapshot) bool { return held.Index < index })
		})
	}
	previous := raft.Log{Term: state.oldest().Term}
	if index-1 > state.oldest().Index {
		if err := l.store.GetLog(index-1, &previous); err != nil {
			return err
		}
	}
	term, _ := l.store.GetUint64([]byte(termKey)) // A log that has entries also has a term.
	for _, peer := range peers {
		limited, cancel := context.WithTimeout(ctx, appendTimeout)
		answer, err := network.exchange(limited, peer, message{Group: state.Group, Spare: index})
		cancel()
		theirs := answer.Spare
		switch {
		case err != nil || theirs == nil:
			// This peer did not answer, so ask the next.
		case theirs.Floor.Index >= index:
			// The peer has already deleted the entry. Begin the log at the peer's snapshot, and pull the stores if they
			// have not reached it.
			return l.Update(func(s *State) {
				s.Snapshots = []snapshot{theirs.Floor}
				s.Whole = s.Whole && s.Index >= theirs.Floor.Applied
			})
		case theirs.Applied < index && theirs.Leads < max(1, term):
			// The peer has not applied the entry and is not a current leader, so its copy may yet be replaced.
		case theirs.Entry != nil && theirs.PrevTerm == previous.Term:
			return l.store.StoreLog(theirs.Entry)
		default:
			// The peer's log can be trusted and differs from ours here, so our entries from index on were never
			// committed.
			return l.store.DeleteRange(index, math.MaxUint64)
		}
	}
	return fmt.Errorf("log entry %d: %w, and no other replica has it", index, ErrDamaged)
}
