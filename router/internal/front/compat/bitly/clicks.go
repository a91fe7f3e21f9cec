package bitly

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front/compat"
)

const (
	// allTime is the value of the parameter "units" that asks for all clicks since the link was created.
	allTime  = -1
	maxUnits = 10_000
)

// span is the time range of a query for clicks. It is a number of units (hours, days, weeks or months), of which the
// last contains the reference time. Units begin and end in the reference time's UTC offset.
type span struct {
	Unit      string `json:"unit"`
	Units     int    `json:"units"`
	Reference string `json:"unit_reference"`

	reference time.Time
}

func readSpan(query compat.Parameters, now time.Time) (span, error) {
	unit, unitErr := query.Choice("unit", "day", "hour", "week", "month")
	units, unitsErr := query.Number("units", allTime, allTime, maxUnits)
	if units == 0 {
		unitsErr = api.FieldErrorf(http.StatusBadRequest, "units", "must be at least 1, or -1 for all time")
	}
	reference := now.UTC()
	if typed := query.Get("unit_reference"); typed != "" {
		var err error
		// The time is parsed with UTC as its location. Otherwise Go would give it the local zone if the offsets happen
		// to match, and that zone's daylight saving time would shift the units.
		if reference, err = time.ParseInLocation(time.RFC3339, compat.RFC3339(typed), time.UTC); err != nil {
			return span{}, api.FieldErrorf(http.StatusBadRequest, "unit_reference", "must be a time such as 2030-06-01T12:00:00+0000")
		}
	}
	over := span{Unit: unit, Units: units, Reference: reference.Format(timeLayout), reference: reference}
	return over, cmp.Or(unitErr, unitsErr)
}

// start returns the beginning of the unit that contains moment, moved back by the given number of units. Weeks begin on
// Monday.
func (s span) start(moment time.Time, before int) time.Time {
	moment = moment.In(s.reference.Location())
	year, month, day := moment.Date()
	switch s.Unit {
	case "hour":
		return moment.Truncate(time.Hour).Add(-time.Duration(before) * time.Hour)
	case "week":
		day -= (int(moment.Weekday())+6)%7 + 7*before
	case "month":
		month -= time.Month(before)
		day = 1
	default:
		day -= before
	}
	return time.Date(year, month, day, 0, 0, 0, 0, moment.Location())
}

type bucket struct {
	Date   string `json:"date"`
	Clicks int64  `json:"clicks"`
}

// buckets returns the link that the request names, and its clicks in each unit of the span, newest first. It returns no
// more than most units. A span of all time begins when the link was created.
func (s server) buckets(c compat.Call, over span, most int) (api.Link, []bucket, error) {
	found, caller, err := s.findFor(c, access.ReadClicks, compat.Name(c.HTTP))
	from := over.start(found.CreatedAt, 0)
	if over.Units != allTime {
		from = over.start(over.reference, over.Units-1)
	}
	if most <= maxUnits {
		from = slices.MaxFunc([]time.Time{from, over.start(over.reference, most-1)}, time.Time.Compare)
	}
	buckets := []bucket{}
	if err != nil || from.After(over.reference) {
		return found, buckets, err
	}
	query := api.StatsQuery{
		Key: found.Key, Interval: over.Unit, TimeZone: over.reference.Format("Z07:00"),
		From: from.Format(time.RFC3339), To: over.reference.Add(time.Second).Format(time.RFC3339),
	}
	if over.Unit == "week" {
		query.Interval = "day"
	}
	counted, err := s.Stats.Get(c.Ctx, caller, query)
	for _, period := range slices.Backward(counted.Series) {
		date := over.start(period.Start, 0).Format(timeLayout)
		if len(buckets) == 0 || buckets[len(buckets)-1].Date != date {
			buckets = append(buckets, bucket{Date: date})
		}
		buckets[len(buckets)-1].Clicks += period.Clicks
	}
	return found, buckets, err
}

func (s server) clicks(c compat.Call) error {
	over, spanErr := readSpan(c.Query, s.Stats.Clock())
	size, sizeErr := c.Query.Number("size", math.MaxInt, 1, maxUnits)
	if err := cmp.Or(spanErr, sizeErr); err != nil {
		return err
	}
	_, buckets, err := s.buckets(c, over, size)
	return respond(c, http.StatusOK, struct {
		Clicks []bucket `json:"link_clicks"`
		span
	}{buckets, over}, err)
}

// summary replies with a link's total clicks in a span. Imported clicks have no dates, so they are included only in a
// span of all time.
func (s server) summary(c compat.Call) error {
	over, err := readSpan(c.Query, s.Stats.Clock())
	if err != nil {
		return err
	}
	summed := over
	if over.Units == allTime {
		// Every unit gives the same total, and hourly tallies are not kept for long.
		summed.Unit = "month"
	}
	found, buckets, err := s.buckets(c, summed, math.MaxInt)
	var total int64
	// If there are no buckets, the span ends before the link was created.
	if over.Units == allTime && len(buckets) > 0 {
		total = found.ImportedClicks
	}
	for _, one := range buckets {
		total += one.Clicks
	}
	return respond(c, http.StatusOK, struct {
		Total int64 `json:"total_clicks"`
		span
	}{total, over}, err)
}
