package stats

import (
	"cmp"
	"context"
	"math"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/wire"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

// Totals holds the number of links in a set, not counting deleted ones, and their all-time clicks and bot visits.
// Clicks includes imported clicks.
type Totals struct{ Links, Clicks, Bots int64 }

func (t *Totals) add(one api.Link) {
	t.Links++
	t.Clicks += *one.Clicks
	t.Bots += one.Bots
}

// Totals returns the totals of all the links that the caller may see. If the caller sees every link, the shards supply
// the totals. Otherwise Totals has to go through the links one by one.
func (s *Service) Totals(ctx context.Context, caller links.Caller) (totals Totals, err error) {
	if !caller.SeesAll() {
		err = s.Links.Each(ctx, caller, links.Walk{Clicks: true}, func(one api.Link) bool {
			totals.add(one)
			return true
		})
		return totals, err
	}
	counts, err := s.Shards.Counts(ctx)
	if err != nil {
		return totals, err
	}
	sum, err := s.addUp(ctx, s.beginSilently(caller), wire.StatsQuery{Edges: []clicks.Hour{0, math.MaxInt32}}, wholeWork)
	if err := cmp.Or(err, shards.NoneMissing(sum.Missing)); err != nil {
		return totals, err
	}
	return Totals{Links: counts.Links, Clicks: counts.ImportedClicks + sum.Total.Clicks, Bots: sum.Total.Bots}, nil
}
