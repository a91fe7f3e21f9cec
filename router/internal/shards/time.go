package shards

import (
	"context"
	"time"

	"shortring/internal/wire"
)

// TrustedTime returns a time that the shard of a prefix knows to have come, or zero if it knows none.
// A router's own clock may have jumped, so it deletes nothing by age unless this time agrees.
func (s *Set) TrustedTime(ctx context.Context, prefix byte) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	statuses, _, err := gather(ctx, s, string(prefix), func(g *group, _ string) (wire.Status, error) {
		return askBest(g, g.listSeconds, func(remote wire.Shard) (wire.Status, error) { return remote.Status(ctx) })
	})
	if err != nil {
		return time.Time{}, err
	}
	return statuses[0].SafeTime, nil
}
