package shards

import (
	"context"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/wire"
)

// Tally has the leader of a batch's prefix count the batch. After an error, the same batch may be sent again.
func (s *Set) Tally(ctx context.Context, batch clicks.Batch) error {
	results, err := route(ctx, s, []clicks.Batch{batch}, func(batch clicks.Batch) string { return string(batch.Prefix) }, (*group).tally)
	if err != nil {
		return err
	}
	return results[0].Err
}

func (g *group) tally(ctx context.Context, batches []clicks.Batch) []wire.Result {
	for wait := (leaderWait{}); ; {
		seen := g.view.Load()
		results := seen.askLeader(g.tallySeconds, len(batches), func(r *replica) ([]wire.Result, error) {
			ctx, cancel := r.whileAnswering(ctx)
			defer cancel()
			return r.remote.Tally(ctx, batches)
		})
		if !g.worthRetrying(seen, results) || !wait.await(ctx, seen) {
			return results
		}
	}
}

// Summaries returns the totals of each key's clicks. An element is nil if that key's shard does not answer.
func (s *Set) Summaries(ctx context.Context, keys []string) []*clicks.Summary {
	ctx, cancel := context.WithTimeout(ctx, wire.ReadTimeout)
	defer cancel()
	summaries := make([]*clicks.Summary, len(keys))
	// route fails only if there is no catalog, and then all summaries stay nil.
	results, _ := route(ctx, s, keys, func(key string) string { return key }, (*group).summaries)
	for i, result := range results {
		summary, _, err := clicks.CutSummary(result.Data)
		if result.Err == nil && err == nil {
			summaries[i] = &summary
		}
	}
	return summaries
}

func (g *group) summaries(ctx context.Context, keys []string) []wire.Result {
	results, err := askBest(g, g.statsSeconds, func(remote wire.Shard) ([]wire.Result, error) { return remote.Summaries(ctx, keys) })
	if err != nil {
		return slices.Repeat([]wire.Result{{Err: err}}, len(keys))
	}
	return results
}
