package wire

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"shortring/internal/cluster"
)

const statusTimeout = 2 * time.Second

// Directory finds the shard on a node, be it this one or another.
type Directory struct {
	// Self describes this node, and Local is its shard, if it has one.
	Self  cluster.Member
	Local Shard
	// Peers is nil on a node that has no cluster port.
	Peers *cluster.Node

	mu      sync.Mutex
	clients map[string]*Client
}

// Shard returns the shard on a node. If the node cannot be reached, its calls say so.
func (d *Directory) Shard(node string) Shard {
	if node == d.Self.ID && d.Local != nil {
		return d.Local
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.clients[node] == nil {
		if d.clients == nil {
			d.clients = map[string]*Client{}
		}
		var network Network = noNetwork{}
		if d.Peers != nil {
			network = d.Peers
		}
		d.clients[node] = NewClient(network, node)
	}
	return d.clients[node]
}

// Report is a shard's status, or why there is none.
type Report struct {
	Status
	Err error
}

// Status asks a node's shard for its status.
func (d *Directory) Status(ctx context.Context, node string) Report {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status, err := d.Shard(node).Status(ctx)
	return Report{Status: status, Err: err}
}

// Statuses asks the prefixes' shards, all at once, and answers in their order.
func (d *Directory) Statuses(ctx context.Context, catalog *cluster.Catalog, prefixes []byte) []Report {
	reports := make([]Report, len(prefixes))
	var calls sync.WaitGroup
	for i, prefix := range prefixes {
		calls.Go(func() { reports[i] = d.Status(ctx, catalog.Prefix(prefix).Node()) })
	}
	calls.Wait()
	return reports
}

// Members returns all known nodes.
func (d *Directory) Members() []cluster.Member {
	if d.Peers == nil {
		return []cluster.Member{d.Self}
	}
	return d.Peers.Members()
}

type noNetwork struct{}

func (noNetwork) Call(context.Context, string, string, []byte) (io.ReadCloser, error) {
	return nil, fmt.Errorf("%w: this node was started without --cluster-listen", cluster.ErrUnreachable)
}
