package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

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
	// Links is the number of links. It is nil in the report on a single link, or if counting failed.
	Links *stats.Count
	Bars  []bar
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
// otherwise the preset range in "range". An empty key selects all links.
func (k *Console) statsQuery(c *call, key string) api.StatsQuery {
	q := c.query
	now := k.Gate.Clock().In(c.zone)
	query := api.StatsQuery{Key: key, From: q.Get("from"), To: q.Get("to"), TimeZone: c.zone.String(), Top: topNames}
	if key == "" {
		query.Filter.Tags = []string{q.Get("tag")}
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

// report returns the click statistics of one link, or of all links if the key is empty. After an error it returns nil,
// and the page shows the error next to the controls for the range.
func (k *Console) report(c *call, key string) *report {
	stats, err := k.Stats.Get(c.Ctx, c.Caller, k.statsQuery(c, key))
	if err == nil && len(stats.Series) > maxBars {
		err = api.Invalid("from", fmt.Errorf("is more than %d months before the end", maxBars))
	}
	if c.query.fail(err) {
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
	add := func(title string, counts []api.Share) {
		shown := breakdown{Title: title, Regions: title == "Countries"}
		for _, count := range counts {
			shown.Shares = append(shown.Shares, share{Share: count, Ratio: r.Ratio(count.Clicks)})
		}
		r.Breakdowns = append(r.Breakdowns, shown)
	}
	add("Countries", stats.Countries)
	add("Referrers", stats.Referrers)
	add("Devices", stats.Devices)
	add("Browsers", stats.Browsers)
	add("Systems", stats.Systems)
	if key != "" && len(stats.Branches) > 0 {
		add("Rules", stats.Branches)
	}
	return r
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

type overviewPage struct {
	Report  *report
	Domains []choice
	Top     []topLink
}

type topLink struct {
	api.TopLink
	// About is the link's title, or its destination if it has no title.
	About string
}

func (k *Console) showOverview(c *call) error {
	var page overviewPage
	page.Domains, _ = k.domainChoices(c)
	c.Caller = c.Caller.On(c.query.Get("domain"))
	page.Report = k.report(c, "")
	if page.Report != nil {
		if count, err := k.Stats.CountLinks(c.Ctx, c.Caller, c.query.Get("tag")); err == nil {
			page.Report.Links = &count
		}
		for _, top := range page.Report.TopLinks {
			// If the link cannot be read, the page shows only its key.
			link, _ := k.Links.Get(c.Ctx, c.Caller.On(top.Domain), top.Key)
			page.Top = append(page.Top, topLink{TopLink: top, About: cmp.Or(link.Title, link.LongURL)})
		}
	}
	return render(c, "overview", "overview", "Overview", page)
}

func (k *Console) sendClicks(c *call) error {
	query := k.statsQuery(c, c.query.Get("key"))
	query.Top = stats.MaxTop
	all, err := k.Stats.Get(c.Ctx, c.Caller.On(c.query.Get("domain")), query)
	if err != nil {
		return err
	}
	return reply.Clicks(c.HTTP, all)
}
