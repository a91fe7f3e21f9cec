package leader

import (
	"context"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/wire"
)

const fillCheckInterval = 500 * time.Millisecond

// keepOpeningPrefixes runs on the root. It replaces each open prefix that is full by the first
// standby prefix that answers and has room.
func (j *Jobs) keepOpeningPrefixes(ctx context.Context) {
	for pace.Wait(ctx, fillCheckInterval) {
		if catalog := j.Catalog.Current(); catalog != nil {
			j.openNextIfFull(ctx, catalog)
		}
	}
}

func (j *Jobs) openNextIfFull(ctx context.Context, catalog *cluster.Catalog) {
	standbys := catalog.InState(cluster.Standby)
	if len(standbys) == 0 {
		return
	}
	full, found := j.firstWhere(ctx, catalog, catalog.InState(cluster.Open), func(prefix byte, status wire.Status) bool {
		return status.Full(j.OpenNextAt) && (status.BelowReserve || !catalog.Prefix(prefix).KeepOpen)
	})
	if !found {
		return
	}
	next, found := j.firstWhere(ctx, catalog, standbys, func(_ byte, status wire.Status) bool {
		return status.Role == wire.Leader && !status.Full(j.OpenNextAt)
	})
	if !found {
		return
	}
	// One change opens the next prefix and seals the full one, so there is no moment without an open prefix.
	_, err := wire.ChangeCatalog(ctx, j.Replica, func(latest *cluster.Catalog) error {
		// An operator may meanwhile have sealed the full prefix and opened it again, in order to keep it open.
		reopened := latest.Prefix(full).KeepOpen != catalog.Prefix(full).KeepOpen
		if latest.Prefix(full).State != cluster.Open || reopened || latest.Prefix(next).State != cluster.Standby {
			return ErrCatalogMovedOn
		}
		latest.SetState(next, cluster.Open, time.Now())
		latest.SetState(full, cluster.Sealed, time.Now())
		return nil
	})
	if err != nil {
		j.Logger.Warn("the next prefix cannot be opened yet", "prefix", string(next), "cause", err)
		return
	}
	j.Logger.Info("a prefix is full, and the next has taken its place", "sealed", string(full), "opened", string(next))
}

// firstWhere asks the prefixes for their status, all at once, and returns the first whose status passes.
func (j *Jobs) firstWhere(
	ctx context.Context, catalog *cluster.Catalog, prefixes []byte, passes func(byte, wire.Status) bool,
) (prefix byte, found bool) {
	for i, report := range j.Nodes.Surveys(ctx, catalog, prefixes) {
		if report.Err == nil && passes(prefixes[i], report.Status) {
			return prefixes[i], true
		}
	}
	return 0, false
}
