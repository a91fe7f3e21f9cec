package stats

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a static binary cannot count on the system's

	"shortring/internal/api"
	"shortring/internal/clicks"
)

// maxPeriods is 27 years of days.
const maxPeriods = 10_000

// maxOffsetSeconds is that of the furthest zone. The parser takes more than JSON can spell.
const maxOffsetSeconds = 14 * 3600

// interval is the length of a series' periods.
type interval struct {
	// start returns when the period begins that lies so many after the one of a time.
	start func(t time.Time, after int) time.Time
	// usual is how many periods a range has if its beginning is left out.
	usual int
}

var intervals = map[string]interval{
	"hour": {usual: 24, start: func(t time.Time, after int) time.Time {
		return t.Truncate(time.Hour).Add(time.Duration(after) * time.Hour)
	}},
	"day": {usual: 30, start: dayStart},
	"month": {usual: 12, start: func(t time.Time, after int) time.Time {
		return midnight(t.Year(), t.Month()+time.Month(after), 1, t.Location())
	}},
}

func dayStart(t time.Time, after int) time.Time {
	return midnight(t.Year(), t.Month(), t.Day()+after, t.Location())
}

// midnight is a date's first moment, also where the clocks skip 00:00.
func midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Day() != time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() {
		_, start = start.ZoneBounds()
	}
	return start
}

// periods is the range of a query, cut up.
type periods struct {
	interval string
	zone     *time.Location
	// edges are where each period begins, and then where the last ends.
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
		if p.edges = append(p.edges, edge); len(p.edges) > maxPeriods {
			return p, api.FieldErrorf(http.StatusBadRequest, "interval", "gives more than %d periods; choose a longer one, or a shorter range", maxPeriods)
		}
	}
	p.edges = append(p.edges, to)
	if slices.ContainsFunc(p.edges, func(edge time.Time) bool { return edge.Unix()%3600 != 0 }) {
		p.notes = append(p.notes, "Clicks are kept by the hour of UTC, so in this time zone each day begins up to 45 minutes early.")
	}
	return p, nil
}

// parseRange widens the range to the hours, or the days, in which clicks are kept.
func (p *periods) parseRange(query api.StatsQuery, step interval, now time.Time) (from, to time.Time, err error) {
	if to = step.start(now, 1); strings.TrimSpace(query.To) != "" {
		if to, err = parseMoment(query.To, p.zone, 1); err != nil {
			return from, to, api.Invalid("to", err)
		}
	}
	if from = step.start(to.Add(-time.Nanosecond), 1-step.usual); strings.TrimSpace(query.From) != "" {
		if from, err = parseMoment(query.From, p.zone, 0); err != nil {
			return from, to, api.Invalid("from", err)
		}
	}
	if !from.Before(to) {
		return from, to, api.FieldErrorf(http.StatusBadRequest, "from", "must be before to, which is %s", to.Format(time.RFC3339))
	}
	hoursBegin := clicks.HourOf(now.Add(-clicks.HoursKept)).Midnight().Start()
	if p.interval == "hour" && from.Before(hoursBegin) {
		return from, to, api.FieldErrorf(http.StatusBadRequest, "interval", "cannot be hour before %s: older clicks are kept by the day", hoursBegin.Format(time.RFC3339))
	}
	if _, offset := from.Zone(); offset != 0 && from.Before(hoursBegin) {
		p.notes = append(p.notes, "Clicks older than 30 days are kept by the day of UTC, and each such day counts for the date that has most of it.")
	}
	widen := func(edge time.Time, after int) time.Time {
		unit := intervals["hour"]
		if edge.Before(hoursBegin) || p.interval != "hour" && edge.Equal(dayStart(edge, 0)) {
			unit = intervals["day"]
		}
		if start := unit.start(edge, 0); start.Equal(edge) {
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

// lostPlus finds an offset whose "+" was not escaped in a query, and so became a space.
var lostPlus = regexp.MustCompile(`^(.*:\d\d(?:\.\d+)?) (\d\d:\d\d)$`)

// parseMoment reads a time, or a date, which stands for the start of the day that lies so many after it.
func parseMoment(typed string, zone *time.Location, daysAfter int) (time.Time, error) {
	text := strings.Replace(lostPlus.ReplaceAllString(strings.ToUpper(strings.TrimSpace(typed)), "$1+$2"), " ", "T", 1)
	for _, layout := range []string{time.DateOnly, time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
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
		if _, offset := sample.Zone(); err == nil && max(offset, -offset) <= maxOffsetSeconds {
			return time.FixedZone(text, offset), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%.40q is neither a time zone such as Europe/Berlin, with its capitals, nor an offset such as +02:00", typed)
	}
	return zone, nil
}
