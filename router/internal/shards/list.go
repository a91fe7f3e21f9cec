package shards

import (
	"context"
	"slices"
	"time"

	"shortring/internal/format"
	"shortring/internal/format1"
	"shortring/internal/wire"
	"shortring/ring"
)

// listTimeout is how long a list waits for a shard before it goes on without it.
const listTimeout = 2 * time.Second

// List implements wire.Records. It fails only if no shard answers. If the query has a job, this is one step of it.
func (s *Set) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	if query.Backward || !format1.Knows(query.Filter) {
		if err := s.requireFormat(ctx, format.Tables); err != nil {
			return wire.Page{}, err
		}
	}
	var only string
	if query.Filter.KeyStart != "" {
		only = string(ring.Prefix(query.Filter.KeyStart))
	}
	pages, missing, err := gather(ctx, s, only, func(g *group, prefixes string) (wire.Page, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		query := query
		query.Prefixes = prefixes
		return askBest(g, g.listSeconds, func(remote wire.Shard) (wire.Page, error) { return remote.List(ctx, query) })
	})
	merged := merge(pages, query)
	merged.Missing = missing
	if len(missing) > 0 {
		merged.Count = nil // It would be too low, and later pages would repeat it.
	}
	return merged, err
}

// merge joins the pages that several shards gave for one query. The result ends where the shard that looked least far
// stopped, since that shard may have more links just after that position.
func merge(pages []wire.Page, query wire.Query) (merged wire.Page) {
	for _, page := range pages {
		merged.Join(page.Progress)
	}
	if merged.Unfinished {
		return merged
	}
	if query.Count {
		merged.Count = addCounts(pages)
	}
	for _, page := range pages {
		merged.Records = append(merged.Records, page.Records...)
		merged.Unreadable = append(merged.Unreadable, page.Unreadable...)
		if page.Next != nil && (merged.Next == nil || query.Compare(*page.Next, *merged.Next) < 0) {
			merged.Next = page.Next
		}
	}
	slices.SortFunc(merged.Records, func(a, b wire.Listed) int { return query.Compare(a.Position(), b.Position()) })
	bytes := 0
	for i, record := range merged.Records {
		if merged.Next != nil && query.Compare(record.Position(), *merged.Next) > 0 {
			merged.Records = merged.Records[:i]
			break
		}
		if i == query.Limit || bytes >= wire.FullPageBytes {
			merged.Records = merged.Records[:i]
			merged.Next = new(merged.Records[i-1].Position())
			break
		}
		bytes += record.TextBytes()
	}
	return merged
}

// addCounts adds up the counts of the shards' first pages. It returns nil if a shard of format 1 has given none.
func addCounts(pages []wire.Page) *wire.Count {
	var sum wire.Count
	for _, page := range pages {
		if page.Count == nil {
			return nil
		}
		sum.Links += page.Count.Links
		sum.Over = sum.Over || page.Count.Over
	}
	return &sum
}
