package wire

import (
	"context"
	"fmt"
	"io"
	"sync"

	"shortring/internal/cluster"
	"shortring/internal/mirror"
	"shortring/internal/peers"
)

// Directory gives access to the shard on any node of the cluster, whether that is this node or another.
type Directory struct {
	// Self describes this node, and Local is its shard, if it has one.
	Self  cluster.Member
	Local Shard
	// Mirror is this node's copy of the mirrored tables. It is nil on a node that has only a replica of the root.
	Mirror *mirror.Copy
	// Peers is nil on a node that has no cluster port.
	Peers *peers.Node
	// Unreachable holds the peers that a node with no cluster port knew at an earlier start. They may still be running.
	Unreachable []cluster.Member
	// Network, if set, carries the calls in place of Peers. Tests use it.
	Network Network

	mu      sync.Mutex
	clients map[string]*Client
	trouble cluster.RouterTrouble
}

// Shard returns the shard on a node. If the node cannot be reached, the calls to that shard fail.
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
		d.clients[node] = NewClient(d.network(), node)
	}
	return d.clients[node]
}

// RouterMirror asks the router on a node for its whole copy of the mirrored tables, if that is newer than a version.
func (d *Directory) RouterMirror(ctx context.Context, node string, since mirror.Version) (mirror.Update, error) {
	if node == d.Self.ID && d.Mirror != nil {
		return updateFrom(d.Mirror, since), nil
	}
	return NewClient(d.network(), node).askMirror(ctx, routerMirrorPath, MirrorRequest{Since: since})
}

func (d *Directory) network() Network {
	switch {
	case d.Network != nil:
		return d.Network
	case d.Peers != nil:
		return d.Peers
	}
	return noNetwork{}
}

// Zone returns the zone that a node is in, or "".
func (d *Directory) Zone(node string) string {
	if node == d.Self.ID || d.Peers == nil {
		return d.Self.Zone
	}
	return d.Peers.Member(node).Zone
}

// Members returns all known nodes.
func (d *Directory) Members() []cluster.Member {
	if d.Peers != nil {
		return d.Peers.Members()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	self := d.Self
	self.Trouble = d.trouble
	return []cluster.Member{self}
}

// ChangeTrouble calls change to edit the faults that this node's router reports. Members then shows the result, on this
// node and, through gossip, on every other node.
func (d *Directory) ChangeTrouble(change func(*cluster.RouterTrouble)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.trouble)
	if d.Peers != nil {
		d.Peers.SetTrouble(d.trouble)
	}
}

type noNetwork struct{}

func (noNetwork) Call(context.Context, string, string, []byte) (io.ReadCloser, error) {
	return nil, fmt.Errorf("%w: this node was started without --cluster-listen", peers.ErrUnreachable)
}
