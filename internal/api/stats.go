package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"time"
)

// StatsQuery asks for the clicks of one link or, if it has no key, of all links that match. Its fields are sent as
// query parameters.
type StatsQuery struct {
	Key                string
	Filter             LinkFilter
	From, To           string
	Interval, TimeZone string
	// Top is how many names each breakdown has, and how many top links and groups there are.
	Top int
	// GroupBy is empty, or one of Groupings.
	GroupBy string
	// Compare is empty, or ComparePrevious.
	Compare string
	Patience
}

// ComparePrevious asks for the clicks of the range that comes just before the query's, and has the same length.
const ComparePrevious = "previous"

// Groupings lists what the links of a report can be grouped by.
var Groupings = []string{"link", "tag", "owner", "team", "domain", "utm_source", "utm_medium", "utm_campaign"}

// Stats describes the clicks in a range of time.
type Stats struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Interval string    `json:"interval"`
	TimeZone string    `json:"tz"`

	Clicks   int64 `json:"clicks"`
	Visitors int64 `json:"visitors"`
	Bots     int64 `json:"bots"`
	// TotalClicks counts all clicks that a single link has ever had, whatever the range.
	TotalClicks *int64 `json:"total_clicks,omitempty"`
	// ImportedClicks counts the clicks that links brought with them in an import. They have no dates, so they are in no
	// range. The count is given for a single link, and for all links.
	ImportedClicks int64 `json:"imported_clicks,omitempty"`

	Series    []Period `json:"series"`
	Countries []Share  `json:"countries"`
	Referrers []Share  `json:"referrers"`
	Devices   []Share  `json:"devices"`
	Browsers  []Share  `json:"browsers"`
	Systems   []Share  `json:"systems"`
	// Branches counts the visits that matched each of a link's rules.
	Branches []Share   `json:"branches"`
	TopLinks []TopLink `json:"top_links,omitzero"`

	// GroupBy repeats the query's, and Groups has the groups that have clicks, with the largest first. A link that has
	// no value to be grouped by is in no group, and one with several tags is in several.
	GroupBy string  `json:"group_by,omitempty"`
	Groups  []Group `json:"groups,omitzero"`
	// Previous is set if the query asks to compare.
	Previous *PreviousStats `json:"previous,omitempty"`

	// Notes say, for people, why something is missing or not quite as it was asked for.
	Notes           []string `json:"notes"`
	MissingPrefixes []string `json:"missing_prefixes,omitempty"`
	// ClicksLostAt is set if a shard has lost clicks from before this time, and these numbers may lack some.
	ClicksLostAt time.Time `json:"clicks_lost_at,omitzero"`
}

// PreviousStats describes the clicks in the range before that of the stats.
type PreviousStats struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Clicks   int64     `json:"clicks"`
	Visitors int64     `json:"visitors"`
	Bots     int64     `json:"bots"`
	Series   []Period  `json:"series"`
}

// Group counts the clicks of the links that share a tag, an owner, a domain or a UTM value, or those of one link.
type Group struct {
	// Name is the tag, the owner's name or else id, the domain's host, the UTM value or the link's key. It can be given
	// as the value of the filter of the same kind.
	Name     string `json:"name"`
	Clicks   int64  `json:"clicks"`
	Visitors int64  `json:"visitors"`
	// PreviousClicks and PreviousVisitors are set if the query asks to compare.
	PreviousClicks   *int64 `json:"previous_clicks,omitempty"`
	PreviousVisitors *int64 `json:"previous_visitors,omitempty"`
	// Domain and ShortURL are those of the link, in a report that is grouped by link.
	Domain   string `json:"domain,omitempty"`
	ShortURL string `json:"short_url,omitempty"`
}

// Label returns the group's name or, for a link, its short URL, since a key does not say on which domain a link is.
func (g Group) Label() string {
	return cmp.Or(g.ShortURL, g.Name)
}

// Period is one hour, day or month.
type Period struct {
	Start  time.Time `json:"start"`
	Clicks int64     `json:"clicks"`
	Bots   int64     `json:"bots"`
}

// Share counts the clicks that have one value, such as one country.
type Share struct {
	Name   string `json:"name"`
	Clicks int64  `json:"clicks"`
}

// TopLink is one of the most clicked links.
type TopLink struct {
	Key      string `json:"key"`
	Domain   string `json:"domain"`
	ShortURL string `json:"short_url"`
	Clicks   int64  `json:"clicks"`
}

// Breakdown is one of the ways in which stats divide their clicks.
type Breakdown struct {
	Name   string
	Shares []Share
}

// Breakdowns returns all breakdowns of the stats, in the order in which they are shown.
func (s Stats) Breakdowns() []Breakdown {
	links := make([]Share, len(s.TopLinks))
	for i, link := range s.TopLinks {
		links[i] = Share{Name: link.ShortURL, Clicks: link.Clicks}
	}
	return []Breakdown{
		{"link", links}, {"branch", s.Branches}, {"country", s.Countries}, {"referrer", s.Referrers},
		{"device", s.Devices}, {"browser", s.Browsers}, {"system", s.Systems},
	}
}

// PeriodName returns the start of a period as a month, a date or a time, depending on the interval.
func (s Stats) PeriodName(period Period) string {
	switch s.Interval {
	case "month":
		return period.Start.Format("2006-01")
	case "day":
		return period.Start.Format(time.DateOnly)
	}
	return period.Start.Format(time.RFC3339)
}

// Stats returns the clicks of a link, or of all links that match a filter. If the query has no Wait, it follows a long
// report to its end. Otherwise it may return an *Unfinished.
func (c *Client) Stats(ctx context.Context, query StatsQuery) (Stats, error) {
	values := query.Filter.Values()
	maps.Copy(values, url.Values{
		"from": {query.From}, "to": {query.To}, "interval": {query.Interval}, "tz": {query.TimeZone}, "top": {positive(query.Top)},
		"group_by": {query.GroupBy}, "compare": {query.Compare},
	})
	if query.Key != "" {
		return call[Stats](ctx, c, request{method: http.MethodGet, path: withQuery(linkPath(query.Key)+"/stats", values)})
	}
	return follow[Stats](ctx, c, "stats", values, query.Patience)
}
