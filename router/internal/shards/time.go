package shards

import (
	"context"
	"time"

	"shortring/internal/wire"
)

// TrustedTime returns a time that the shard of a prefix knows has already passed, or zero if the shard knows none. A
// router's own clock may have jumped, so the router deletes nothing by age unless the shard's time agrees.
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
