package shard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

// currentWithin is how far behind its leader a replica may be and still be followed.
// With the wait for the next beat, it keeps an edit's delay under a second.
const currentWithin = 700 * time.Millisecond

// entry returns what the catalog says of our own prefix.
func (s *replica) entry() cluster.Prefix {
	return s.entryIn(s.catalog.Current())
}

// entryIn returns what the given catalog, which may be nil, says of our own prefix.
func (s *replica) entryIn(catalog *cluster.Catalog) cluster.Prefix {
	if catalog == nil {
		return cluster.Prefix{}
	}
	return catalog.Prefix(s.prefix)
}

// holds reports whether the catalog puts a prefix's keys on this very node. A
// node with a new, empty disk has a new id, and so holds nothing.
func (s *replica) holds(catalog *cluster.Catalog, prefix byte) bool {
	if catalog == nil {
		return s.folder.Identity.Founder // it is about to write the first one
	}
	owner := catalog.Owner(prefix)
	return owner == s.prefix && s.namedIn(catalog.Prefix(owner))
}

// namedIn is false for a replica of a group that has been replaced, but not for one that is about to replace it.
func (s *replica) namedIn(entry cluster.Prefix) bool {
	state := s.state()
	return entry.Has(s.node) && (entry.Group == state.Group || state.Claim != "" || state.Group == "")
}

// heldSince reports whether we held a prefix both before a read and after it. Else
// the read may have come before its keys were copied here, or after they were dropped.
func (s *replica) heldSince(before *cluster.Catalog, prefix byte) bool {
	after := s.catalog.Current()
	return s.holds(before, prefix) && (after == before || s.holds(after, prefix))
}

// rightful reports whether our group is the one that the catalog names.
func (s *replica) rightful() bool {
	catalog := s.catalog.Current()
	return catalog == nil || catalog.Prefix(s.prefix).Group == s.state().Group
}

func (s *replica) members() journal.Members {
	if j := s.journal.Load(); j != nil {
		return j.Members()
	}
	return s.atRest.Load().Members
}

// alone reports whether nothing can be written without this replica.
func (s *replica) alone() bool {
	return s.members().Only(s.node)
}

// lead returns the journal and its term, if this replica leads. The error is a refusal.
func (s *replica) lead() (j *journal.Journal, term uint64, err error) {
	if j = s.journal.Load(); j != nil {
		term, err = j.Lead()
	} else if why := s.whyStopped(); why != nil {
		err = fmt.Errorf("%w: %s", wire.ErrNoLeader, why.Error()) // of one kind only, since only one crosses the network
	} else {
		err = wire.ErrNoLeader
	}
	return j, term, s.orCramped(err)
}

// orCramped names a full disk as the cause if that is why a lone replica does not lead.
// In a larger group the refusal stays as it is, so that the router waits for another leader.
func (s *replica) orCramped(err error) error {
	if errors.Is(err, wire.ErrNoLeader) && s.alone() && (s.volume.cramped.Load() || errors.Is(s.whyStopped(), wire.ErrFull)) {
		return errCramped
	}
	return err
}

// certainty is taken before a read, and says afterwards whether the read had every acknowledged write.
type certainty struct {
	journal *journal.Journal
	term    uint64
	// err is nil if there is a lead to confirm, or no need for one.
	err error
}

func (s *replica) beforeRead() certainty {
	if !s.rightful() {
		return certainty{err: fmt.Errorf("%w: this replica has yet to take its prefix's place", wire.ErrNoLeader)}
	}
	j, term, err := s.lead()
	// Until its files are covered, the replica could take one that is gone for a key that never existed.
	if tail := s.atRest.Load(); j == nil && s.state().Covered && tail.Members.Only(s.node) && s.applied.Load() >= tail.Last {
		return certainty{} // nothing can be written, and all that was is applied
	}
	return certainty{journal: j, term: term, err: err}
}

func (c certainty) confirm(ctx context.Context) error {
	if c.err != nil || c.journal == nil {
		return c.err
	}
	return c.journal.Confirm(ctx, c.term)
}

// currentAt returns a time before which the replica has every acknowledged write, or zero.
func (s *replica) currentAt() time.Time {
	switch j := s.journal.Load(); {
	case !s.state().Whole || !s.rightful():
	case s.alone():
		return time.Now()
	case j != nil:
		return j.CurrentAt()
	}
	return time.Time{}
}

func (s *replica) standing() wire.ReplicaState {
	standing := wire.ReplicaState{Applied: s.applied.Load(), Full: errors.Is(s.whyStopped(), wire.ErrFull)}
	switch _, term, err := s.lead(); {
	case !s.state().Whole || s.damage.unopened.Load() != nil || s.catalog.Current() != nil && !s.namedIn(s.entry()):
		standing.Role = wire.Idle
	case err == nil && s.rightful():
		standing.Role, standing.Term = wire.Leader, term
	case time.Since(s.currentAt()) < currentWithin:
		standing.Role = wire.Current
	default:
		standing.Role = wire.Lagging
	}
	return standing
}
