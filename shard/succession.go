package shard

import (
	"context"
	"errors"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const fillCheckInterval = 500 * time.Millisecond

var errCatalogMovedOn = errors.New("the catalog changed meanwhile")

// succeedFullPrefixes runs on the root's leader. It replaces each open prefix that is
// full by the first standby that answers and has room.
func (s *replica) succeedFullPrefixes(ctx context.Context) {
	for pause(ctx, fillCheckInterval) {
		catalog := s.catalog.Current()
		if catalog == nil {
			continue
		}
		standbys := catalog.InState(cluster.Standby)
		if len(standbys) == 0 {
			continue
		}
		full, found := firstWhere(ctx, s.nodes, catalog, catalog.InState(cluster.Open), func(prefix byte, status wire.Status) bool {
			return status.Full(s.config.OpenNextAt) && (status.BelowReserve || !catalog.Prefix(prefix).KeepOpen)
		})
		if !found {
			continue
		}
		next, found := firstWhere(ctx, s.nodes, catalog, standbys, func(_ byte, status wire.Status) bool {
			return status.Role == wire.Leader && !status.Full(s.config.OpenNextAt)
		})
		if !found {
			continue
		}
		// One change does both, so there is no moment without an open prefix.
		_, err := wire.ChangeCatalog(ctx, s, func(latest *cluster.Catalog) error {
			// An operator may have sealed it and opened it again, to keep it open.
			reopened := latest.Prefix(full).KeepOpen != catalog.Prefix(full).KeepOpen
			if latest.Prefix(full).State != cluster.Open || reopened || latest.Prefix(next).State != cluster.Standby {
				return errCatalogMovedOn
			}
			latest.SetState(next, cluster.Open, time.Now())
			latest.SetState(full, cluster.Sealed, time.Now())
			return nil
		})
		if err != nil {
			s.logger.Warn("the next prefix cannot be opened yet", "prefix", string(next), "cause", err)
			continue
		}
		s.logger.Info("a prefix is full, and the next has taken its place", "sealed", string(full), "opened", string(next))
	}
}

// firstWhere asks the prefixes for their status, all at once, and returns the first that passes.
func firstWhere(
	ctx context.Context, nodes *wire.Directory, catalog *cluster.Catalog, prefixes []byte, passes func(byte, wire.Status) bool,
) (prefix byte, found bool) {
	for i, report := range nodes.Surveys(ctx, catalog, prefixes) {
		if report.Err == nil && passes(prefixes[i], report.Status) {
			return prefixes[i], true
		}
	}
	return 0, false
}
