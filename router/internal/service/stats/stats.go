// Package stats reports on the clicks of one link, or of all the links that match a filter.
//
// Whoever may see a link may see its clicks, unless they come with a token that lacks the scope for that.
package stats

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
)

const (
	defaultTop = 10

	// MaxTop limits how many entries a ranking may have. It is large enough to list every country.
	MaxTop = 250
)

// Service provides the operations on click statistics. It is safe for concurrent use.
type Service struct {
	Links    *links.Service
	Accounts *accounts.Service
	Shards   *shards.Set
	Clock    link.Clock
	// Level and KnowsCountries are this router's settings. They are used for the notes that explain why some figures
	// are missing.
	Level          link.Analytics
	KnowsCountries bool
}

// Get returns the statistics of the link that the query names. If the query has no key, Get returns those of all the
// links that match the query and that the caller may see.
// It returns *api.Unfinished if the query's patience runs out first.
func (s *Service) Get(ctx context.Context, caller links.Caller, request api.StatsQuery) (api.Stats, error) {
	r, err := s.begin(ctx, caller, request.Patience)
	if err != nil {
		return api.Stats{}, err
	}
	asked, err := s.parse(ctx, caller, request, r.ticket.Began())
	if err != nil {
		return api.Stats{}, err
	}
	found, err := s.carryOut(ctx, r, asked.plan)
	if err != nil {
		return api.Stats{}, err
	}
	stats := show(found.present.Sum, asked.periods, asked.top)
	stats.TotalClicks = asked.single.Clicks
	stats.MissingPrefixes = found.missing
	if asked.groupBy != "" {
		stats.GroupBy = string(asked.groupBy)
		stats.Groups = s.showGroups(ctx, caller, asked.plan, found)
	}
	if asked.previous != nil {
		before := show(found.previous.Sum, asked.earlier, 0)
		stats.Previous = &api.PreviousStats{
			From: before.From, To: before.To, Clicks: before.Clicks, Visitors: before.Visitors, Bots: before.Bots, Series: before.Series,
		}
		stats.Notes = append(stats.Notes, before.Notes...)
	}
	if request.Key == "" {
		stats.TopLinks = showTopLinks(caller, found.present.Leaders(), asked.top)
	}
	stats.ImportedClicks = asked.single.ImportedClicks
	if request.Key == "" && asked.query.Filter.PicksAll() && len(found.missing) == 0 {
		// An error is ignored, because the figures for the range are valid without the imported clicks.
		// A long report has used up the call's time, and Counts has a limit of its own.
		if counts, err := s.Shards.Counts(context.WithoutCancel(ctx)); err == nil {
			stats.ImportedClicks = counts.ImportedClicks
		}
	}
	s.addNotes(&stats, asked.single, found)
	return stats, nil
}

// question is a query that has been checked, with the plan that answers it.
type question struct {
	plan
	periods, earlier periods
	top              int
	// single is the link of a query that names one.
	single api.Link
}

func (s *Service) parse(ctx context.Context, caller links.Caller, request api.StatsQuery, now time.Time) (q question, err error) {
	q.top = cmp.Or(request.Top, defaultTop)
	q.groups = cmp.Or(request.Top, defaultGroups)
	if q.periods, err = parsePeriods(request, now); err != nil {
		return q, err
	}
	q.query.Edges = q.periods.hours()
	if q.groupBy, err = parseGrouping(request); err != nil {
		return q, err
	}
	switch strings.ToLower(strings.TrimSpace(request.Compare)) {
	case "":
	case api.ComparePrevious:
		if q.earlier, err = q.periods.previous(now); err != nil {
			return q, err
		}
		q.previous = q.earlier.hours()
	default:
		return q, api.FieldErrorf(http.StatusBadRequest, "compare", "must be %s", api.ComparePrevious)
	}
	if request.Key != "" {
		q.single, err = s.Links.GetFor(ctx, caller, access.ReadClicks, request.Key)
		q.query.Key = q.single.Stored
		return q, err
	}
	q.query.Leaders = q.top
	q.query.Filter, err = s.Links.FilterAt(caller, access.ReadClicks, request.Filter, now.In(q.periods.zone))
	if err == nil && q.query.Filter.State == link.Deleted {
		err = api.FieldErrorf(http.StatusBadRequest, "state", "cannot be deleted here, since reports leave deleted links out")
	}
	return q, err
}

func showTopLinks(caller links.Caller, leaders []clicks.Leader, top int) []api.TopLink {
	shown := []api.TopLink{}
	for _, leader := range leaders[:min(top, len(leaders))] {
		key, domain := caller.Site.Name(leader.Key)
		shown = append(shown, api.TopLink{Key: key, Domain: domain, ShortURL: caller.Site.ShortURL(leader.Key), Clicks: leader.Clicks})
	}
	return shown
}

// addNotes tells the user what the figures lack.
func (s *Service) addNotes(stats *api.Stats, single api.Link, found sums) {
	sum := found.present
	stats.Notes = append(stats.Notes, s.notes(link.Analytics(single.Analytics), stats.MissingPrefixes)...)
	if affectedByLoss(sum.LostAt, *stats, single) {
		stats.ClicksLostAt = sum.LostAt
		note := "Clicks from before " + sum.LostAt.Format(time.RFC3339) +
			" were lost to damage on disk, so these numbers may be too low."
		stats.Notes = slices.Insert(stats.Notes, 0, note)
	}
	if found.mayLackGroup {
		stats.Notes = append(stats.Notes,
			"There are too many groups to compare them all. The figures of those shown are right, but a larger one may be missing.")
	}
	if stats.ImportedClicks > 0 {
		stats.Notes = append(stats.Notes,
			fmt.Sprintf("Imported clicks (%d) have no dates, so they count only in totals of all time.", stats.ImportedClicks))
	}
}

// affectedByLoss reports whether the statistics cover any time before lostAt, the time before which clicks were lost.
// The statistics of a single link include its all-time total, so they are affected if the link was created before then.
func affectedByLoss(lostAt time.Time, stats api.Stats, single api.Link) bool {
	if single.Stored != "" {
		return !lostAt.IsZero() && single.CreatedAt.Before(lostAt)
	}
	return stats.From.Before(lostAt) || stats.Previous != nil && stats.Previous.From.Before(lostAt)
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
		Clicks: sum.Total.Clicks, Bots: sum.Total.Bots, Visitors: visitorsOf(&sum.Total.Visitors, sum.Total.Clicks),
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
