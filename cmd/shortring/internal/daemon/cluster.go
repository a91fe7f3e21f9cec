package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/peers"
	"shortring/internal/wire"
)

// claimWait bounds how long a start waits to learn whether its shard holds its prefix. A shard may have been replaced
// while it was down, and a restored shard must first take its prefix over.
const claimWait = 5 * time.Second

// Network says how a node meets the others.
type Network struct {
	// Listen is the gossip address. If it is empty, the node opens no cluster port.
	Listen    string
	Advertise string
	Join      []string
	// Zone names where the node is. A router reads from the replicas in its own zone.
	Zone string
	// SecretFile is the file that holds the cluster's secret. If it is empty, the file in the data folder is used.
	SecretFile string
}

// check returns an error for settings that cannot work. It is called before a folder is made for them.
func (c Config) check() error {
	network := c.Network
	if network.Listen == "" && (len(network.Join) > 0 || network.Advertise != "") {
		return errors.New("--join and --advertise need --cluster-listen")
	}
	if network.SecretFile != "" {
		_, err := cluster.ReadSecret(network.SecretFile)
		return err
	}
	return nil
}

func (n *Node) readSecret() (*cluster.Secret, error) {
	path := cmp.Or(n.config.Network.SecretFile, n.folder.Path(cluster.SecretFile))
	if cluster.IsRepairable(path) {
		n.config.Logger.Warn("the cluster secret is damaged, so its check file is used instead", "file", path)
	}
	if n.config.Network.SecretFile != "" {
		return n.folder.ReadOutsideSecret(path, n.config.Logger)
	}
	return cluster.ReadSecret(path)
}

// listenToCluster opens the cluster's ports, if the node is to have them. It does not talk to any other node yet.
func (n *Node) listenToCluster() error {
	identity := n.folder.Identity
	network := n.config.Network
	n.nodes.Self = cluster.Member{
		ID: identity.Node, Cluster: identity.Cluster, Prefix: identity.Prefix, Router: n.config.Listen != "",
		Zone: network.Zone, Reads: format.Latest, Release: n.config.Release,
	}
	if network.Listen == "" {
		n.nodes.Unreachable = n.folder.SavedPeers(n.config.Logger)
		if identity.Prefix == string(cluster.Root) && n.catalog.Current() == nil {
			return nil // The check is left to startShard, since the root must first read the catalog from its record.
		}
		return n.checkMayRunAlone()
	}
	secret, err := n.readSecret()
	if err != nil {
		return err
	}
	n.nodes.Peers, err = peers.Listen(peers.Config{
		Folder: n.folder, Catalog: n.catalog, Secret: secret, Logger: n.config.Logger,
		Listen: network.Listen, Advertise: network.Advertise, Seeds: network.Join,
		Router: n.config.Listen != "", Only: cluster.Service(n.config.Router.Only),
		Zone: network.Zone, Reads: format.Latest, Release: n.config.Release,
	})
	if err == nil {
		n.ClusterAddress = n.nodes.Peers.Self().Address.String()
	}
	return err
}

// fetchCatalogIfUnchecked asks the saved peers for the catalog, if this node's copy is lost or had no checksum. It
// must be called before anything acts on that copy, or on the lack of one.
func (n *Node) fetchCatalogIfUnchecked(ctx context.Context) {
	if n.nodes.Peers != nil && !n.catalog.Checked() {
		// A peer that refuses this call also refuses the join, whose error says why.
		_ = n.nodes.Peers.GatherCatalog(ctx)
	}
}

// checkMayRunAlone returns an error if the node needs a cluster port. Only a root that has no other replica can do
// without one.
func (n *Node) checkMayRunAlone() error {
	identity := n.folder.Identity
	catalog := n.catalog.Current()
	if catalog == nil && identity.Founder {
		return nil
	}
	if catalog != nil && identity.Prefix == string(cluster.Root) {
		root := catalog.Prefix(cluster.Root)
		switch {
		case root.Has(identity.Node) && len(root.Replicas()) == 1:
			if len(catalog.Prefixes) > 1 && n.config.Listen != "" {
				n.config.Logger.Warn("other nodes hold prefixes, and cannot be reached without --cluster-listen")
			}
			return nil
		case len(n.nodes.Unreachable) == 0:
			// The folder was restored, and knows of no other node that could have a newer catalog.
			return nil
		}
	}
	return fmt.Errorf("the data folder %s is that of a node in a cluster; start it with --cluster-listen", n.config.Data)
}

// joinCluster begins to take calls, and to find the other nodes.
func (n *Node) joinCluster() error {
	node := n.nodes.Peers
	if node == nil {
		return nil
	}
	calls := http.NewServeMux()
	if n.nodes.Mirror != nil {
		wire.ServeMirror(node.Stopping(), calls, n.nodes.Mirror)
	}
	if n.shard != nil {
		wire.Serve(node.Stopping(), calls, n.shard)
		// Stops run in reverse, so leadership is transferred while the other nodes can still be reached.
		n.stops = append(n.stops, func() error {
			n.shard.TransferLeadership()
			return nil
		})
	}
	context.AfterFunc(node.Stopping(), func() { n.fail(context.Cause(node.Stopping())) })
	return node.Start(calls)
}

// beginDuties starts the shard's work with other nodes, and waits a moment for the shard to learn whether it holds its
// prefix, before a router in this process sends it writes. Otherwise a shard that has been replaced would acknowledge
// those writes, and a shard that has been restored would refuse them.
func (n *Node) beginDuties(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, claimWait)
	defer cancel()
	hasNewer := func(member cluster.Member) bool { return member.Alive() && member.Catalog.After(n.catalog.Version()) }
	for n.catalog.Current() != nil && ctx.Err() == nil && slices.ContainsFunc(n.nodes.Members(), hasNewer) {
		time.Sleep(claimWait / 500)
	}
	n.shard.BeginDuties()
	n.shard.AwaitClaim(ctx)
	select {
	case err := <-n.failed:
		return err
	default:
		return nil
	}
}
