package daemon

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/pace"
	"shortring/internal/wire"
)

const (
	// spareMirrorInterval is how often a node that has no router asks the root for changes to the accounts.
	spareMirrorInterval = time.Second

	// spareMirrorTimeout bounds one such call, which may fetch all accounts.
	spareMirrorTimeout = 30 * time.Second
)

// startSpareMirror keeps a copy of the accounts on a shard of another prefix than the root, although nothing here reads
// it. If the root and its routers are lost together, the restored root takes this copy instead of the backup's.
func (n *Node) startSpareMirror() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for wait := time.Duration(0); pace.Wait(ctx, wait); wait = spareMirrorInterval {
			n.updateSpareMirror(ctx)
		}
	})
	n.stops = append(n.stops, func() error {
		cancel()
		running.Wait()
		return nil
	})
}

// updateSpareMirror fetches the changes to the accounts from one of the root's voters. The voter is picked at random,
// so that one which is down or behind only delays the copy.
func (n *Node) updateSpareMirror(ctx context.Context) {
	catalog := n.catalog.Current()
	voters := catalog.Prefix(cluster.Root).Nodes
	if catalog.ClusterFormat() < format.Tables || len(voters) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, spareMirrorTimeout)
	defer cancel()
	request := wire.MirrorRequest{Since: n.nodes.Mirror.Current().Version, Node: n.nodes.Self.ID}
	if update, err := n.nodes.Shard(voters[rand.IntN(len(voters))]).Mirror(ctx, request); err == nil {
		n.nodes.Mirror.Apply(update)
	}
}
