package shards

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/format"
	"shortring/internal/format1"
	"shortring/internal/wire"
	"shortring/ring"
)

// reportStepTimeout is how long one step of a report waits for a shard before it goes on without it. A step takes far
// less, except on a shard of format 1, which adds up everything in one.
const reportStepTimeout = 8 * time.Second

// Sum is the answer of all shards to one step of a report.
type Sum struct {
	wire.Progress
	*clicks.Sum
	// Missing names the prefixes whose shards did not answer.
	Missing []string
}

// Stats adds up the reports of all shards, or of the one that has the query's key. It fails only if no shard answers.
func (s *Set) Stats(ctx context.Context, query wire.StatsQuery) (sum Sum, err error) {
	if query.GroupBy != "" || !format1.KnowsInReports(query.Filter) {
		if err := s.requireFormat(ctx, format.Tables); err != nil {
			return sum, err
		}
	}
	var only string
	if query.Key != "" {
		only = string(ring.Prefix(query.Key))
	}
	ctx, cancel := context.WithTimeout(ctx, reportStepTimeout)
	defer cancel()
	reports, missing, err := gather(ctx, s, only, func(g *group, prefixes string) (wire.StatsReport, error) {
		query := query
		query.Prefixes = prefixes
		return askBest(g, g.statsSeconds, func(remote wire.Shard) (wire.StatsReport, error) { return remote.Stats(ctx, query) })
	})
	sum = Sum{Sum: clicks.NewSum(query.Edges, query.Leaders), Missing: missing}
	for _, report := range reports {
		sum.Progress.Join(report.Progress)
	}
	if sum.Unfinished {
		return sum, err
	}
	for _, report := range reports {
		err = errors.Join(err, sum.Sum.Join(report.Report))
	}
	return sum, err
}

// Tags does one step of listing the tags of all shards. It names the prefixes that did not answer, and fails only if
// none does.
func (s *Set) Tags(ctx context.Context, query wire.TagQuery) (merged wire.TagPage, missing []string, err error) {
	if err := s.requireFormat(ctx, format.Tables); err != nil {
		return merged, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, reportStepTimeout)
	defer cancel()
	pages, missing, err := gather(ctx, s, "", func(g *group, prefixes string) (wire.TagPage, error) {
		query := query
		query.Prefixes = prefixes
		return askBest(g, g.statsSeconds, func(remote wire.Shard) (wire.TagPage, error) { return remote.Tags(ctx, query) })
	})
	var all []wire.TagTotal
	for _, page := range pages {
		merged.Join(page.Progress)
		all = append(all, page.Tags...)
	}
	slices.SortFunc(all, func(a, b wire.TagTotal) int { return strings.Compare(a.ID, b.ID) })
	for _, tag := range all {
		if len(merged.Tags) == 0 || merged.Tags[len(merged.Tags)-1].ID != tag.ID {
			merged.Tags = append(merged.Tags, tag)
			continue
		}
		last := &merged.Tags[len(merged.Tags)-1]
		last.Name = min(last.Name, tag.Name)
		last.Links += tag.Links
		last.Add(tag.Summary)
	}
	// Past the limit, a tag may lack the links of a shard that had left it out.
	merged.Tags = merged.Tags[:min(len(merged.Tags), query.Limit)]
	return merged, missing, err
}
