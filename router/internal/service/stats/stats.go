// Package stats reports on the clicks of one link, or of all the links that match a filter.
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

	// MaxTop limits how many entries a ranking may have. It is large enough to list every country.
	MaxTop = 250

	sumTimeout = 8 * time.Second
)

// Service provides the operations on click statistics. It is safe for concurrent use.
type Service struct {
	Links  *links.Service
	Shards *shards.Set
	Clock  link.Clock
	// Level and KnowsCountries are this router's settings. They are used for the notes that explain why some figures
	// are missing.
	Level          link.Analytics
	KnowsCountries bool
}

// Get returns the statistics of the link that the query names. If the query has no key, Get returns those of all the
// links that match the query and that the caller may see.
func (s *Service) Get(ctx context.Context, caller links.Caller, request api.StatsQuery) (api.Stats, error) {
	periods, err := parsePeriods(request, s.Clock())
	if err != nil {
		return api.Stats{}, err
	}
	top := cmp.Or(request.Top, defaultTop)
	query := wire.StatsQuery{Edges: periods.hours()}
	var single api.Link
	if request.Key != "" {
		single, err = s.Links.Get(ctx, caller, request.Key)
		query.Key = single.Stored
	} else {
		query.Filter, err = s.Links.Filter(caller, request.Filter)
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
	stats.TotalClicks = single.Clicks
	stats.MissingPrefixes = missing
	stats.Notes = append(stats.Notes, s.notes(link.Analytics(single.Analytics), missing)...)
	if affectedByLoss(sum.LostAt, stats, single) {
		stats.ClicksLostAt = sum.LostAt
		note := "Clicks from before " + sum.LostAt.Format(time.RFC3339) +
			" were lost to damage on disk, so these numbers may be too low."
		stats.Notes = slices.Insert(stats.Notes, 0, note)
	}
	stats.ImportedClicks = single.ImportedClicks
	if request.Key == "" && !query.Filter.Indexed() && caller.SeesAll() && len(missing) == 0 {
		// An error is ignored, because the figures for the range are valid without the imported clicks.
		if counts, err := s.Shards.Counts(ctx); err == nil {
			stats.ImportedClicks = counts.ImportedClicks
		}
	}
	if stats.ImportedClicks > 0 {
		stats.Notes = append(stats.Notes,
			fmt.Sprintf("Imported clicks (%d) have no dates, so they count only in totals of all time.", stats.ImportedClicks))
	}
	if request.Key == "" {
		stats.TopLinks = []api.TopLink{}
	}
	for _, topLink := range sum.Leaders() {
		key, domain := caller.Site.Name(topLink.Key)
		stats.TopLinks = append(stats.TopLinks, api.TopLink{
			Key: key, Domain: domain, ShortURL: caller.Site.ShortURL(topLink.Key), Clicks: topLink.Clicks,
		})
	}
	return stats, nil
}

// affectedByLoss reports whether the statistics cover any time before lostAt, the time before which clicks were lost.
// The statistics of a single link include its all-time total, so they are affected if the link was created before then.
func affectedByLoss(lostAt time.Time, stats api.Stats, single api.Link) bool {
	if single.Stored != "" {
		return !lostAt.IsZero() && single.CreatedAt.Before(lostAt)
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
		From: periods.edges[0], To: periods.edges[len(periods.edges)-1],
		Interval: periods.interval, TimeZone: periods.zone.String(),
		Clicks: sum.Total.Clicks, Bots: sum.Total.Bots, Visitors: min(sum.Total.Clicks, sum.Total.Visitors.Count()),
		Countries: shares(clicks.Country), Referrers: shares(clicks.Referrer),
		Devices: shares(clicks.Device), Browsers: shares(clicks.Browser), Systems: shares(clicks.System),
		Branches: shares(clicks.Branch),
		Notes:    append([]string{}, periods.notes...),
	}
	for i, period := range sum.Series {
		stats.Series = append(stats.Series, api.Period{Start: periods.edges[i], Clicks: period.Clicks, Bots: period.Bots})
	}
	return stats
}

// notes returns sentences that tell the user why some figures are missing. The arguments are the link's own analytics
// setting, and the prefixes that did not answer.
func (s *Service) notes(ofLink link.Analytics, missing []string) (notes []string) {
	switch {
	case s.Level == link.NoAnalytics:
		notes = append(notes, "New clicks are not counted: the router runs with --analytics=off.")
	case ofLink == link.NoAnalytics:
		notes = append(notes, "New clicks are not counted: this link's analytics are off.")
	case s.Level == link.CountsOnly:
		notes = append(notes,
			"New clicks are only counted, with no visitors or breakdowns: the router runs with --analytics=counts.")
	case ofLink == link.CountsOnly:
		notes = append(notes,
			"New clicks are only counted, with no visitors or breakdowns: this link's analytics are set to counts.")
	case !s.KnowsCountries:
		notes = append(notes,
			"Countries are not known. Start the routers with --geoip-db and an .mmdb file, "+
				"or behind a CDN with --cdn and --country-header.")
	}
	if len(missing) > 0 {
		notes = append(notes,
			"The clicks of these prefixes are left out, since they did not answer in time: "+strings.Join(missing, " "))
	}
	return notes
}
