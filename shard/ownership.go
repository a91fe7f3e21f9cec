package shard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
)

// This file says what the replica is entitled to answer: which prefixes it holds, and whether it leads.

// currentWithin is how far behind its leader a replica may be while routers still read from it.
// With the wait for the next beat of the change stream, it keeps the delay of an edit under a second.
const currentWithin = 700 * time.Millisecond

// entry returns what the catalog says of this replica's prefix.
func (s *replica) entry() cluster.Prefix {
	return s.catalog.Current().Prefix(s.prefix)
}

// holds reports whether the catalog puts a prefix's keys on this very node.
// A node with a new, empty disk has a new id, and so holds nothing.
func (s *replica) holds(catalog *cluster.Catalog, prefix byte) bool {
	if catalog == nil {
		// Only a founder may go on, since it is about to write the first catalog.
		return s.config.Folder.Identity.Founder
	}
	owner := catalog.Owner(prefix)
	return owner == s.prefix && s.namedIn(catalog.Prefix(owner))
}

// namedIn reports whether a prefix's entry in the catalog names this replica. It is false for a replica whose raft
// group has been replaced, but true for one whose group is about to replace the group in the entry.
func (s *replica) namedIn(entry cluster.Prefix) bool {
	saved := s.state.Saved()
	return entry.Has(s.node) && (entry.Group == saved.Group || saved.Claim != "" || saved.Group == "")
}

// heldSince reports whether the replica held a prefix both before a read and after it.
// Otherwise the read may have come before the keys were copied here, or after they were dropped.
func (s *replica) heldSince(before *cluster.Catalog, prefix byte) bool {
	after := s.catalog.Current()
	return s.holds(before, prefix) && (after == before || s.holds(after, prefix))
}

// heldAllSince is heldSince for several prefixes.
func (s *replica) heldAllSince(before *cluster.Catalog, prefixes string) bool {
	for _, prefix := range []byte(prefixes) {
		if !s.heldSince(before, prefix) {
			return false
		}
	}
	return true
}

// InCatalogGroup reports whether the replica's raft group is the one that the catalog names for its prefix.
func (s *replica) InCatalogGroup() bool {
	catalog := s.catalog.Current()
	return catalog == nil || catalog.Prefix(s.prefix).Group == s.state.Saved().Group
}

// Members returns the members of the raft group, as this replica's log has them.
func (s *replica) Members() journal.Members {
	if j := s.journal.Load(); j != nil {
		return j.Members()
	}
	return s.state.Tail().Members
}

// alone reports whether this replica is its group's only voter, so that nothing can be written without it.
func (s *replica) alone() bool {
	return s.Members().IsOnlyVoter(s.node)
}

// lead returns the journal and its term if this replica leads. Its error means that nothing was written.
func (s *replica) lead() (j *journal.Journal, term uint64, err error) {
	j = s.journal.Load()
	trouble := s.supervisor.trouble()
	switch {
	case j != nil:
		term, err = j.LeaderTerm()
	case trouble != nil:
		// The trouble is added only as text, since an error keeps only one kind when it crosses the network.
		err = fmt.Errorf("%w: %s", wire.ErrNoLeader, trouble.Error())
	default:
		err = wire.ErrNoLeader
	}
	return j, term, s.explainIfDiskFull(err)
}

// leadsRoot returns nil if this replica is the root's leader.
func (s *replica) leadsRoot() error {
	if s.prefix != cluster.Root {
		return wire.ErrMoved
	}
	_, _, err := s.lead()
	return err
}

// explainIfDiskFull names a full disk as the cause, if that is why a group's only voter does not lead.
// In a larger group the error stays as it is, so that the router waits for another leader.
func (s *replica) explainIfDiskFull(err error) error {
	if errors.Is(err, wire.ErrNoLeader) && s.alone() && (s.volume.Full() || errors.Is(s.supervisor.trouble(), wire.ErrFull)) {
		return state.ErrDiskFull
	}
	return err
}

// readGuard is taken before a read. Afterwards it confirms that the read saw every acknowledged write.
type readGuard struct {
	journal *journal.Journal
	term    uint64
	// err is nil if there is a leadership to confirm, or no need for one.
	err error
}

func (s *replica) beforeRead() readGuard {
	if !s.InCatalogGroup() {
		return readGuard{err: fmt.Errorf("%w: this replica has yet to take its prefix's place", wire.ErrNoLeader)}
	}
	j, term, err := s.lead()
	// A group's only voter whose raft is stopped has every write once it has applied all of its log. But until its
	// files are noted in the pack (Covered), it could take a record that is gone for a key that never existed.
	tail := s.state.Tail()
	if j == nil && s.state.Saved().Covered && tail.Members.IsOnlyVoter(s.node) && s.state.Applied() >= tail.Last {
		return readGuard{}
	}
	return readGuard{journal: j, term: term, err: err}
}

func (g readGuard) confirm(ctx context.Context) error {
	if g.err != nil || g.journal == nil {
		return g.err
	}
	return g.journal.ConfirmLeadership(ctx, g.term)
}

// ConfirmLeadership fails unless the replica is certain to have every acknowledged write.
func (s *replica) ConfirmLeadership(ctx context.Context) error {
	return s.beforeRead().confirm(ctx)
}

// currentAt returns a time before which the replica has every acknowledged write, or zero if it knows none.
func (s *replica) currentAt() time.Time {
	j := s.journal.Load()
	switch {
	case !s.state.Saved().Whole || !s.InCatalogGroup():
	case s.alone():
		return time.Now()
	case j != nil:
		return j.CurrentAt()
	}
	return time.Time{}
}

// replicaState returns what routers are told of the replica with each beat of its change stream.
func (s *replica) replicaState() wire.ReplicaState {
	told := wire.ReplicaState{Applied: s.state.Applied(), Full: errors.Is(s.supervisor.trouble(), wire.ErrFull)}
	_, term, err := s.lead()
	unnamed := s.catalog.Current() != nil && !s.namedIn(s.entry())
	switch {
	case !s.state.Saved().Whole || s.state.Health().PackUnopened != nil || unnamed:
		told.Role = wire.Idle
	case err == nil && s.InCatalogGroup():
		told.Role = wire.Leader
		told.Term = term
	case time.Since(s.currentAt()) < currentWithin:
		told.Role = wire.Current
	default:
		told.Role = wire.Lagging
	}
	return told
}
