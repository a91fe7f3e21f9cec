package bitly

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/router/internal/front/compat"
)

const (
	allTime  = -1
	maxUnits = 10_000
)

// span is the units that end with that of a reference time, in its offset.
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
		// In UTC, or an offset that the local zone happens to have would bring that zone's summer time with it.
		if reference, err = time.ParseInLocation(time.RFC3339, compat.RFC3339(typed), time.UTC); err != nil {
			return span{}, api.FieldErrorf(http.StatusBadRequest, "unit_reference", "must be a time such as 2030-06-01T12:00:00+0000")
		}
	}
	return span{Unit: unit, Units: units, Reference: reference.Format(timeLayout), reference: reference}, cmp.Or(unitErr, unitsErr)
}

// start returns when the unit begins that lies so many before that of a time. Weeks begin on Monday.
func (s span) start(moment time.Time, before int) time.Time {
	moment = moment.In(s.reference.Location())
	year, month, day := moment.Date()
	switch s.Unit {
	case "hour":
		return moment.Truncate(time.Hour).Add(-time.Duration(before) * time.Hour)
	case "week":
		day -= (int(moment.Weekday())+6)%7 + 7*before
	case "month":
		month, day = month-time.Month(before), 1
	default:
		day -= before
	}
	return time.Date(year, month, day, 0, 0, 0, 0, moment.Location())
}

type bucket struct {
	Date   string `json:"date"`
	Clicks int64  `json:"clicks"`
}

// buckets returns at most so many, newest first. All time begins when the link was made.
func (s server) buckets(c compat.Call, over span, most int) (api.Link, []bucket, error) {
	found, caller, err := s.find(c, compat.Name(c.HTTP))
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
		if date := over.start(period.Start, 0).Format(timeLayout); len(buckets) == 0 || buckets[len(buckets)-1].Date != date {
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

// summary counts imported clicks, which have no dates, only for all time.
func (s server) summary(c compat.Call) error {
	over, err := readSpan(c.Query, s.Stats.Clock())
	if err != nil {
		return err
	}
	summed := over
	if over.Units == allTime {
		summed.Unit = "month" // any unit gives the same sum, and hours are not kept for long
	}
	found, buckets, err := s.buckets(c, summed, math.MaxInt)
	var total int64
	if over.Units == allTime && len(buckets) > 0 { // else it ends before the link was made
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
