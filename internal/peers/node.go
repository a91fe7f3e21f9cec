// Package peers connects a node to the others in its cluster. Gossip finds them, and calls
// reach them by HTTP over mutual TLS.
//
// Gossip only says who is alive and where. It never decides which node holds a prefix: the catalog does.
package peers

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"

	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/format"
)

const (
	// leaveTimeout bounds the wait for peers to learn that this node is leaving. If it runs out, they find out a little
	// later.
	leaveTimeout = time.Second

	catalogRetryInterval = time.Second
)

// Config describes a node's place in the network.
type Config struct {
	Folder  *cluster.Folder
	Catalog *cluster.Copy
	Secret  *cluster.Secret
	// Listen is the gossip address. All other traffic uses the next port.
	Listen string
	// Advertise is where others reach Listen, if that differs.
	Advertise string
	// Seeds are gossip addresses to join, besides the peers saved in the folder.
	Seeds  []string
	Router bool
	Only   cluster.Service
	Zone   string
	// Reads is the latest format that this node can read.
	Reads   format.Number
	Release string
	Logger  *slog.Logger
}

// Node is this process's presence in the cluster. It is safe for concurrent use.
type Node struct {
	config Config
	// self describes this node, except for Cluster, Catalog, Speaks and Trouble. Those change, so Self fills them in.
	self      cluster.Member
	clusterID atomic.Pointer[string]
	binding   sync.Mutex
	roster    *roster
	gossip    *memberlist.Memberlist
	listener  net.Listener
	server    *http.Server
	client    *http.Client
	// ranAlone says that the node holds the root, and had no saved peers when this process started.
	ranAlone bool
	// joined says that gossip has reported a peer since this process started.
	joined atomic.Bool
	// joinFailures holds the failures of the last round of joins. Only one round runs at a time.
	joinFailures []string
	// trouble holds the faults that this node's router reports to its peers. It is nil until SetTrouble is called.
	trouble        atomic.Pointer[cluster.RouterTrouble]
	troubleChanged bell.Bell

	running context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	// calls is held for reading while a call is served or gossip is recorded. Close takes it for writing, and never
	// releases it.
	calls sync.RWMutex
}

// Listen binds the node's ports. The node contacts no other until Start.
func Listen(config Config) (*Node, error) {
	identity := config.Folder.Identity
	saved := config.Folder.SavedPeers(config.Logger)
	n := &Node{
		config: config, roster: newRoster(saved), client: newClient(config.Secret),
		ranAlone: len(saved) == 0 && identity.Prefix == string(cluster.Root),
		self: cluster.Member{
			ID: identity.Node, Prefix: identity.Prefix, Router: config.Router, Only: config.Only, Zone: config.Zone, Reads: config.Reads,
			Release: config.Release, Started: time.Now().UnixNano(),
		},
	}
	n.troubleChanged = bell.New()
	n.clusterID.Store(&identity.Cluster)
	n.running, n.stop = context.WithCancelCause(context.Background())

	bind, err := listenAddress(config.Listen)
	if err != nil {
		return nil, err
	}
	if bind.Port() == 0 {
		err = n.bindAnyPorts(bind.Addr())
	} else {
		err = n.bind(bind)
	}
	if err != nil {
		return nil, err
	}
	return n, nil
}

// Start serves calls, including those in mux, and keeps joining peers. It does not wait for any peer to be there, but
// fails if one refuses this node.
func (n *Node) Start(mux *http.ServeMux) error {
	n.serveCalls(mux)
	if err := n.joinAbsent(true); err != nil {
		return err
	}
	n.workers.Go(n.keepJoining)
	n.workers.Go(n.keepCatalogCurrent)
	n.workers.Go(n.keepAnnouncing)
	return nil
}

// Stopping returns a context that ends when the node begins to stop, or when the cluster refuses it. In that case the
// context's cause says why.
func (n *Node) Stopping() context.Context {
	return n.running
}

// Self describes this node.
func (n *Node) Self() cluster.Member {
	self := n.self
	self.Cluster = *n.clusterID.Load()
	self.Catalog = n.config.Catalog.Version()
	self.Speaks = n.config.Catalog.Current().ClusterFormat()
	trouble := n.trouble.Load()
	if trouble != nil {
		self.Trouble = *trouble
	}
	return self
}

// Member returns a node as it was last described, or the zero value.
func (n *Node) Member(id string) cluster.Member {
	member, _ := n.roster.find(id)
	return member
}

// Members returns all known nodes, including this one, sorted by address.
func (n *Node) Members() []cluster.Member {
	members := n.roster.all()
	i := slices.IndexFunc(members, func(m cluster.Member) bool { return m.ID == n.self.ID })
	if i >= 0 {
		members[i] = n.Self()
	}
	return members
}

// keepCatalogCurrent fetches the catalog from any peer that gossips a newer one,
// and saves the roster as it changes.
func (n *Node) keepCatalogCurrent() {
	var saved []cluster.Member
	for {
		// The peers are saved first, since a fetch may wait on a peer that hangs.
		saved = n.savePeers(saved)
		var retry <-chan time.Time
		if !n.fetchNewerCatalog() {
			retry = time.After(catalogRetryInterval)
		}
		select {
		case <-n.running.Done():
			return
		case <-n.roster.changed:
		case <-retry:
		}
	}
}

// savePeers writes the roster if its addresses or formats differ from those last saved.
func (n *Node) savePeers(saved []cluster.Member) []cluster.Member {
	peers := slices.DeleteFunc(n.roster.all(), func(m cluster.Member) bool { return m.ID == n.self.ID })
	same := func(a, b cluster.Member) bool { return a.ID == b.ID && a.Address == b.Address && a.Reads == b.Reads }
	if slices.EqualFunc(peers, saved, same) {
		return saved
	}
	if err := n.config.Folder.WriteJSON(cluster.PeersFile, peers); err != nil {
		n.config.Logger.Warn("the peers cannot be saved", "cause", err)
		return saved
	}
	return peers
}

// Close leaves the cluster, and returns when no call is being served.
func (n *Node) Close() error {
	n.stop(nil)
	n.workers.Wait()
	_ = n.gossip.Leave(leaveTimeout)
	err := n.gossip.Shutdown()
	if n.server != nil {
		err = errors.Join(err, n.stopServing())
	} else {
		err = errors.Join(err, n.listener.Close())
	}
	n.calls.Lock()
	n.client.CloseIdleConnections()
	return err
}

// SetTrouble sets the router's faults that this node gossips to its peers. It does not wait for the peers to hear.
func (n *Node) SetTrouble(trouble cluster.RouterTrouble) {
	n.trouble.Store(&trouble)
	n.troubleChanged.Ring()
}
