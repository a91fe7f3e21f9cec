package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/leader"
)

// A replica that was restored or recovered is the only member of a new raft group. It takes no write until the catalog
// names that group for its prefix. So it "claims" the prefix: it makes sure that no rival runs, and changes the
// catalog.

// rivalWait limits how long a restored or recovered replica waits to learn whether other nodes still run its prefix. It
// outlasts an election, so that a group which is only between two leaders is not taken for lost.
const rivalWait = 3 * time.Second

// claimPoll is how often AwaitClaim checks whether the replica has won or lost its claim to take over its prefix.
const claimPoll = 10 * time.Millisecond

// These timeouts limit how long a restored or recovered root waits for another node's copy of the accounts. The first
// is for a node that gossip reports as alive, and the second for any other node.
const (
	aliveNodeTimeout = 30 * time.Second
	goneNodeTimeout  = time.Second
)

var errRival = errors.New("the prefix is still running")

// claimant is a replica that may have to claim its prefix: after a restore or a recovery, it must get the catalog to
// name its new raft group.
type claimant struct {
	*replica
}

// AwaitClaim waits until a restored or recovered replica has won or lost its claim to take over its prefix, or the
// context ends. For any other replica it returns at once.
func (s *replica) AwaitClaim(ctx context.Context) {
	for s.state.Saved().Claim != "" && ctx.Err() == nil {
		pace.Wait(ctx, claimPoll)
	}
}

// claimUntilDecided repeats the attempt to take over the prefix (the claim) until it is won or lost, and reports
// whether the replica may go on to lead.
func (s claimant) claimUntilDecided(ctx context.Context) bool {
	for lastFailure := ""; s.state.Saved().Claim != ""; {
		err := s.claim(ctx)
		if err == nil || errors.Is(err, errRival) {
			// A claim that has lost is given up for good, or it would win at the prefix's next outage.
			if saveErr := s.state.Log().Update(func(saved *journal.State) { saved.Claim = "" }); saveErr != nil {
				err = saveErr
			}
		}
		s.changes.beat()
		s.supervisor.wake.Ring()
		if _, forGood := errors.AsType[permanent](err); forGood || errors.Is(err, errRival) {
			if s.config.Fail != nil {
				s.config.Fail(err)
			}
			return false
		}
		if err != nil && err.Error() != lastFailure && ctx.Err() == nil {
			lastFailure = err.Error()
			s.logger.Warn("this node cannot take its prefix's place yet", "cause", err)
		}
		if err != nil && !pace.Wait(ctx, retryInterval) {
			return false
		}
	}
	return true
}

// claim makes one attempt to have the catalog name this replica's raft group for the prefix. It fails with errRival if
// another node has a better right to the prefix.
func (s claimant) claim(ctx context.Context) error {
	if s.nodes.Peers != nil {
		if err := s.nodes.Peers.GatherCatalog(ctx); err != nil && s.prefix == cluster.Root {
			return permanent{fmt.Errorf("%w; pass the cluster's own secret with --secret-file", err)}
		}
	}
	catalog := s.catalog.Current()
	group := s.state.Saved().Group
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
			return leader.ErrCatalogMovedOn
		}
		entry.Group = group
		entry.Nodes = []string{s.node}
		entry.ReadOnly = nil
		catalog.Prefixes[string(s.prefix)] = entry
		return nil
	}
	var err error
	if s.prefix == cluster.Root {
		err = s.claimRoot(ctx, replace)
	} else {
		err = s.jobs.ChangeCatalog(ctx, replace)
	}
	if err == nil {
		s.logger.Info("this node has taken its prefix's place", "prefix", string(s.prefix), "replaces", old.Replicas())
	}
	return err
}

// claimRoot stores the change to the catalog that makes this replica the root, and then takes the accounts of any
// node that has newer ones. It holds off changes to the accounts meanwhile. The first such change would outrank every
// node's copy, and so would lose the users who were added since the backup, and bring back revoked tokens.
func (s claimant) claimRoot(ctx context.Context, replace func(*cluster.Catalog) error) error {
	if err := s.rootRows.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.rootRows.Release(1)
	if err := s.jobs.OutrankCatalog(ctx, replace); err != nil || s.catalog.Current().ClusterFormat() < format.Tables {
		return err
	}
	for _, member := range s.nodes.Members() {
		keepsMirror := member.Router || member.Prefix != string(cluster.Root)
		if !keepsMirror || member.ID == s.node {
			continue
		}
		if err := s.catchUpWithNode(ctx, member); err != nil {
			s.logger.Warn("a node cannot be asked for its copy of the accounts", "node", member.ID, "cause", err)
		}
	}
	return nil
}

func (s claimant) catchUpWithNode(ctx context.Context, node cluster.Member) error {
	timeout := goneNodeTimeout
	if node.Alive() {
		timeout = aliveNodeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ctx, view, err := s.state.LongView(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	return s.jobs.CatchUpMirror(ctx, view, node.ID)
}

// findRival returns errRival if a node has links that this one may lack, or would take writes beside this one.
func (s claimant) findRival(ctx context.Context, catalog *cluster.Catalog) error {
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
			case s.state.Saved().Claim == journal.Restored:
				return fmt.Errorf("%w on node %s, which has newer links than a backup; "+
					"run shortring recover there, or stop it and restore again", errRival, report.Node)
			default:
				undecided++
			}
		}
		if undecided == 0 || time.Now().After(giveUp) || !pace.Wait(ctx, reconcileInterval) {
			return ctx.Err()
		}
	}
}

// nodesOfPrefix returns the other nodes that were started for our prefix, whether or not the catalog names them.
func (s claimant) nodesOfPrefix() []string {
	nodes := s.peers().ids
	for _, member := range s.nodes.Members() {
		if member.Prefix == string(s.prefix) && member.ID != s.node && !slices.Contains(nodes, member.ID) {
			nodes = append(nodes, member.ID)
		}
	}
	return nodes
}

// betterClaim reports whether the first claim beats the second. A recovered replica beats a restored backup,
// and of two of one kind, the one that has more of the log wins.
func betterClaim(a, b wire.Report) bool {
	if a.Claim != b.Claim {
		return a.Claim == string(journal.Recovered)
	}
	return a.Applied > b.Applied || a.Applied == b.Applied && a.Node < b.Node
}
