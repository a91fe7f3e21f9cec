package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// ErrNoCluster is why a start with NoInit fails on an empty folder.
var ErrNoCluster = errors.New("has no cluster")

// openFolder leaves nothing at a mistyped path, or where a disk is not mounted,
// if it may not found a cluster there.
func (n *Node) openFolder() (err error) {
	noCluster := fmt.Errorf("the data folder %s %w", n.config.Data, ErrNoCluster)
	if n.config.NoInit {
		if entries, err := os.ReadDir(n.config.Data); errors.Is(err, fs.ErrNotExist) || err == nil && len(entries) == 0 {
			return noCluster
		}
	}
	if n.folder, err = cluster.OpenFolder(n.config.Data); err != nil {
		return err
	}
	n.stops = append(n.stops, n.folder.Close)
	if n.config.NoInit && n.folder.Empty() {
		return noCluster
	}
	return nil
}

func (n *Node) foundIfEmpty() error {
	if !n.folder.Empty() {
		return nil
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
		if err := wire.WriteCatalog(ctx, n.shard, cluster.NewCatalog(secret, time.Now())); err != nil {
			return fmt.Errorf("write the first catalog: %w", err)
		}
	}
	catalog, err := wire.ReadCatalog(ctx, n.shard)
	if err != nil {
		return fmt.Errorf("read the catalog of users and tokens: %w", err)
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
