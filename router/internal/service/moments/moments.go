// Package moments reads the dates, times and time zones that users give in queries.
package moments

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // This embeds the time zones, because a static binary may run on a system that has none.
)

// maxOffsetSeconds is the largest offset from UTC that a real time zone has. It is checked because time.Parse accepts
// offsets that cannot be encoded as JSON.
const maxOffsetSeconds = 14 * 3600

// Midnight returns the first moment of a date in a zone, even on a day when the clocks skip 00:00.
func Midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Day() != time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Day() {
		_, start = start.ZoneBounds()
	}
	return start
}

// unescapedPlus matches a time whose offset began with a "+" that was not escaped in the URL, and so became a space.
var unescapedPlus = regexp.MustCompile(`^(.*:\d\d(?:\.\d+)?) (\d\d:\d\d)$`)

// Parse parses a time or a date. For a date, it returns the start of the day that is daysAfter days later, so
// that the end of a range can include the date itself.
func Parse(typed string, zone *time.Location, daysAfter int) (time.Time, error) {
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
			return Midnight(date.Year(), date.Month(), date.Day()+daysAfter, zone), nil
		}
		return moment.In(zone), nil
	}
	return time.Time{}, fmt.Errorf("%.40q is neither a date such as 2030-06-01 nor a time such as 2030-06-01T12:00:00Z", typed)
}

// ParseZone parses the name of a time zone, or an offset from UTC. Empty text means UTC.
func ParseZone(typed string) (*time.Location, error) {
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
