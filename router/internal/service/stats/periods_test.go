package stats

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// typedAt is the time of every query in these tests.
var typedAt = time.Date(2025, time.April, 10, 15, 20, 0, 0, time.UTC)

func parseTyped(t *testing.T, typed string) (periods, error) {
	t.Helper()
	query, err := url.ParseQuery(typed)
	testkit.Must(t, err)
	return parsePeriods(api.StatsQuery{
		From: query.Get("from"), To: query.Get("to"), Interval: query.Get("interval"), TimeZone: query.Get("tz"),
	}, typedAt)
}

func TestRangesAreCutIntoPeriods(t *testing.T) {
	for _, c := range []struct {
		query, from, to string
		periods         int
		note            string
	}{
		{"", "2025-03-12T00:00:00Z", "2025-04-11T00:00:00Z", 30, ""},
		{"interval=HOUR", "2025-04-09T16:00:00Z", "2025-04-10T16:00:00Z", 24, ""},
		{"interval=month", "2024-05-01T00:00:00Z", "2025-05-01T00:00:00Z", 12, ""},
		{"from=2025-04-01&to=2025-04-01", "2025-04-01T00:00:00Z", "2025-04-02T00:00:00Z", 1, ""},
		{"to=2024-02-29", "2024-01-31T00:00:00Z", "2024-03-01T00:00:00Z", 30, ""},
		{"from=2025-01-31&to=2025-03-01&interval=month", "2025-01-31T00:00:00Z", "2025-03-02T00:00:00Z", 3, ""},
		// Times widen to whole hours, or to whole days where the hourly tallies have been merged into daily ones. The
		// "+" is not escaped, so it arrives as a space.
		{"from=2025-04-01T10:30:00+02:00&to=2025-04-01 11:01&interval=hour", "2025-04-01T08:00:00Z", "2025-04-01T12:00:00Z", 4, ""},
		{"from=2025-01-01t10:30:00.5z&to=2025-01-02T01:00Z", "2025-01-01T00:00:00Z", "2025-01-03T00:00:00Z", 2, ""},
		// These are days of 23 and of 25 hours, and a day that has no midnight.
		{"from=2025-03-30&to=2025-03-30&interval=hour&tz=Europe/Berlin", "2025-03-30T00:00:00+01:00", "2025-03-31T00:00:00+02:00", 23, ""},
		{"from=2025-04-06&to=2025-04-06&interval=hour&tz=Australia/Sydney", "2025-04-06T00:00:00+11:00", "2025-04-07T00:00:00+10:00", 25, ""},
		{"from=2024-09-08&to=2024-09-09&tz=America/Santiago", "2024-09-08T01:00:00-03:00", "2024-09-10T00:00:00-03:00", 2, "day of UTC"},
		{"from=2025-04-10&tz=+02:00", "2025-04-10T00:00:00+02:00", "2025-04-11T00:00:00+02:00", 1, ""},
		{"from=2025-04-10&tz=Asia/Kolkata", "2025-04-10T00:00:00+05:30", "2025-04-11T00:00:00+05:30", 1, "45 minutes"},
		{"from=2025-04-08T10:00Z&to=2025-04-09T10:00Z&tz=Asia/Kolkata", "2025-04-08T15:30:00+05:30", "2025-04-09T15:30:00+05:30", 2, "45 minutes"},
	} {
		p, err := parseTyped(t, c.query)
		testkit.Must(t, err)
		testkit.Equal(t, c.query+": from", p.edges[0].Format(time.RFC3339), c.from)
		testkit.Equal(t, c.query+": to", p.edges[len(p.edges)-1].Format(time.RFC3339), c.to)
		testkit.Equal(t, c.query+": periods", len(p.edges)-1, c.periods)
		notes := strings.Join(p.notes, " ")
		if !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: the notes are %q, want %q", c.query, notes, c.note)
		}
	}
}

func TestBadRangesNameTheirCause(t *testing.T) {
	for query, want := range map[string]string{
		"from=yesterday":                `from "yesterday" is neither a date`,
		"from=01/02/2025":               "from \"01/02/2025\" is neither",
		"to=2025-02-30":                 `to "2025-02-30" is neither`,
		"from=1969-12-31":               "between the years",
		"to=9999-12-31":                 "between the years",
		"from=2025-04-02&to=2025-04-01": "from must be before to",
		"from=1970-01-01":               "more than 10000 periods",
		"from=2025-01-01&interval=hour": "older clicks are kept by the day",
		"interval=week":                 "interval must be hour, day or month",
		"tz=Berlin":                     "such as Europe/Berlin",
		"tz=Local":                      "such as Europe/Berlin",
		"tz=-24:00":                     "such as +02:00",
	} {
		_, err := parseTyped(t, query)
		problem, ok := errors.AsType[*api.Problem](err)
		if !ok || problem.Status != 400 || !strings.Contains(problem.Detail, want) {
			t.Errorf("%s: got %v, want a 400 with %q", query, err, want)
		}
	}
}

func TestThePreviousRangeIsAsLongAndEndsWhereTheRangeBegins(t *testing.T) {
	for query, want := range map[string]string{
		"":                              "2025-02-10T00:00:00Z",
		"interval=hour":                 "2025-04-08T16:00:00Z",
		"from=2025-03-01&to=2025-03-31": "2025-01-29T00:00:00Z",
		// A month is compared with a month, however many days that has.
		"from=2025-03-01&to=2025-03-31&interval=month": "2025-02-01T00:00:00Z",
		// The clocks go forward on 30 March, so these three days have an hour more than the three before them.
		"from=2025-04-01&to=2025-04-03&tz=Europe/Berlin":                "2025-03-29T00:00:00+01:00",
		"from=2025-03-29&to=2025-04-02&tz=Europe/Berlin&interval=month": "2025-03-24T00:00:00+01:00",
		"from=2025-04-09T06:00:00Z&to=2025-04-10T12:00:00Z":             "2025-04-08T00:00:00Z",
	} {
		present, err := parseTyped(t, query)
		testkit.Must(t, err)
		previous, err := present.previous(present.edges[0])
		testkit.Must(t, err)
		testkit.Equal(t, "the start before "+query, previous.edges[0].Format(time.RFC3339), want)
		testkit.Equal(t, "the end before "+query, previous.edges[len(previous.edges)-1], present.edges[0])
	}
}

func TestAComparisonSaysIfDaysOfItsRangeAreStillToCome(t *testing.T) {
	for query, want := range map[string]bool{"": false, "interval=hour": false, "interval=month": true, "to=2025-04-11": true} {
		present, err := parseTyped(t, query)
		testkit.Must(t, err)
		previous, err := present.previous(typedAt)
		testkit.Must(t, err)
		testkit.Equal(t, "the note for "+query, strings.Contains(strings.Join(previous.notes, " "), "still to come"), want)
	}
}
