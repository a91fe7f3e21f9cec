package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const minAdminTokenBytes = 8

func (n *Node) foundIfEmpty() error {
	if !n.folder.Empty() {
		return nil
	}
	if n.config.NoInit {
		return fmt.Errorf("the data folder %s is empty and --no-init is set; mount the right disk, or run: shortring init", n.config.Data)
	}
	token := n.config.AdminToken
	if token != "" && (len(token) < minAdminTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })) {
		return fmt.Errorf("the admin token must be at least %d characters of ASCII, with no spaces", minAdminTokenBytes)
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
