package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// Network says how a node meets the others.
type Network struct {
	// Listen is the gossip address. If it is empty, the node opens no cluster port.
	Listen    string
	Advertise string
	Join      []string
	// SecretFile is, if empty, the one in the data folder.
	SecretFile string
}

// check refuses what cannot work, before a folder is made for it.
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
	return cluster.ReadSecret(cmp.Or(n.config.Network.SecretFile, n.folder.Path(cluster.SecretFile)))
}

// joinCluster opens the cluster's ports, if the node has them.
func (n *Node) joinCluster() (err error) {
	identity, network := n.folder.Identity, n.config.Network
	n.nodes.Self = cluster.Member{ID: identity.Node, Cluster: identity.Cluster, Prefix: identity.Prefix, Router: n.config.Listen != ""}
	if network.Listen == "" {
		if catalog := n.catalog.Current(); !identity.Founder {
			return fmt.Errorf("the data folder %s is that of a node in a cluster; start it with --cluster-listen", n.config.Data)
		} else if len(catalog.Prefixes) > 1 && n.config.Listen != "" {
			n.config.Logger.Warn("other nodes hold prefixes, and cannot be reached without --cluster-listen")
		}
		return nil
	}
	secret, err := n.readSecret()
	if err != nil {
		return err
	}
	peers, err := cluster.Listen(cluster.Config{
		Folder: n.folder, Catalog: n.catalog, Secret: secret, Logger: n.config.Logger,
		Listen: network.Listen, Advertise: network.Advertise, Seeds: network.Join,
		Router: n.config.Listen != "", Wire: wire.Version,
	})
	if err != nil {
		return err
	}
	n.stops = append(n.stops, peers.Close)
	n.nodes.Peers, n.ClusterAddress = peers, peers.Self().Address.String()

	calls := http.NewServeMux()
	if n.shard != nil {
		wire.Serve(peers.Stopping(), calls, n.shard)
	}
	context.AfterFunc(peers.Stopping(), func() { n.fail(context.Cause(peers.Stopping())) })
	return peers.Start(calls)
}
