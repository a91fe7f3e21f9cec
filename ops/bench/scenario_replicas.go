//go:build linux

package main

import (
	"context"
	"errors"
	"slices"
)

// measureReplicatedCreates compares creates on the leader of three boxes with those on one box.
func measureReplicatedCreates(ctx context.Context, b *bench) ([]figure, error) {
	if err := b.needDisk(); err != nil {
		return nil, err
	}
	boxes, err := b.startTrio(ctx)
	if err != nil {
		return nil, err
	}
	leader, err := leaderOf(ctx, boxes)
	if err != nil {
		return nil, err
	}
	alone, err := b.startNode(ctx, b.Dir, nil)
	if err != nil {
		return nil, err
	}
	rounds := &createRounds{bench: b}
	three := rounds.against(ctx, "three replicas", leader.node)
	one := rounds.against(ctx, "one replica", alone)
	onLeader := three.round
	three.round = func() (sample, error) {
		s, err := onLeader()
		// Wait for the followers to catch up. Otherwise the other side's round would pay for the entries that they
		// still have to apply.
		_, waitErr := leaderOf(ctx, boxes)
		return s, errors.Join(err, waitErr)
	}
	if err := b.alternate(three, one); err != nil {
		return nil, err
	}
	return []figure{
		compare("three replicas, durable creates a second", perSecond, sample.perSecond, three, one, nil),
		compare("three replicas, durable creates"+closedLoopP99, milliseconds, sample.p99Millis, three, one, nil),
	}, nil
}

// leaderOf waits until all of the boxes are up to date, and returns the one that leads.
func leaderOf(ctx context.Context, boxes []*box) (*box, error) {
	address, err := boxes[0].awaitReplicas(ctx, len(boxes))
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(boxes, func(x *box) bool { return x.address == address })
	if i < 0 {
		return nil, errors.New("no box has the leader's address, " + address)
	}
	return boxes[i], nil
}
