package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/service/stats"
)

const (
	// maxBars limits the number of bars in a chart, so that the chart stays readable and the page small.
	maxBars     = 120
	chartHeight = 100
	topNames    = 8
)

// report holds click statistics, prepared for drawing as charts.
type report struct {
	api.Stats
	// Links is the number of links. It is nil in the report on a single link, and if the links could not be counted in
	// time. CountAt is then the address of a page that counts them.
	Links   *linkCount
	CountAt string
	// MatchesNothing is true if the report has a filter, and no link matches it.
	MatchesNothing bool
	Bars           []bar
	// Scale holds the labels of the chart's vertical axis from top to bottom, and Marks the labels of its time axis.
	Scale      []int64
	Marks      []string
	Breakdowns []breakdown
}

// Ratio returns the given clicks as a fraction of all clicks in the report.
func (r *report) Ratio(clicks int64) float64 {
	return float64(clicks) / float64(max(1, r.Clicks))
}

type bar struct {
	Name         string
	Clicks, Bots int64
	// Height is the bar's height, from 0 to chartHeight.
	Height string
}

type breakdown struct {
	Title  string
	Shares []share
	// Regions is true if the names are country codes, which the script replaces with the countries' names.
	Regions bool
}

type share struct {
	api.Share
	Ratio float64
}

// statsQuery builds the query for statistics from the URL. It uses the dates "from" and "to" if either is given, and
// otherwise the preset range in "range". An empty key selects all links that match the URL's filter. In that case
// statsQuery also changes c.query, as readFilter and takeResume describe.
func (k *Console) statsQuery(c *call, key string) api.StatsQuery {
	q := c.query
	now := k.Gate.Clock().In(c.zone)
	query := api.StatsQuery{
		Key: key, From: q.Get("from"), To: q.Get("to"), TimeZone: c.zone.String(), Top: topNames, Compare: q.Get("compare"),
	}
	if key == "" {
		query.Filter = c.readFilter()
		query.GroupBy = q.Get("group_by")
		query.Patience = c.patience()
	}
	if query.GroupBy != "" {
		query.Top = shownGroups
	}
	presetDays, known := map[string]int{"7d": 7, "90d": 90}[q.Get("range")]
	if known && query.From+query.To == "" {
		query.From = now.AddDate(0, 0, 1-presetDays).Format(time.DateOnly)
	} else if query.From+query.To == "" {
		query.Interval = map[string]string{"24h": "hour", "12m": "month"}[q.Get("range")]
	}
	from, fromErr := time.Parse(time.DateOnly, query.From)
	to, toErr := time.Parse(time.DateOnly, cmp.Or(query.To, now.Format(time.DateOnly)))
	days := to.Sub(from).Hours() / 24
	if fromErr == nil && toErr == nil && days >= maxBars {
		query.Interval = "month"
	} else if fromErr == nil && toErr == nil && days < 2 && now.Sub(from) < 28*24*time.Hour {
		// A short range is shown by the hour, if it is recent enough that its hourly tallies are still stored.
		query.Interval = "hour"
	}
	return query
}

// linkReport returns the report on one link. After an error it returns nil, and the page shows the error next to the
// controls for the range.
func (k *Console) linkReport(c *call, key string) *report {
	stats, err := k.Stats.Get(c.Ctx, c.Caller, k.statsQuery(c, key))
	if c.query.fail(err) {
		return nil
	}
	r := reportOf(c, stats)
	if r != nil && len(stats.Branches) > 0 {
		r.addBreakdown("Rules", stats.Branches)
	}
	return r
}

// reportOf prepares statistics for drawing. If they have too many periods, it sets the query's error and returns nil.
func reportOf(c *call, stats api.Stats) *report {
	if len(stats.Series) > maxBars {
		c.query.fail(api.Invalid("from", fmt.Errorf("is more than %d months before the end", maxBars)))
		return nil
	}
	step := roundStep(slices.MaxFunc(stats.Series, func(a, b api.Period) int { return cmp.Compare(a.Clicks, b.Clicks) }).Clicks)
	r := &report{Stats: stats, Scale: []int64{2 * step, step, 0}}
	layout := map[string]string{"hour": "2 Jan, 15:04", "day": "2 Jan 2006", "month": "Jan 2006"}[stats.Interval]
	for _, period := range stats.Series {
		height := chartHeight * float64(period.Clicks) / float64(r.Scale[0])
		if period.Clicks > 0 {
			height = max(1, height)
		}
		r.Bars = append(r.Bars, bar{
			Name: period.Start.Format(layout), Clicks: period.Clicks, Bots: period.Bots,
			Height: fmt.Sprintf("%.3g", height),
		})
	}
	r.Marks = slices.Compact([]string{r.Bars[0].Name, r.Bars[len(r.Bars)/2].Name, r.Bars[len(r.Bars)-1].Name})
	r.addBreakdown("Countries", stats.Countries)
	r.addBreakdown("Referrers", stats.Referrers)
	r.addBreakdown("Devices", stats.Devices)
	r.addBreakdown("Browsers", stats.Browsers)
	r.addBreakdown("Systems", stats.Systems)
	return r
}

func (r *report) addBreakdown(title string, counts []api.Share) {
	shown := breakdown{Title: title, Regions: title == "Countries"}
	for _, count := range counts[:min(len(counts), topNames)] {
		shown.Shares = append(shown.Shares, share{Share: count, Ratio: r.Ratio(count.Clicks)})
	}
	r.Breakdowns = append(r.Breakdowns, shown)
}

// PreviousRange names the range that the report is compared with.
func (r *report) PreviousRange() string {
	if r.Interval == "hour" {
		return r.Previous.From.Format("2 Jan, 15:04") + " to " + r.Previous.To.Format("2 Jan, 15:04")
	}
	// A range does not include its end, so its last day is that of the moment before.
	return r.Previous.From.Format("2 Jan 2006") + " to " + r.Previous.To.Add(-time.Second).Format("2 Jan 2006")
}

// change says how a figure differs from that of the previous period, as in "+12.5% from 80".
func change(now, before int64) string {
	switch {
	case now == before:
		return "no change"
	case before == 0:
		return "up from 0"
	}
	return message.NewPrinter(language.English).Sprintf("%+.1f%% from %d", 100*float64(now-before)/float64(before), before)
}

// roundStep returns the distance between the chart's grid lines: the smallest round number that is at least half of
// most, the clicks of the highest bar.
func roundStep(most int64) int64 {
	for unit := int64(1); ; unit *= 10 {
		for _, step := range []int64{unit, unit * 3 / 2, 2 * unit, 3 * unit, 4 * unit, 5 * unit, 6 * unit, 8 * unit} {
			if 2*step >= most {
				return step
			}
		}
	}
}

func (k *Console) sendClicks(c *call) error {
	query := k.statsQuery(c, c.query.Get("key"))
	query.Top = stats.MaxTop
	all, err := k.Stats.Get(c.Ctx, c.Caller.On(c.query.Get("domain")), query)
	if waiting, unfinished := c.unfinished(err); unfinished {
		waiting.Back = c.query.With(overviewPath)
		return showProgress(c, "overview", "Adding up clicks", waiting)
	}
	if err != nil {
		return err
	}
	return reply.Clicks(c.HTTP, all)
}
