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

	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/peers"
	"shortring/internal/wire"
	"shortring/ring"
)

// ErrNoCluster is why a start with NoInit fails on an empty folder.
var ErrNoCluster = errors.New("has no cluster")

// openFolder opens and checks the data folder. If the node may not begin in an empty folder, openFolder fails before
// it makes one, so it leaves nothing at a mistyped path or where a disk is not mounted.
func (n *Node) openFolder() (err error) {
	if entries, err := os.ReadDir(n.config.Data); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
		if err := n.config.checkMayBegin(); err != nil {
			return err
		}
	}
	if n.folder, err = cluster.OpenFolder(n.config.Data); err != nil {
		return err
	}
	n.stops = append(n.stops, n.folder.Close)
	if n.folder.Empty() {
		return n.config.checkMayBegin()
	}
	if err := n.config.checkIdentity(n.folder.Identity); err != nil {
		return err
	}
	n.repairFolder()
	return nil
}

// repairFolder repairs the folder's small files, and logs each one that was damaged.
func (n *Node) repairFolder() {
	for _, damage := range n.folder.Repair(n.config.Logger) {
		if damage.Repaired {
			n.config.Logger.Warn("a damaged file has been repaired", "file", damage.Path, "cause", damage.Detail)
		} else {
			n.config.Logger.Error("a file is damaged", "file", damage.Path, "cause", damage.Detail)
		}
	}
}

// checkMayBegin returns an error if the node cannot start in an empty folder.
func (c Config) checkMayBegin() error {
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

// checkIdentity returns an error if the node cannot start in a folder that has this identity.
func (c Config) checkIdentity(identity cluster.Identity) error {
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

// giveIdentity gives the folder an identity, if the folder is empty.
func (n *Node) giveIdentity() error {
	if !n.folder.Empty() {
		return nil
	}
	network := n.config.Network
	if network.Listen != "" {
		if err := peers.CheckAddress(network.Listen, network.Advertise); err != nil {
			return err
		}
	}
	n.repairFolder() // The operator may have put a secret into the folder, and that needs a check file.
	switch {
	case n.config.Shard == nil:
		return n.folder.Enlist("")
	case len(network.Join) > 0:
		return n.folder.Enlist(cmp.Or(n.config.Prefix, string(cluster.Root)))
	case network.SecretFile == "":
		// With --secret-file the folder gets no secret, since an operator might copy that unused one to other nodes.
		if err := n.folder.MakeSecret(); err != nil {
			return err
		}
	}
	return n.folder.Found()
}

// foundCluster gives a new cluster its first admin, and then its first catalog. If the cluster has a catalog, it only
// checks --admin-token. The node serves nobody until the catalog is written, so a first start that crashed is simply
// repeated.
func (n *Node) foundCluster(ctx context.Context) error {
	n.Founded = n.catalog.Current() == nil && (n.shard.Fresh() || n.foundingWasCutShort(ctx))
	if n.Founded {
		if err := n.writeFirstAdminAndCatalog(ctx); err != nil {
			return err
		}
	}
	if n.catalog.Current() == nil {
		return fmt.Errorf("read the catalog; put %s back from a backup", n.folder.Path(ring.Path(cluster.CatalogKey)))
	}
	if err := n.folder.EndFounding(); err != nil {
		return err
	}
	if !n.Founded && n.config.AdminToken != "" && n.isUnknownToken(ctx, n.config.AdminToken) {
		n.config.Logger.Warn("--admin-token is ignored, since it only sets the first token of a new cluster")
	}
	return nil
}

// foundingWasCutShort reports whether an earlier start began to found the cluster, and never wrote the catalog.
// The folder's mark is what tells that from a cluster which has lost its catalog, and must not be founded again.
func (n *Node) foundingWasCutShort(ctx context.Context) bool {
	if !n.folder.IsFounding() {
		return false
	}
	_, err := wire.ReadCatalog(ctx, n.shard)
	return errors.Is(err, wire.ErrAbsent)
}

func (n *Node) writeFirstAdminAndCatalog(ctx context.Context) error {
	if err := n.folder.BeginFounding(); err != nil {
		return err
	}
	secret := cmp.Or(n.config.AdminToken, cluster.NewSecret())
	if err := n.folder.WriteLine(cluster.AdminTokenFile, secret); err != nil {
		return fmt.Errorf("save the admin token: %w", err)
	}
	if err := n.shard.ChangeRows(ctx, wire.RowChange{Change: accounts.Founding(secret, time.Now())}); err != nil {
		return fmt.Errorf("write the first admin: %w", err)
	}
	if err := wire.WriteCatalog(ctx, n.shard, cluster.NewCatalog(n.folder.Identity.Node)); err != nil {
		return fmt.Errorf("write the first catalog: %w", err)
	}
	return nil
}
