package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/format1"
	"shortring/internal/mirror"
	"shortring/internal/pace"
	"shortring/internal/wire"
)

const (
	// rootWait outlasts an election, and a restored root's search for its old raft group.
	rootWait = 15 * time.Second

	// upgradeWait outlasts the time for which a cluster of format 1 waits for a router that has stopped.
	upgradeWait = 40 * time.Second

	// retryInterval is the pause between two tries during either wait.
	retryInterval = 50 * time.Millisecond
)

// AdminTokenPath returns the file in which the founder leaves the first token.
func (n *Node) AdminTokenPath() string {
	return n.folder.Path(cluster.AdminTokenFile)
}

// adminSecret returns the secret in the admin token's file, unless that token is known to have been revoked.
func (n *Node) adminSecret(ctx context.Context) (string, error) {
	secret, err := cluster.ReadLine(n.AdminTokenPath())
	if err != nil {
		return "", err
	}
	if n.isUnknownToken(ctx, secret) {
		return "", fmt.Errorf("the token in %s has been revoked", n.AdminTokenPath())
	}
	return secret, nil
}

// isUnknownToken reports whether this node knows that no working token has a secret. It asks no other node, so it
// reports false if this node has no accounts to look in.
func (n *Node) isUnknownToken(ctx context.Context, secret string) bool {
	if n.nodes.Mirror != nil && accounts.In(n.nodes.Mirror.Current()).TokenWorks(secret, time.Now()) {
		return false // This spares the usual start from reading all accounts a second time.
	}
	view, err := n.localAccounts(ctx)
	return err == nil && view.Loaded() && !view.TokenWorks(secret, time.Now())
}

// localAccounts returns the accounts in this node's catalog of format 1, or else those in its replica of the root.
func (n *Node) localAccounts(ctx context.Context) (accounts.View, error) {
	catalog := n.catalog.Current()
	if catalog != nil && catalog.ClusterFormat() == format.First {
		rows, err := format1.Rows(catalog)
		return viewOf(mirror.Update{Full: true, To: mirror.Version{Revision: catalog.Revision}, Rows: rows}), err
	}
	if n.shard == nil {
		return accounts.View{}, wire.ErrMoved
	}
	return fetchAccounts(ctx, n.shard)
}

// fetchAccounts returns all accounts that a replica of the root has.
func fetchAccounts(ctx context.Context, root wire.Tables) (accounts.View, error) {
	update, err := root.Mirror(ctx, wire.MirrorRequest{})
	return viewOf(update), err
}

func viewOf(update mirror.Update) accounts.View {
	var inMemory mirror.Copy
	inMemory.Apply(update)
	return accounts.In(inMemory.Current())
}

// NewAdminToken gives a new token to the oldest admin who needs no provider, and leaves it in the admin token's file.
// It is the way back in for whoever holds the data folder. In a cluster of format 1, it waits a while for the cluster
// to move to the latest format, and fails if some node keeps it from that.
func (n *Node) NewAdminToken(ctx context.Context) error {
	secret := cluster.NewSecret()
	began := time.Now()
	for {
		err := n.addAdminToken(ctx, secret)
		if err == nil {
			return n.folder.WriteLine(cluster.AdminTokenFile, secret)
		}
		timeout := rootWait
		if errors.Is(err, wire.ErrUpgrading) {
			timeout = upgradeWait
		}
		isRetryable := wire.Refused(err) || errors.Is(err, wire.ErrConflict) || errors.Is(err, errNoRoot)
		if !isRetryable || time.Since(began) > timeout || !pace.Wait(ctx, retryInterval) {
			return err
		}
	}
}

var errNoRoot = errors.New("find the root")

// addAdminToken tries once to store a token for the oldest admin who needs no provider.
func (n *Node) addAdminToken(ctx context.Context, secret string) error {
	catalog := n.catalog.Current()
	if catalog == nil {
		return fmt.Errorf("%w: %w", errNoRoot, wire.ErrNoLeader)
	}
	root, err := n.nodes.Leader(ctx, catalog.Prefix(cluster.Root))
	if err != nil {
		return fmt.Errorf("%w: %w", errNoRoot, err)
	}
	if catalog.ClusterFormat() < format.Tables {
		return wire.ErrUpgrading
	}
	view, err := fetchAccounts(ctx, root)
	if err != nil {
		return err
	}
	admins := slices.Collect(view.LocalAdmins())
	if len(admins) == 0 {
		return errors.New("the cluster has no admin")
	}
	plan := accounts.NewPlan(view, access.User{})
	plan.AddToken(accounts.NewToken(admins[0].ID, cluster.AdminTokenFile, secret, time.Now()))
	change, err := plan.Change()
	if err != nil {
		return err
	}
	return root.ChangeRows(ctx, wire.RowChange{Change: change})
}
