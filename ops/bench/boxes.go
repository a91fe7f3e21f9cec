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
	// replicaPollInterval is how often the replicas' status is polled. It is short compared with the operations that
	// are timed this way, and long enough that polling costs the nodes little.
	replicaPollInterval = 20 * time.Millisecond
	replicaTimeout      = 10 * time.Minute
)

// box is a `shortring serve` process, which runs both a router and a shard, with its cluster ports open. It gets new
// ports at every start.
type box struct {
	*scaleNode
	address string
	// founder is the data folder of the node that founded the cluster. It holds the cluster's secret and the admin
	// token.
	founder string
}

// startBox starts a box in a new folder. The box joins the cluster of other, or founds a new cluster if other is nil.
func (b *bench) startBox(ctx context.Context, other *box) (*box, error) {
	dir, err := b.folder(b.Dir)
	if err != nil {
		return nil, err
	}
	x := &box{}
	return x, b.runBox(ctx, x, dir, other)
}

// runBox starts or restarts the box x in dir. If other is not nil, x joins its cluster.
func (b *bench) runBox(ctx context.Context, x *box, dir string, other *box) error {
	command := []string{"serve", "--cluster-listen", anyClusterPort}
	founder := filepath.Join(dir, "data")
	if other != nil {
		command = append(command, "--join", other.address, "--secret-file", filepath.Join(other.founder, "cluster-secret"))
		founder = other.founder
	}
	n, err := b.startHTTPNodeIn(ctx, dir, nil, command)
	if err != nil {
		return err
	}
	n.token, err = readToken(founder)
	if err != nil {
		return err
	}
	x.scaleNode = newScaleNode(n)
	x.founder = founder
	return n.await(ctx, func(context.Context) (err error) {
		x.address, err = clusterAddress(n.logPath)
		return err
	})
}

// startTrio starts three boxes, and returns once all three are voting replicas of the root.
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

// addReplica makes next a replica of the root, and waits until it votes.
func (x *box) addReplica(ctx context.Context, next *box) error {
	root, err := x.client.AddReplica(ctx, "a", api.NewReplica{Node: next.address})
	if err != nil {
		return fmt.Errorf("add a replica: %w", err)
	}
	_, err = x.awaitReplicas(ctx, len(root.Nodes))
	return err
}

// awaitReplicas waits until the root has exactly count replicas, all of which are up to date and vote. It returns the
// leader's address.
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

func checkKnownLinks(ctx context.Context, knownLinks []knownLink, server string) error {
	for _, w := range knownLinks {
		if err := w.check(ctx, server); err != nil {
			return err
		}
	}
	return nil
}
