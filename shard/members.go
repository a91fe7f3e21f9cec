package shard

import (
	"context"
	"slices"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

const (
	// reconcileInterval is the pause between two changes to the group's members.
	reconcileInterval = 100 * time.Millisecond

	// transferTimeout bounds the wait for writes under way, and then for another replica to become the leader.
	transferTimeout = 3 * time.Second
)

// leadership is what a replica does for its raft group while it leads.
type leadership struct {
	replica *replica
}

// run starts all the duties of a leader, and returns when the replica leads no more.
func (l leadership) run(ctx context.Context, j *journal.Journal) {
	s := l.replica
	if len(j.Members().Voters) > 1 {
		s.logger.Info("replica: this node leads")
	}
	if !s.awaitBegun(ctx) || !(claimant{s}).claimUntilDecided(ctx) {
		return
	}
	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(func() { l.keepReconcilingMembers(ctx, j) })
	duties.Go(func() { l.yieldWhenFull(ctx, j) })
	s.jobs.Run(ctx)
}

// keepReconcilingMembers brings the group's members into line with the catalog, one at a time.
func (l leadership) keepReconcilingMembers(ctx context.Context, j *journal.Journal) {
	s := l.replica
	for ctx.Err() == nil {
		catalog, changed := s.catalog.Watch()
		var again <-chan time.Time
		if catalog != nil && s.InCatalogGroup() && !catalog.Prefix(s.prefix).Matches(j.Members().Voters, j.Members().NonVoters) {
			if err := l.reconcileMembers(ctx, j, catalog); err != nil && ctx.Err() == nil {
				s.logger.Warn("replica: the group cannot be changed yet", "cause", err)
			}
			again = time.After(reconcileInterval)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
}

// reconcileMembers makes at most one change that brings the raft group's members closer to those in the catalog. It
// adds before it removes, so that the group is never smaller than it need be.
func (l leadership) reconcileMembers(ctx context.Context, j *journal.Journal, catalog *cluster.Catalog) error {
	s := l.replica
	wanted := catalog.Prefix(s.prefix)
	members := j.Members()
	everyone := slices.Compact(slices.Sorted(slices.Values(slices.Concat(wanted.Replicas(), members.All()))))
	// ready holds the nodes that answer and have a complete copy of this group's data.
	ready := map[string]wire.Report{}
	for _, report := range s.nodes.Reports(ctx, everyone) {
		if report.Catalog.After(catalog.Version) {
			// This replica's catalog is old, and following it would undo a change.
			return nil
		}
		if report.Err == nil && report.Whole && report.Group == wanted.Group {
			ready[report.Node] = report
		}
	}
	for _, node := range wanted.Replicas() {
		report, isReady := ready[node]
		switch {
		case isReady && !slices.Contains(members.All(), node):
			s.logger.Info("replica: a node has its copy, and now gets the log", "node", node)
			return j.AddNonVoter(node)
		case report.Role == wire.Current && slices.Contains(members.NonVoters, node) && slices.Contains(wanted.Nodes, node):
			s.logger.Info("replica: a node has caught up, and now votes", "node", node)
			return j.AddVoter(node)
		}
	}
	if !slices.Contains(wanted.Nodes, s.node) {
		// The next leader removes this replica.
		s.TransferLeadership()
		return nil
	}
	for _, node := range members.All() {
		switch {
		case slices.Contains(wanted.Nodes, node), !hasQuorumWithout(node, members.Voters, ready):
		case !wanted.Has(node):
			s.logger.Info("replica: a node leaves the group", "node", node)
			return j.Remove(node)
		case slices.Contains(members.Voters, node):
			return j.AddNonVoter(node)
		}
	}
	return nil
}

// hasQuorumWithout reports whether most of the voters other than the given node are ready.
func hasQuorumWithout(node string, voters []string, ready map[string]wire.Report) bool {
	staying, live := 0, 0
	for _, voter := range voters {
		if voter == node {
			continue
		}
		staying++
		if _, isReady := ready[voter]; isReady {
			live++
		}
	}
	return live > staying/2
}

// TransferLeadership has another replica become the leader, if this one is, so that stopping this one fails no write.
func (s *replica) TransferLeadership() {
	j, _, err := s.lead()
	if err != nil || s.alone() {
		return
	}
	ctx, cancel := context.WithTimeout(s.running, transferTimeout)
	defer cancel()
	successors := leadership{s}.successors(ctx, j)
	if len(successors) == 0 {
		return
	}
	// Writes under way get their answers first. Later ones are refused, and so are safe to send to the next leader.
	if s.writeBarrier.Acquire(ctx, wholeBarrier) == nil {
		defer s.writeBarrier.Release(wholeBarrier)
	}
	for try := 0; ctx.Err() == nil; try++ {
		successor := successors[try%len(successors)].Node
		if _, _, err := s.lead(); err != nil {
			return
		}
		if j.TransferLeadership(successor) == nil {
			s.logger.Info("replica: handed the lead over", "to", successor)
			return
		}
		pace.Wait(ctx, reconcileInterval)
	}
}

// successors returns the replicas that could lead, best first. Those that would refuse new links come last.
func (l leadership) successors(ctx context.Context, j *journal.Journal) []wire.Report {
	var withRoom, full []wire.Report
	for _, source := range l.replica.peers().sources(ctx) {
		votes := slices.Contains(j.Members().Voters, source.Node) && slices.Contains(l.replica.entry().Nodes, source.Node)
		switch {
		case source.Trouble != "" || !votes:
		case source.BelowReserve:
			full = append(full, source)
		default:
			withRoom = append(withRoom, source)
		}
	}
	return append(withRoom, full...)
}
