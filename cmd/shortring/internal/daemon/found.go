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

	"shortring/internal/access"
	"shortring/internal/cluster"
	"shortring/internal/peers"
	"shortring/internal/wire"
	"shortring/ring"
)

// ErrNoCluster is why a start with NoInit fails on an empty folder.
var ErrNoCluster = errors.New("has no cluster")

// rootWait outlasts an election, and a restored root's look for its old group.
const rootWait = 15 * time.Second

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
	if err := n.config.suits(n.folder.Identity); err != nil {
		return err
	}
	n.mendFolder()
	return nil
}

// mendFolder mends the folder's small files, and logs each one that was damaged.
func (n *Node) mendFolder() {
	for _, damage := range n.folder.Mend(n.config.Logger) {
		if damage.Repaired {
			n.config.Logger.Warn("a damaged file has been mended", "file", damage.Path, "cause", damage.Detail)
		} else {
			n.config.Logger.Error("a file is damaged", "file", damage.Path, "cause", damage.Detail)
		}
	}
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
		if err := peers.CheckAddress(network.Listen, network.Advertise); err != nil {
			return err
		}
	}
	n.mendFolder() // the operator may have put a secret there, which needs a check file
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

// foundCluster writes the first catalog, if there is none. Until that is done
// nobody has been given anything, so a first start that crashed is just repeated.
func (n *Node) foundCluster(ctx context.Context) error {
	if n.Founded = n.shard.Fresh() && n.catalog.Current() == nil; n.Founded {
		secret := cmp.Or(n.config.AdminToken, cluster.NewSecret())
		if err := n.folder.WriteLine(cluster.AdminTokenFile, secret); err != nil {
			return fmt.Errorf("save the admin token: %w", err)
		}
		if err := wire.WriteCatalog(ctx, n.shard, cluster.NewCatalog(n.folder.Identity.Node, secret, time.Now())); err != nil {
			return fmt.Errorf("write the first catalog: %w", err)
		}
	}
	catalog := n.catalog.Current()
	if catalog == nil {
		return fmt.Errorf("read the catalog; put %s back from a backup", n.folder.Path(ring.Path(cluster.CatalogKey)))
	}
	if _, known := catalog.Bearer(n.config.AdminToken, time.Now()); n.config.AdminToken != "" && !known {
		n.config.Logger.Warn("--admin-token is ignored, since it only sets the first token of a new cluster")
	}
	return nil
}

// AdminTokenPath returns where the founder leaves the first token.
func (n *Node) AdminTokenPath() string {
	return n.folder.Path(cluster.AdminTokenFile)
}

// adminSecret returns the token in that file, if it still works.
func (n *Node) adminSecret() (string, error) {
	secret, err := cluster.ReadLine(n.AdminTokenPath())
	if err != nil {
		return "", err
	}
	if catalog := n.catalog.Current(); catalog != nil {
		if _, known := catalog.Bearer(secret, time.Now()); !known {
			return "", fmt.Errorf("the token in %s has been revoked", n.AdminTokenPath())
		}
	}
	return secret, nil
}

// NewAdminToken gives the oldest admin who needs no provider a new token, and leaves
// it where the first one was. It is the way back in for whoever holds the data folder.
func (n *Node) NewAdminToken(ctx context.Context) error {
	secret := cluster.NewSecret()
	root, err := n.awaitRoot(ctx)
	if err != nil {
		return err
	}
	_, err = wire.ChangeCatalog(ctx, root, func(catalog *cluster.Catalog) error {
		var oldest access.User
		for _, user := range catalog.Users {
			if user.Role == access.Admin && user.Login == (access.Login{}) && (oldest.ID == "" || user.Created.Before(oldest.Created)) {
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

// awaitRoot returns the root's leader, once there is one.
func (n *Node) awaitRoot(ctx context.Context) (wire.Shard, error) {
	for giveUp := time.Now().Add(rootWait); ; time.Sleep(rootWait / 300) {
		root, err := wire.Shard(nil), wire.ErrNoLeader
		if catalog := n.catalog.Current(); catalog != nil {
			root, err = n.nodes.Leader(ctx, catalog.Prefix(cluster.Root))
		}
		if err == nil {
			return root, nil
		}
		if ctx.Err() != nil || time.Now().After(giveUp) {
			return nil, fmt.Errorf("find the root: %w", err)
		}
	}
}
