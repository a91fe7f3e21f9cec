package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

// A replica that was restored or recovered is a new group of one. It takes no write
// until the catalog names that group, and it is for the replica itself to see to that.

// rivalWait outlasts an election, so that a group which is only between two leaders is not taken for lost.
const rivalWait = 3 * time.Second

const claimPoll = 10 * time.Millisecond

var errRival = errors.New("the prefix is still running")

// AwaitClaim returns once the replica has no claim to press, or the context ends.
func (s *replica) AwaitClaim(ctx context.Context) {
	for s.state().Claim != "" && ctx.Err() == nil {
		pause(ctx, claimPoll)
	}
}

// pressClaim reports whether the replica's group is rightful, once that is settled.
func (s *replica) pressClaim(ctx context.Context) bool {
	for lastFailure := ""; s.state().Claim != ""; {
		err := s.claim(ctx)
		if err == nil || errors.Is(err, errRival) {
			// A claim that has lost is given up for good, or it would win at the prefix's next outage.
			if saveErr := s.log.Load().Update(func(state *journal.State) { state.Claim = "" }); saveErr != nil {
				err = saveErr
			}
		}
		s.changes.beat()
		s.reconsider.Ring()
		if _, forGood := errors.AsType[stopped](err); forGood || errors.Is(err, errRival) {
			if s.config.Fail != nil {
				s.config.Fail(err)
			}
			return false
		}
		if err != nil && err.Error() != lastFailure && ctx.Err() == nil {
			lastFailure = err.Error()
			s.logger.Warn("this node cannot take its prefix's place yet", "cause", err)
		}
		if err != nil && !pause(ctx, retryInterval) {
			return false
		}
	}
	return true
}

func (s *replica) claim(ctx context.Context) error {
	if s.nodes.Peers != nil {
		if err := s.nodes.Peers.GatherCatalog(ctx); err != nil && s.prefix == cluster.Root {
			return stopped{fmt.Errorf("%w; pass the cluster's own secret with --secret-file", err)}
		}
	}
	catalog, group := s.catalog.Current(), s.state().Group
	if catalog == nil {
		return errors.New("it has no catalog")
	}
	old := catalog.Prefix(s.prefix)
	switch {
	case old.Group == group:
		return nil
	case old.State == "" || old.State == cluster.Joining:
		return fmt.Errorf("the catalog has no such prefix; run: shortring prefix add %c %s", s.prefix, s.node)
	}
	if err := s.findRival(ctx, catalog); err != nil {
		return err
	}
	s.logger.Debug("claim: no rival answers")
	replace := func(catalog *cluster.Catalog) error {
		entry := catalog.Prefix(s.prefix)
		if entry.Group != old.Group {
			return errCatalogMovedOn
		}
		entry.Group, entry.Nodes, entry.ReadOnly = group, []string{s.node}, nil
		catalog.Prefixes[string(s.prefix)] = entry
		return nil
	}
	var err error
	if s.prefix == cluster.Root {
		err = s.outrankCatalog(ctx, replace)
	} else {
		err = s.changeCatalog(ctx, replace)
	}
	if err == nil {
		s.logger.Info("this node has taken its prefix's place", "prefix", string(s.prefix), "replaces", old.Replicas())
	}
	return err
}

// findRival looks for a node that has links which this one may lack, or that would take writes beside it.
func (s *replica) findRival(ctx context.Context, catalog *cluster.Catalog) error {
	const startEmpty = "so this folder is not needed; start the node on an empty one, and add it as a replica"
	own := s.nodes.Status(ctx, s.node)
	for giveUp := time.Now().Add(rivalWait); ; {
		undecided := 0
		for _, report := range s.nodes.Reports(ctx, s.nodesOfPrefix()) {
			switch {
			case report.Err != nil:
			case report.Role == wire.Leader && (report.Group == catalog.Prefix(s.prefix).Group || report.Catalog.After(catalog.Version)):
				return fmt.Errorf("%w, led by node %s, %s", errRival, report.Node, startEmpty)
			case report.Claim != "" && betterClaim(report, own):
				return fmt.Errorf("%w: node %s has been %s too, %s", errRival, report.Node, report.Claim, startEmpty)
			case report.Claim != "":
				undecided++
			case report.Group != catalog.Prefix(s.prefix).Group || report.Role == wire.Idle:
			case s.state().Claim == journal.Restored:
				return fmt.Errorf("%w on node %s, which has newer links than a backup; run shortring recover there, or stop it and restore again", errRival, report.Node)
			default:
				undecided++
			}
		}
		if undecided == 0 || time.Now().After(giveUp) || !pause(ctx, steerInterval) {
			return ctx.Err()
		}
	}
}

// nodesOfPrefix returns the other nodes that were started for our prefix, whether or not the catalog names them.
func (s *replica) nodesOfPrefix() []string {
	nodes := s.others()
	for _, member := range s.nodes.Members() {
		if member.Prefix == string(s.prefix) && member.ID != s.node && !slices.Contains(nodes, member.ID) {
			nodes = append(nodes, member.ID)
		}
	}
	return nodes
}

// betterClaim puts a survivor before a backup, and then the one that has more of the log.
func betterClaim(a, b wire.Report) bool {
	if a.Claim != b.Claim {
		return a.Claim == string(journal.Recovered)
	}
	return a.Applied > b.Applied || a.Applied == b.Applied && a.Node < b.Node
}
