package shards

import (
	"context"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// Lease takes tokens from the shared buckets. It asks the root's leader once, and never waits for an election.
func (s *Set) Lease(ctx context.Context, asked []wire.Lease) ([]wire.Grant, error) {
	leader, err := s.rootLeader()
	if err != nil {
		return nil, err
	}
	return leader.remote.Lease(ctx, asked)
}

// rootLeader returns the root's leader, if one is known now.
func (s *Set) rootLeader() (*replica, error) {
	root := s.currentRoutes().byPrefix[cluster.Root]
	if root == nil {
		return nil, ErrNoCatalog
	}
	leader := root.view.Load().leader
	if leader == nil {
		return nil, wire.ErrNoLeader
	}
	return leader, nil
}
