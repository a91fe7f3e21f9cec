package stats

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // This embeds the time zones, because a static binary may run on a system that has none.

	"shortring/internal/api"
	"shortring/internal/clicks"
)

// maxPeriods limits the number of periods in one series. It allows about 27 years of days.
const maxPeriods = 10_000

// maxOffsetSeconds is the largest offset from UTC that a real time zone has. It is checked because time.Parse accepts
// offsets that cannot be encoded as JSON.
const maxOffsetSeconds = 14 * 3600

// interval describes one choice for the length of the periods in a series: an hour, a day or a month.
type interval struct {
	// start returns the beginning of the period that contains t, moved forward by the given number of periods.
	start func(t time.Time, after int) time.Time
	// defaultCount is how many periods a range has if the query does not give its beginning.
	defaultCount int
}

var intervals = map[string]interval{
	"hour": {defaultCount: 24, start: func(t time.Time, after int) time.Time {
		return t.Truncate(time.Hour).Add(time.Duration(after) * time.Hour)
	}},
	"day": {defaultCount: 30, start: dayStart},
	"month": {defaultCount: 12, start: func(t time.Time, after int) time.Time {
		return midnight(t.Year(), t.Month()+time.Month(after), 1, t.Location())
	}},
}

func dayStart(t time.Time, after int) time.Time {
	return midnight(t.Year(), t.Month(), t.Day()+after, t.Location())
}

// midnight returns the first moment of a date in a zone, even on a day when the clocks skip 00:00.
func midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Day() != time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() {
		_, start = start.ZoneBounds()
	}
	return start
}

// periods is the time range of a query, divided into periods.
type periods struct {
	interval string
	zone     *time.Location
	// edges holds the start of each period, followed by the end of the last period.
	edges []time.Time
	notes []string
}

func parsePeriods(query api.StatsQuery, now time.Time) (p periods, err error) {
	p.interval = cmp.Or(strings.ToLower(strings.TrimSpace(query.Interval)), "day")
	step, known := intervals[p.interval]
	if !known {
		return p, api.FieldErrorf(http.StatusBadRequest, "interval", "must be hour, day or month")
	}
	if p.zone, err = parseZone(query.TimeZone); err != nil {
		return p, api.Invalid("tz", err)
	}
	from, to, err := p.parseRange(query, step, now.In(p.zone))
	if err != nil {
		return p, err
	}
	for edge := from; edge.Before(to); edge = step.start(edge, 1) {
		p.edges = append(p.edges, edge)
		if len(p.edges) > maxPeriods {
			return p, api.FieldErrorf(http.StatusBadRequest, "interval",
				"gives more than %d periods; choose a longer one, or a shorter range", maxPeriods)
		}
	}
	p.edges = append(p.edges, to)
	if slices.ContainsFunc(p.edges, func(edge time.Time) bool { return edge.Unix()%3600 != 0 }) {
		p.notes = append(p.notes,
			"Clicks are kept by the hour of UTC, so in this time zone each day begins up to 45 minutes early.")
	}
	return p, nil
}

// parseRange returns the start and the end of the query's range, with defaults for those that are left out. It widens
// the range to whole hours, because clicks are tallied by the hour, or to whole days where the clicks are so old that
// they are tallied by the day.
func (p *periods) parseRange(query api.StatsQuery, step interval, now time.Time) (from, to time.Time, err error) {
	to = step.start(now, 1)
	if strings.TrimSpace(query.To) != "" {
		if to, err = parseMoment(query.To, p.zone, 1); err != nil {
			return from, to, api.Invalid("to", err)
		}
	}
	from = step.start(to.Add(-time.Nanosecond), 1-step.defaultCount)
	if strings.TrimSpace(query.From) != "" {
		if from, err = parseMoment(query.From, p.zone, 0); err != nil {
			return from, to, api.Invalid("from", err)
		}
	}
	if !from.Before(to) {
		return from, to, api.FieldErrorf(http.StatusBadRequest, "from",
			"must be before to, which is %s", to.Format(time.RFC3339))
	}
	hoursBegin := clicks.HourOf(now.Add(-clicks.HoursKept)).Midnight().Start()
	if p.interval == "hour" && from.Before(hoursBegin) {
		return from, to, api.FieldErrorf(http.StatusBadRequest, "interval",
			"cannot be hour before %s: older clicks are kept by the day", hoursBegin.Format(time.RFC3339))
	}
	_, offset := from.Zone()
	if offset != 0 && from.Before(hoursBegin) {
		p.notes = append(p.notes,
			"Clicks older than 30 days are kept by the day of UTC, and each such day counts for the date that has most of it.")
	}
	widen := func(edge time.Time, after int) time.Time {
		unit := intervals["hour"]
		if edge.Before(hoursBegin) || p.interval != "hour" && edge.Equal(dayStart(edge, 0)) {
			unit = intervals["day"]
		}
		if unit.start(edge, 0).Equal(edge) {
			return edge
		}
		return unit.start(edge, after)
	}
	return widen(from, 0), widen(to, 1), nil
}

func (p *periods) hours() []clicks.Hour {
	hours := make([]clicks.Hour, len(p.edges))
	for i, edge := range p.edges {
		hours[i] = clicks.HourOf(edge)
	}
	return hours
}

// unescapedPlus matches a time whose offset began with a "+" that was not escaped in the URL, and so became a space.
var unescapedPlus = regexp.MustCompile(`^(.*:\d\d(?:\.\d+)?) (\d\d:\d\d)$`)

// parseMoment parses a time or a date. For a date, it returns the start of the day that is daysAfter days later, so
// that the end of a range can include the date itself.
func parseMoment(typed string, zone *time.Location, daysAfter int) (time.Time, error) {
	text := strings.ToUpper(strings.TrimSpace(typed))
	text = unescapedPlus.ReplaceAllString(text, "$1+$2")
	text = strings.Replace(text, " ", "T", 1)
	layouts := []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"}
	for _, layout := range layouts {
		moment, err := time.ParseInLocation(layout, text, zone)
		switch {
		case err != nil:
			continue
		case moment.Year() < 1970 || moment.Year() > 9998:
			return moment, fmt.Errorf("%.40q is not between the years 1970 and 9998", typed)
		case layout == time.DateOnly:
			date, _ := time.Parse(layout, text)
			return midnight(date.Year(), date.Month(), date.Day()+daysAfter, zone), nil
		}
		return moment.In(zone), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is neither a date such as 2030-06-01 nor a time such as 2030-06-01T12:00:00Z", typed)
}

func parseZone(typed string) (*time.Location, error) {
	name := strings.TrimSpace(typed)
	if name == "" || strings.EqualFold(name, "UTC") || strings.EqualFold(name, "Z") {
		return time.UTC, nil
	}
	for _, text := range []string{name, "+" + name} {
		sample, err := time.Parse("-07:00", text)
		_, offset := sample.Zone()
		if err == nil && max(offset, -offset) <= maxOffsetSeconds {
			return time.FixedZone(text, offset), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%.40q is neither a time zone such as Europe/Berlin, with its capitals, nor an offset such as +02:00", typed)
	}
	return zone, nil
}
