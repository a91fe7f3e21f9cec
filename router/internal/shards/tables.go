package shards

import (
	"context"
	"fmt"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/format1"
	"shortring/internal/table"
	"shortring/internal/wire"
)

// ReadRows returns rows from the leader of the shard that holds the query's prefix.
func (s *Set) ReadRows(ctx context.Context, query wire.RowQuery) (rows []table.Row, err error) {
	err = s.askLeader(ctx, query.Prefix, format.Tables, func(ctx context.Context, leader wire.Shard) (err error) {
		rows, err = leader.ReadRows(ctx, query)
		return err
	})
	return rows, err
}

// ChangeRows makes a change to the rows of tables, and fails with wire.ErrConflict if one of the change's conditions
// does not hold. After a change on the root, whatever the outcome, it updates this router's copy of the root's tables
// (see Mirror). So a revoked token stops working here at once, even if the answer was lost, and a caller who met a
// conflict can plan again from what is stored.
func (s *Set) ChangeRows(ctx context.Context, change table.Change) error {
	if err := change.Validate(); err != nil {
		return err
	}
	if change.Prefix() == cluster.Root {
		defer s.mirror.syncWithLeader(ctx)
	}
	return s.askLeader(ctx, change.Prefix(), change.Format(), func(ctx context.Context, leader wire.Shard) error {
		return leader.ChangeRows(ctx, wire.RowChange{Change: change, Seen: s.Mirror().Version})
	})
}

// requireFormat returns wire.ErrUpgrading if the cluster's format is older than the given one.
func (s *Set) requireFormat(ctx context.Context, needs format.Number) error {
	if s.catalog.Current() == nil || s.catalog.Current().ClusterFormat() >= needs {
		return nil
	}
	// Fetch the catalog before refusing, since the cluster may have moved to the needed format a moment ago.
	if err := s.Refresh(ctx); err != nil || s.catalog.Current().ClusterFormat() < needs {
		return wire.ErrUpgrading
	}
	return nil
}

// askLeader runs call on the leader of the shard that holds a prefix. The call must be harmless to repeat. askLeader
// fails with wire.ErrUpgrading if the cluster's format is older than needs. It waits for an election or a handover, as
// reads and writes of records do.
func (s *Set) askLeader(ctx context.Context, prefix byte, needs format.Number, call func(context.Context, wire.Shard) error) error {
	if err := s.requireFormat(ctx, needs); err != nil {
		return err
	}
	send := func(g *group, ctx context.Context, _ []byte) []wire.Result {
		for wait := (leaderWait{}); ; {
			seen := g.view.Load()
			results := seen.askLeader(g.putSeconds, 1, func(r *replica) ([]wire.Result, error) {
				ctx, cancel := r.whileAnswering(ctx)
				defer cancel()
				return make([]wire.Result, 1), call(ctx, r.remote)
			})
			if !g.worthRetrying(seen, results) || !wait.await(ctx, seen) {
				return g.withPrefixInErrors(results)
			}
		}
	}
	results, err := route(ctx, s, []byte{prefix}, func(prefix byte) string { return string(prefix) }, send)
	if err != nil {
		return err
	}
	return results[0].Err
}

// putIfAllCanRead is Put for a cluster that still has format 1. It refuses each write
// with a field that a node of that format would drop, and makes the others.
func (s *Set) putIfAllCanRead(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	results := make([]wire.Result, len(writes))
	var allowed []wire.Write
	for i := range writes {
		if err := format1.CheckFields(writes[i].Record); err != nil {
			results[i].Err = fmt.Errorf("%w (%s)", wire.ErrUpgrading, err.Error())
		} else {
			allowed = append(allowed, writes[i])
		}
	}
	answers, err := s.put(ctx, allowed)
	if err != nil {
		return nil, err
	}
	for i := range results {
		if results[i].Err == nil {
			results[i] = answers[0]
			answers = answers[1:]
		}
	}
	return results, nil
}
