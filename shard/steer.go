package shard

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

const (
	steerInterval = 100 * time.Millisecond

	// transferTimeout bounds the wait for writes under way, and then for another replica to take the lead.
	transferTimeout = 3 * time.Second
)

// leadGroup runs a leader's duties, until it leads no more.
func (s *replica) leadGroup(ctx context.Context, j *journal.Journal) {
	if len(j.Members().Voters) > 1 {
		s.logger.Info("replica: this node leads")
	}
	if !s.awaitBegun(ctx) || !s.pressClaim(ctx) {
		return
	}
	var duties sync.WaitGroup
	defer duties.Wait()
	duties.Go(func() { s.steer(ctx, j) })
	duties.Go(func() { s.yieldWhenFull(ctx, j) })
	duties.Go(func() { s.keepAgeing(ctx) })
	duties.Go(func() { s.keepSweeping(ctx) })
	if s.prefix != cluster.Root {
		s.followCatalog(ctx, func(catalog *cluster.Catalog) error { return s.takeOver(ctx, catalog) })
		return
	}
	duties.Go(func() { s.succeedFullPrefixes(ctx) })
	s.followCatalog(ctx, func(catalog *cluster.Catalog) error {
		return errors.Join(s.catchUpCatalog(ctx, catalog), s.dropHandedOver(ctx, catalog))
	})
}

// steer brings the group's members into line with the catalog, one at a time.
func (s *replica) steer(ctx context.Context, j *journal.Journal) {
	for ctx.Err() == nil {
		catalog, changed := s.catalog.Watch()
		var again <-chan time.Time
		if catalog != nil && s.rightful() && !catalog.Prefix(s.prefix).Matches(j.Members().Voters, j.Members().Others) {
			if err := s.steerOnce(ctx, j, catalog); err != nil && ctx.Err() == nil {
				s.logger.Warn("replica: the group cannot be changed yet", "cause", err)
			}
			again = time.After(steerInterval)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
}

func (s *replica) steerOnce(ctx context.Context, j *journal.Journal, catalog *cluster.Catalog) error {
	wanted, members := catalog.Prefix(s.prefix), j.Members()
	everyone := slices.Compact(slices.Sorted(slices.Values(slices.Concat(wanted.Replicas(), members.All()))))
	reports := map[string]wire.Report{}
	for _, report := range s.nodes.Reports(ctx, everyone) {
		if report.Catalog.After(catalog.Version) {
			return nil // ours is old, and following it would undo a change
		}
		if report.Err == nil && report.Whole && report.Group == wanted.Group {
			reports[report.Node] = report
		}
	}
	for _, node := range wanted.Replicas() {
		report, ready := reports[node]
		switch {
		case ready && !slices.Contains(members.All(), node):
			s.logger.Info("replica: a node has its copy, and now gets the log", "node", node)
			return j.AddOther(node)
		case report.Role == wire.Current && slices.Contains(members.Others, node) && slices.Contains(wanted.Nodes, node):
			s.logger.Info("replica: a node has caught up, and now votes", "node", node)
			return j.AddVoter(node)
		}
	}
	if !slices.Contains(wanted.Nodes, s.node) {
		s.TransferLeadership() // the next leader removes this one
		return nil
	}
	for _, node := range members.All() {
		staying := slices.DeleteFunc(slices.Clone(members.Voters), func(voter string) bool { return voter == node })
		live := slices.DeleteFunc(slices.Clone(staying), func(voter string) bool { _, ready := reports[voter]; return !ready })
		switch {
		case slices.Contains(wanted.Nodes, node), len(live) <= len(staying)/2:
		case !wanted.Has(node):
			s.logger.Info("replica: a node leaves the group", "node", node)
			return j.Remove(node)
		case slices.Contains(members.Voters, node):
			return j.AddOther(node)
		}
	}
	return nil
}

// TransferLeadership has another replica take the lead, if this one has it, so that stopping it fails no write.
func (s *replica) TransferLeadership() {
	j, _, err := s.lead()
	if err != nil || s.alone() {
		return
	}
	ctx, cancel := context.WithTimeout(s.running, transferTimeout)
	defer cancel()
	successors := s.successors(ctx, j)
	if len(successors) == 0 {
		return
	}
	// Writes under way get their answers first. Later ones are refused, and so are safe to send elsewhere.
	if s.gate.Acquire(ctx, wholeGate) == nil {
		defer s.gate.Release(wholeGate)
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
		pause(ctx, steerInterval)
	}
}

// successors returns the replicas that could lead, best first. Those that would refuse new links come last.
func (s *replica) successors(ctx context.Context, j *journal.Journal) []wire.Report {
	var roomy, full []wire.Report
	for _, source := range s.sources(ctx) {
		switch {
		case source.Trouble != "" || !slices.Contains(j.Members().Voters, source.Node) || !slices.Contains(s.entry().Nodes, source.Node):
		case source.BelowReserve:
			full = append(full, source)
		default:
			roomy = append(roomy, source)
		}
	}
	return append(roomy, full...)
}
