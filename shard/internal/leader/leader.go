// Package leader holds the jobs that only the leader of a raft group does: it deletes what has grown old, takes a
// prefix over from the root, and on the root also opens the next prefix and moves the cluster to the latest format.
//
// A job makes all its changes through the group's log, and can be cut short and repeated. So it does not matter
// when leadership moves: the next leader starts every job afresh.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
	"shortring/shard/internal/volume"
)

// retryInterval is the pause before a step that has failed is tried again.
const retryInterval = time.Second

// Replica is what the jobs need of the raft member that runs them.
type Replica interface {
	wire.CatalogStore

	// Commit locks some keys, lets decide make commands for them, and returns once those are applied.
	Commit(ctx context.Context, keys []string, decide func(state.View) (state.Commands, error)) error
	// ConfirmLeadership fails unless the replica still leads the group that the catalog names.
	ConfirmLeadership(ctx context.Context) error
	// InCatalogGroup reports whether the replica's group is the one that the catalog names for its prefix.
	InCatalogGroup() bool
	// Members returns the members of the raft group.
	Members() journal.Members
	// RepairFromPeer tries to replace a damaged record by another replica's, and reports whether that worked.
	RepairFromPeer(ctx context.Context, key string) bool
	// SafeTime returns the time by which old things may be deleted, or zero if no time is trusted.
	SafeTime(ctx context.Context) time.Time
}

// Jobs holds the background jobs of a raft group's leader. They run on one replica, for as long as it leads.
type Jobs struct {
	Replica Replica
	Prefix  byte
	State   *state.State
	Volume  *volume.Volume
	Catalog *cluster.Copy
	Nodes   *wire.Directory
	Logger  *slog.Logger

	// OpenNextAt is the fill ratio at which the root opens the next prefix.
	OpenNextAt float64
	// KeepExpired is how long after its expiry a link is deleted, and ClickRetention how long tallies are kept.
	// For both, 0 means for ever.
	KeepExpired, ClickRetention time.Duration
	RowRetention                table.Retention

	// handoverFailure is why the last step of a handover failed.
	handoverFailure atomic.Pointer[string]
	// droppedRows holds the handed-over prefixes whose rows this replica last saw to be gone.
	droppedRows atomic.Pointer[string]
}

// Run does all the jobs until the context ends, and then waits for them to stop.
func (j *Jobs) Run(ctx context.Context) {
	var jobs sync.WaitGroup
	defer jobs.Wait()
	jobs.Go(func() { j.keepAgeing(ctx) })
	jobs.Go(func() { j.keepSweeping(ctx) })
	if j.Prefix != cluster.Root {
		j.forEachCatalog(ctx, func(catalog *cluster.Catalog) error { return j.TakeOver(ctx, catalog) })
		return
	}
	jobs.Go(func() { j.keepOpeningPrefixes(ctx) })
	jobs.Go(func() { j.keepRaisingFormat(ctx) })
	j.forEachCatalog(ctx, func(catalog *cluster.Catalog) error {
		return errors.Join(j.catchUpCatalog(ctx, catalog), j.DropHandedOver(ctx, catalog))
	})
}

// HandoverFailure returns why the last step of a handover failed, or "".
func (j *Jobs) HandoverFailure() string {
	if failure := j.handoverFailure.Load(); failure != nil {
		return *failure
	}
	return ""
}

// forEachCatalog calls step with the present catalog and with each new one, and again after a failure.
func (j *Jobs) forEachCatalog(ctx context.Context, step func(*cluster.Catalog) error) {
	defer j.handoverFailure.Store(nil)
	for {
		catalog, changed := j.Catalog.Watch()
		var retry <-chan time.Time
		if catalog != nil && j.Replica.InCatalogGroup() {
			failure := ""
			if err := step(catalog); err != nil && ctx.Err() == nil {
				failure = err.Error()
				retry = time.After(retryInterval)
			}
			if failure != "" && failure != j.HandoverFailure() {
				j.Logger.Warn("handover: a step failed, and will be tried again", "cause", failure)
			}
			j.handoverFailure.Store(&failure)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry:
		}
	}
}

// inLongView calls use with a view of the stores for long-running work, and closes the view afterwards.
func (j *Jobs) inLongView(ctx context.Context, use func(context.Context, state.View) error) error {
	ctx, view, err := j.State.LongView(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	return use(ctx, view)
}
