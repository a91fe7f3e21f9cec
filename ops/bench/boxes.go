//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"shortring/internal/api"
)

const (
	// replicaPollInterval is short beside what is timed by it, and long enough to cost the nodes little.
	replicaPollInterval = 20 * time.Millisecond
	replicaTimeout      = 10 * time.Minute
)

// box is a `shortring serve` that has cluster ports. Every start gives it new ones.
type box struct {
	*scaleNode
	address string
	// founder is the data folder that has the secret and the admin token.
	founder string
}

// startBox founds a cluster in a new folder, or joins that of another box.
func (b *bench) startBox(ctx context.Context, other *box) (*box, error) {
	dir, err := b.folder(b.Dir)
	if err != nil {
		return nil, err
	}
	x := &box{}
	return x, b.runBox(ctx, x, dir, other)
}

func (b *bench) runBox(ctx context.Context, x *box, dir string, other *box) error {
	command, founder := []string{"serve", "--cluster-listen", anyClusterPort}, filepath.Join(dir, "data")
	if other != nil {
		command, founder = append(command, "--join", other.address, "--secret-file", filepath.Join(other.founder, "cluster-secret")), other.founder
	}
	n, err := b.startEdgeIn(ctx, dir, nil, command)
	if err != nil {
		return err
	}
	if n.token, err = readToken(founder); err != nil {
		return err
	}
	x.scaleNode, x.founder = &scaleNode{node: n, client: api.NewClient(n.url, n.token)}, founder
	return n.await(ctx, func(context.Context) (err error) {
		x.address, err = clusterAddress(n.logPath)
		return err
	})
}

// startTrio returns three boxes that all vote.
func (b *bench) startTrio(ctx context.Context) ([]*box, error) {
	first, err := b.startBox(ctx, nil)
	if err != nil {
		return nil, err
	}
	boxes := []*box{first}
	for range 2 {
		next, err := b.startBox(ctx, first)
		if err != nil {
			return nil, err
		}
		if err := first.addReplica(ctx, next); err != nil {
			return nil, err
		}
		boxes = append(boxes, next)
	}
	return boxes, nil
}

// addReplica returns once the new one votes.
func (x *box) addReplica(ctx context.Context, next *box) error {
	root, err := x.client.AddReplica(ctx, "a", api.NewReplica{Node: next.address})
	if err != nil {
		return fmt.Errorf("add a replica: %w", err)
	}
	_, err = x.awaitReplicas(ctx, len(root.Nodes))
	return err
}

// awaitReplicas returns the leader's address, once the root has just so many replicas, and all are current and vote.
func (x *box) awaitReplicas(ctx context.Context, count int) (leader string, err error) {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	for {
		all, err := x.client.Prefixes(ctx)
		if err != nil {
			return "", err
		}
		root := all.Items[0]
		ready := slices.DeleteFunc(slices.Clone(root.Nodes), func(replica api.Replica) bool {
			if replica.Role == api.RoleLeader {
				leader = replica.Address
			}
			return !replica.Votes || replica.Role != api.RoleLeader && replica.Role != api.RoleFollower
		})
		if len(root.Nodes) == count && len(ready) == count && root.Leaving == 0 && root.Problem == "" {
			return leader, nil
		}
		if err := pause(ctx, replicaPollInterval); err != nil {
			return "", errors.Join(fmt.Errorf("%d of %d replicas are ready: %s", len(ready), count, root.Problem), err)
		}
	}
}

func checkWitnesses(ctx context.Context, witnesses []witness, server string) error {
	for _, w := range witnesses {
		if err := w.check(ctx, server); err != nil {
			return err
		}
	}
	return nil
}
