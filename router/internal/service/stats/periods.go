package stats

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/router/internal/service/moments"
)

// maxPeriods limits the number of periods in one series. It allows about 27 years of days.
const maxPeriods = 10_000

// dayLength is the length of a day on which the clocks do not change.
const dayLength = 24 * time.Hour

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
		return moments.Midnight(t.Year(), t.Month()+time.Month(after), 1, t.Location())
	}},
}

func dayStart(t time.Time, after int) time.Time {
	return moments.Midnight(t.Year(), t.Month(), t.Day()+after, t.Location())
}

func isMidnight(t time.Time) bool {
	return dayStart(t, 0).Equal(t)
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
	if p.zone, err = moments.ParseZone(query.TimeZone); err != nil {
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
		if to, err = moments.Parse(query.To, p.zone, 1); err != nil {
			return from, to, api.Invalid("to", err)
		}
	}
	from = step.start(to.Add(-time.Nanosecond), 1-step.defaultCount)
	if strings.TrimSpace(query.From) != "" {
		if from, err = moments.Parse(query.From, p.zone, 0); err != nil {
			return from, to, api.Invalid("from", err)
		}
	}
	if !from.Before(to) {
		return from, to, api.FieldErrorf(http.StatusBadRequest, "from",
			"must be before to, which is %s", to.Format(time.RFC3339))
	}
	hoursBegin := hoursBegin(now)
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
		if edge.Before(hoursBegin) || p.interval != "hour" && isMidnight(edge) {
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

// previous returns the periods that end where these begin. They are as many periods, or else as many days, or else as
// long.
func (p *periods) previous(now time.Time) (periods, error) {
	from, to := p.edges[0], p.edges[len(p.edges)-1]
	step := intervals[p.interval]
	earlier := periods{interval: p.interval, zone: p.zone}
	start := from.Add(-to.Sub(from))
	switch {
	case step.start(from, 0).Equal(from) && step.start(to, 0).Equal(to):
		start = step.start(from, 1-len(p.edges))
	case isMidnight(from) && isMidnight(to):
		// A day on which the clocks change is an hour longer or shorter.
		start = dayStart(from, -int(to.Sub(from).Round(dayLength)/dayLength))
	}
	if start.Unix() < 0 {
		return earlier, api.FieldErrorf(http.StatusBadRequest, "compare", "gives a range that begins before 1970")
	}
	for edge := start; edge.Before(from); edge = step.start(edge, 1) {
		earlier.edges = append(earlier.edges, edge)
	}
	earlier.edges = append(earlier.edges, from)
	splitsDays := p.interval == "hour" || !isMidnight(start) || !isMidnight(from)
	if splitsDays && start.Before(hoursBegin(now)) {
		earlier.notes = append(earlier.notes,
			"The previous range has clicks that are older than 30 days. Those are kept by the day, and count at its noon in UTC.")
	}
	if to.Sub(now) > dayLength+time.Hour {
		earlier.notes = append(earlier.notes, "Some days of this range are still to come, so it has had less time than the previous one.")
	}
	return earlier, nil
}

// hoursBegin returns the time from which clicks are still kept by the hour.
func hoursBegin(now time.Time) time.Time {
	return clicks.HourOf(now.Add(-clicks.HoursKept)).Midnight().Start()
}
