package leader

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/format1"
	"shortring/internal/mirror"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

const (
	// catalogTimeout bounds one change of the catalog, with its wait for a turn.
	catalogTimeout = 15 * time.Second

	// formatCheckInterval is how often the root looks whether every node has been upgraded.
	formatCheckInterval = 200 * time.Millisecond
)

// ErrCatalogMovedOn means that another change of the catalog came first, and has made this one pointless or wrong.
var ErrCatalogMovedOn = errors.New("the catalog changed meanwhile")

// ChangeCatalog has the root's leader make a change, and acts on the result at once.
func (j *Jobs) ChangeCatalog(ctx context.Context, change func(*cluster.Catalog) error) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	root, err := j.Nodes.Leader(ctx, j.Catalog.Current().Prefix(cluster.Root))
	if err != nil {
		return fmt.Errorf("find the root: %w", err)
	}
	changed, err := wire.ChangeCatalog(ctx, root, change)
	if err == nil {
		j.Catalog.Adopt(changed)
	}
	return err
}

func (j *Jobs) storedCatalog() (*cluster.Catalog, error) {
	view, err := j.State.View()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	return view.Catalog()
}

// catchUpCatalog stores the newest catalog that the root has seen, if its own record is older or is damaged, as after
// its folder is put back from a copy. Otherwise changes built on the old one would in time replace the true catalog.
func (j *Jobs) catchUpCatalog(ctx context.Context, newest *cluster.Catalog) error {
	stored, err := j.storedCatalog()
	if err == nil && !newest.After(stored.Version) {
		return nil
	}
	if errors.Is(err, format.ErrTooNew) {
		return err
	}
	if errors.Is(err, wire.ErrUnreadable) && j.Replica.RepairFromPeer(ctx, cluster.CatalogKey) {
		return j.catchUpCatalog(ctx, newest)
	}
	if err := j.Replica.ConfirmLeadership(ctx); err != nil {
		return err
	}
	j.Logger.Warn("the root's catalog is old or damaged, and is replaced by the newest copy", "revision", newest.Revision)
	return j.storeCatalog(ctx, newest)
}

// OutrankCatalog stores a change to the newest catalog in a new epoch, on a root that has been restored or recovered.
// The epoch is taken from the clock, which puts it past any epoch that this root has not heard of, and avoids a tie.
func (j *Jobs) OutrankCatalog(ctx context.Context, change func(*cluster.Catalog) error) error {
	next, err := j.Catalog.Current().Clone()
	if err != nil {
		return err
	}
	if stored, err := j.storedCatalog(); err == nil {
		if stored.Version == next.Version {
			// The record has the members that this release does not know, which a copy from a file may lack.
			next = stored
		}
		next.Revision = max(next.Revision, stored.Revision)
	}
	next.Version = cluster.Version{Epoch: max(next.Epoch+1, time.Now().UnixMicro()), Revision: next.Revision + 1}
	if err := change(next); err != nil {
		return err
	}
	return j.storeCatalog(ctx, next)
}

// keepRaisingFormat moves the cluster to the latest format as soon as every node can read that.
func (j *Jobs) keepRaisingFormat(ctx context.Context) {
	lastFailure := ""
	for wait := time.Duration(0); pace.Wait(ctx, wait); wait = formatCheckInterval {
		catalog := j.Catalog.Current()
		if catalog == nil || catalog.ClusterFormat() == format.Latest || len(j.Nodes.NotUpgraded(catalog)) > 0 {
			continue
		}
		err := j.raiseFormat(ctx, catalog)
		switch {
		case err == nil:
			j.Logger.Info("upgrade: every node runs the new release, and the cluster has moved to its format", "format", format.Latest)
		case ctx.Err() == nil && err.Error() != lastFailure:
			lastFailure = err.Error()
			j.Logger.Warn("upgrade: the cluster cannot move to the new format yet", "cause", err)
		}
	}
}

// raiseFormat stores the catalog with the cluster's format raised to the latest. It fails if the stored catalog is not
// the checked catalog, whose replicas the caller has found to be upgraded.
func (j *Jobs) raiseFormat(ctx context.Context, checked *cluster.Catalog) error {
	if err := j.Replica.ConfirmLeadership(ctx); err != nil {
		return err
	}
	return j.Replica.Commit(ctx, catalogAndMirror, func(view state.View) (state.Commands, error) {
		next, err := view.Catalog()
		if err != nil {
			return nil, err
		}
		if next.Version != checked.Version {
			return nil, ErrCatalogMovedOn
		}
		format1.Raise(next)
		next.Revision++
		return commandsToStore(view, next)
	})
}

// catalogAndMirror are the keys to lock while the catalog is stored. wire.MirrorKey guards the tables of which routers
// keep a copy. It is included because storing the catalog may also move the accounts into those tables.
var catalogAndMirror = []string{cluster.CatalogKey, wire.MirrorKey}

func (j *Jobs) storeCatalog(ctx context.Context, catalog *cluster.Catalog) error {
	return j.Replica.Commit(ctx, catalogAndMirror, func(view state.View) (state.Commands, error) {
		return commandsToStore(view, catalog)
	})
}

// commandsToStore returns the commands that store a catalog. If that one has left format 1 and the stored one has not,
// the same entry moves the stored catalog's accounts into tables, so that a crash never leaves them in neither place.
func commandsToStore(view state.View, next *cluster.Catalog) (state.Commands, error) {
	record, err := next.Record()
	if err != nil {
		return nil, err
	}
	data, err := record.Encode()
	if err != nil {
		return nil, err
	}
	commands, err := withRecord(nil, view, cluster.CatalogKey, data, false)
	stored, storedErr := view.Catalog()
	leavesFormat1 := storedErr == nil && stored.ClusterFormat() == format.First && next.ClusterFormat() > format.First
	if err != nil || len(commands) == 0 || !leavesFormat1 {
		return commands, err
	}
	rows, err := format1.Rows(stored)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		commands = commands.SetRow(row)
	}
	// Routers number their copies of a format 1 catalog's accounts by the catalog's version, so the first version of
	// the account tables is the one just after that.
	version := mirror.Version{Epoch: stored.Epoch, Revision: stored.Revision + 1, Stamp: rand.Uint64()}
	return commands.SetMirrorVersion(mirror.Version{}, version), nil
}
