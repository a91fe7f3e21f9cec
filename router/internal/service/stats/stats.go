// Package stats answers questions about clicks: for one link, or for all that a filter picks.
//
// Whoever may see a link may see its clicks.
package stats

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

const (
	defaultTop = 10

	// MaxTop is enough for every country.
	MaxTop = 250

	sumTimeout = 8 * time.Second
)

// Service is safe for concurrent use.
type Service struct {
	Links  *links.Service
	Shards *shards.Set
	Clock  link.Clock
	// Level and KnowsCountries are this router's, and explain what is missing.
	Level          link.Analytics
	KnowsCountries bool
}

// Get returns the stats of the query's key, or of all links that it picks and the caller may see.
func (s *Service) Get(ctx context.Context, caller links.Caller, request api.StatsQuery) (api.Stats, error) {
	periods, err := parsePeriods(request, s.Clock())
	if err != nil {
		return api.Stats{}, err
	}
	top := cmp.Or(request.Top, defaultTop)
	query := wire.StatsQuery{Edges: periods.hours()}
	var one api.Link
	if request.Key != "" {
		one, err = s.Links.Get(ctx, caller, request.Key)
		query.Key = one.Stored
	} else {
		query.Filter, err = s.Links.Filter(caller, api.LinkQuery{Tag: request.Tag, Owner: request.Owner})
		query.Leaders = top
	}
	if err != nil {
		return api.Stats{}, err
	}

	ctx, cancel := context.WithTimeout(ctx, sumTimeout)
	defer cancel()
	sum, missing, err := s.Shards.Stats(ctx, query)
	if err != nil && ctx.Err() != nil {
		return api.Stats{}, api.Errorf(http.StatusServiceUnavailable,
			"these clicks could not be added up within %v; ask for a shorter range, a tag or an owner", sumTimeout)
	}
	if err != nil {
		return api.Stats{}, err
	}
	stats := show(sum, periods, top)
	stats.TotalClicks, stats.MissingPrefixes = one.Clicks, missing
	stats.Notes = append(stats.Notes, s.notes(link.Analytics(one.Analytics), missing)...)
	if touchedByLoss(sum.LostAt, stats, one) {
		stats.ClicksLostAt = sum.LostAt
		note := "Clicks from before " + sum.LostAt.Format(time.RFC3339) + " were lost to damage on disk, so these numbers may be too low."
		stats.Notes = slices.Insert(stats.Notes, 0, note)
	}
	stats.ImportedClicks = one.ImportedClicks
	if request.Key == "" && !query.Filter.Indexed() && caller.SeesAll() && len(missing) == 0 {
		if counts, err := s.Shards.Counts(ctx); err == nil { // the range's figures stand without them
			stats.ImportedClicks = counts.ImportedClicks
		}
	}
	if stats.ImportedClicks > 0 {
		stats.Notes = append(stats.Notes, fmt.Sprintf("Imported clicks (%d) have no dates, so they count only in totals of all time.", stats.ImportedClicks))
	}
	if request.Key == "" {
		stats.TopLinks = []api.TopLink{}
	}
	for _, leader := range sum.Leaders() {
		key, domain := caller.Site.Name(leader.Key)
		stats.TopLinks = append(stats.TopLinks, api.TopLink{Key: key, Domain: domain, ShortURL: caller.Site.ShortURL(leader.Key), Clicks: leader.Clicks})
	}
	return stats, nil
}

// touchedByLoss reports whether the stats count any time before a loss. Those of one link have its total of all time.
func touchedByLoss(lostAt time.Time, stats api.Stats, one api.Link) bool {
	if one.Stored != "" {
		return !lostAt.IsZero() && one.CreatedAt.Before(lostAt)
	}
	return stats.From.Before(lostAt)
}

func show(sum *clicks.Sum, periods periods, top int) api.Stats {
	shares := func(dimension clicks.Dimension) []api.Share {
		shown := []api.Share{}
		for _, count := range sum.Total.Top(dimension, top) {
			shown = append(shown, api.Share(count))
		}
		return shown
	}
	stats := api.Stats{
		From: periods.edges[0], To: periods.edges[len(periods.edges)-1], Interval: periods.interval, TimeZone: periods.zone.String(),
		Clicks: sum.Total.Clicks, Bots: sum.Total.Bots, Visitors: min(sum.Total.Clicks, sum.Total.Visitors.Count()),
		Countries: shares(clicks.Country), Referrers: shares(clicks.Referrer),
		Devices: shares(clicks.Device), Browsers: shares(clicks.Browser), Systems: shares(clicks.System), Branches: shares(clicks.Branch),
		Notes: append([]string{}, periods.notes...),
	}
	for i, period := range sum.Series {
		stats.Series = append(stats.Series, api.Period{Start: periods.edges[i], Clicks: period.Clicks, Bots: period.Bots})
	}
	return stats
}

func (s *Service) notes(ofLink link.Analytics, missing []string) (notes []string) {
	switch {
	case s.Level == link.NoAnalytics:
		notes = append(notes, "New clicks are not counted: the router runs with --analytics=off.")
	case ofLink == link.NoAnalytics:
		notes = append(notes, "New clicks are not counted: this link's analytics are off.")
	case s.Level == link.CountsOnly:
		notes = append(notes, "New clicks are only counted, with no visitors or breakdowns: the router runs with --analytics=counts.")
	case ofLink == link.CountsOnly:
		notes = append(notes, "New clicks are only counted, with no visitors or breakdowns: this link's analytics are set to counts.")
	case !s.KnowsCountries:
		notes = append(notes, "Countries are not known. Start the routers with --geoip-db and an .mmdb file, or behind a CDN with --country-header and --trusted-proxies.")
	}
	if len(missing) > 0 {
		notes = append(notes, "The clicks of these prefixes are left out, since they did not answer in time: "+strings.Join(missing, " "))
	}
	return notes
}
