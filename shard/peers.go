package shard

import (
	"context"
	"fmt"
	"slices"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// groupPeers is the other replicas of the prefix, as the catalog has them at one moment.
type groupPeers struct {
	nodes *wire.Directory
	// ids are the node ids of the other replicas, and group is this replica's raft group.
	ids   []string
	group string
}

func (s *replica) peers() groupPeers {
	ids := slices.DeleteFunc(s.entry().Replicas(), func(node string) bool { return node == s.node })
	return groupPeers{nodes: s.nodes, ids: ids, group: s.state.Saved().Group}
}

// sources returns the status reports of the other replicas that answer and have this group's data, best first.
func (p groupPeers) sources(ctx context.Context) []wire.Report {
	reports := slices.DeleteFunc(p.nodes.Reports(ctx, p.ids), func(report wire.Report) bool {
		return report.Err != nil || report.Role == wire.Idle || report.Group != p.group
	})
	slices.SortStableFunc(reports, func(a, b wire.Report) int { return a.Rank(b.ReplicaState) })
	return reports
}

// canReplacePack reports whether another replica is up to date and has an undamaged pack.
func (p groupPeers) canReplacePack(ctx context.Context) bool {
	return slices.ContainsFunc(p.sources(ctx), func(source wire.Report) bool { return source.Role >= wire.Current && !source.PackDamaged })
}

// canReplaceTallies reports whether another replica has all tallies, and all the others are up to date, so that the
// group can spare this replica while it copies the data.
func (p groupPeers) canReplaceTallies(ctx context.Context) bool {
	current := slices.DeleteFunc(p.sources(ctx), func(source wire.Report) bool { return source.Role < wire.Current })
	return len(current) == len(p.ids) && slices.ContainsFunc(current, func(source wire.Report) bool { return !source.TalliesPartial })
}

// send carries one of raft's messages to any node.
func (p groupPeers) send(ctx context.Context, node string, message []byte) ([]byte, error) {
	return p.nodes.Shard(node).Replicate(ctx, message)
}

// Replicate implements wire.Shard.
func (s *replica) Replicate(ctx context.Context, message []byte) ([]byte, error) {
	j := s.journal.Load()
	if j == nil {
		return nil, fmt.Errorf("%w: its log is stopped", wire.ErrUnavailable)
	}
	return j.Receive(ctx, message)
}

// askWitnesses returns the reports of the nodes that can vouch for the time: those other replicas of this prefix,
// and of the root, that answer and trust some time.
func (s *replica) askWitnesses(ctx context.Context) []wire.Report {
	select {
	case <-s.begun:
	default:
		// Other nodes may not be called yet.
		return nil
	}
	witnesses := s.peers().ids
	if s.prefix != cluster.Root {
		witnesses = slices.Concat(witnesses, s.catalog.Current().Prefix(cluster.Root).Nodes)
	}
	return slices.DeleteFunc(s.nodes.Reports(ctx, witnesses), func(report wire.Report) bool {
		return report.Err != nil || report.TrustedTime.IsZero()
	})
}
