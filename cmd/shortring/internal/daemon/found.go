package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/ring"
)

// ErrNoCluster is why a start with NoInit fails on an empty folder.
var ErrNoCluster = errors.New("has no cluster")

// openFolder leaves nothing at a mistyped path, or where a disk is not mounted,
// if it may not begin there.
func (n *Node) openFolder() (err error) {
	if entries, err := os.ReadDir(n.config.Data); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		if err := n.config.mayBegin(); err != nil {
			return err
		}
	}
	if n.folder, err = cluster.OpenFolder(n.config.Data); err != nil {
		return err
	}
	n.stops = append(n.stops, n.folder.Close)
	if n.folder.Empty() {
		return n.config.mayBegin()
	}
	return n.config.suits(n.folder.Identity)
}

// mayBegin says why the node cannot start in an empty folder.
func (c Config) mayBegin() error {
	switch {
	case len(c.Network.Join) > 0:
		_, err := cluster.ReadSecret(cmp.Or(c.Network.SecretFile, filepath.Join(c.Data, cluster.SecretFile)))
		return err
	case c.Shard == nil:
		return errors.New("a new router needs --join, with the cluster address of any node")
	case c.Prefix != "" && c.Prefix != string(cluster.Root):
		return fmt.Errorf("a new shard for prefix %s needs --join; only the root, %c, can found a cluster", c.Prefix, cluster.Root)
	case c.NoInit:
		return fmt.Errorf("the data folder %s %w", c.Data, ErrNoCluster)
	}
	return nil
}

// suits says why the node cannot start in a folder that has this identity.
func (c Config) suits(identity cluster.Identity) error {
	switch {
	case c.Shard == nil && identity.Prefix != "":
		return fmt.Errorf("the data folder %s holds the shard of prefix %s; give the router a folder of its own", c.Data, identity.Prefix)
	case c.Shard != nil && identity.Prefix == "":
		return fmt.Errorf("the data folder %s is a router's; give the shard a folder of its own", c.Data)
	case c.Prefix != "" && c.Prefix != identity.Prefix:
		return fmt.Errorf("the data folder %s holds the shard of prefix %s, not %s", c.Data, identity.Prefix, c.Prefix)
	case identity.Cluster == "" && len(c.Network.Join) == 0:
		return fmt.Errorf("the node in %s has not met its cluster yet, and needs --join; to found a cluster, use an empty folder", c.Data)
	}
	return nil
}

// claimFolder gives an empty folder its identity.
func (n *Node) claimFolder() error {
	if !n.folder.Empty() {
		return nil
	}
	network := n.config.Network
	if network.Listen != "" {
		if err := cluster.CheckAddress(network.Listen, network.Advertise); err != nil {
			return err
		}
	}
	switch {
	case n.config.Shard == nil:
		return n.folder.Enlist("")
	case len(network.Join) > 0:
		return n.folder.Enlist(cmp.Or(n.config.Prefix, string(cluster.Root)))
	case network.SecretFile == "": // else one in the folder would be copied to nodes, and get none in
		if err := n.folder.MakeSecret(); err != nil {
			return err
		}
	}
	return n.folder.Found()
}

// loadCatalog reads the catalog, or writes the first one. Until that is done
// nobody has been given anything, so a first start that crashed is just repeated.
func (n *Node) loadCatalog(ctx context.Context) error {
	if n.Founded = n.shard.Fresh(); n.Founded {
		secret := cmp.Or(n.config.AdminToken, cluster.NewSecret())
		if err := n.folder.WriteLine(cluster.AdminTokenFile, secret); err != nil {
			return fmt.Errorf("save the admin token: %w", err)
		}
		if err := wire.WriteCatalog(ctx, n.shard, cluster.NewCatalog(n.folder.Identity.Node, secret, time.Now())); err != nil {
			return fmt.Errorf("write the first catalog: %w", err)
		}
	}
	catalog, err := wire.ReadCatalog(ctx, n.shard)
	if err != nil {
		if catalog = n.catalog.Current(); catalog == nil {
			return fmt.Errorf("read the catalog; put %s back from a backup: %w", n.folder.Path(ring.Path(cluster.CatalogKey)), err)
		}
		n.config.Logger.Error("running on the saved copy of the catalog, from which its record will be mended",
			"record", n.folder.Path(ring.Path(cluster.CatalogKey)), "cause", err)
	}
	if _, known := catalog.Bearer(n.config.AdminToken); n.config.AdminToken != "" && !known {
		n.config.Logger.Warn("--admin-token is ignored, since it only sets the first token of a new cluster")
	}
	n.catalog.Adopt(catalog)
	return nil
}

// AdminTokenPath returns where the founder leaves the first token.
func (n *Node) AdminTokenPath() string {
	return n.folder.Path(cluster.AdminTokenFile)
}

// NewAdminToken gives the oldest admin a new token, and leaves it where the
// first one was. It is the way back in for whoever holds the data folder.
func (n *Node) NewAdminToken(ctx context.Context) error {
	secret := cluster.NewSecret()
	_, err := wire.ChangeCatalog(ctx, n.shard, func(catalog *cluster.Catalog) error {
		var oldest cluster.User
		for _, user := range catalog.Users {
			if user.Role == cluster.Admin && (oldest.ID == "" || user.Created.Before(oldest.Created)) {
				oldest = user
			}
		}
		if oldest.ID == "" {
			return errors.New("the catalog has no admin")
		}
		catalog.AddToken(oldest, cluster.AdminTokenFile, secret, time.Now())
		return nil
	})
	if err != nil {
		return err
	}
	return n.folder.WriteLine(cluster.AdminTokenFile, secret)
}
