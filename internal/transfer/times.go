package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary cannot count on the system's

	"golang.org/x/text/unicode/norm"
)

var (
	unixTime   = regexp.MustCompile(`^(\d{9,10})(?:\.(\d+)|(\d{3}))?$`)
	serialDate = regexp.MustCompile(`^\d{5}(?:[.,]\d+)?$`)
	// timeOfDay has the hour, minute, second, fraction, half of the day, zone's name and offset.
	timeOfDay = regexp.MustCompile(`(?:T|[ ,]+(?:AT )?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([AP])\.?M\b\.?)? ?([A-Z]{1,5})? ?` +
		`([+-]\d{1,2}(?::?\d\d)?)?(?: \(.*\)| [A-Z]{3,5})?( |$)`)
	realOffset  = regexp.MustCompile(`^[+-](?:0?\d|1[0-4])(?::?[0-5]\d)?$`)
	yearLast    = regexp.MustCompile(`^(\d{1,2})([./-]) ?(\d{1,2})[./-] ?(\d{4}|\d\d)$`)
	dateFrills  = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(\d)(?:ST|ND|RD|TH)\b|(SEP)T\b\.?|([A-Z])\.|,`)
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2006年1月2日",
		"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006",
	}
	errNoTime = errors.New("is no date or time that is known; write it as 2030-06-01T12:00:00Z")
)

// sighting is the first place where a file did something.
type sighting struct {
	line int
	text string
}

func (s *sighting) see(at sighting) {
	if s.line == 0 {
		*s = at
	}
}

// calendar reads times, and remembers what it had to assume.
type calendar struct {
	zone  *time.Location
	order DateOrder
	// shown is the order that the file's own dates show, once it has been read through.
	shown DateOrder

	zoneless, assumedUTC         sighting
	dayFirst, monthFirst, either sighting
}

// settle ends the first pass.
func (c *calendar) settle() error {
	var doubts []error
	// Nobody writes the month first with dots.
	dotted := strings.Contains(c.either.text[:min(3, len(c.either.text))], ".")
	switch day, month := c.dayFirst.line > 0, c.monthFirst.line > 0; {
	case c.order != "" || c.either.line == 0:
	case month && !day:
		c.shown = MonthFirst
	case !month && (day || dotted):
		c.shown = DayFirst
	default:
		cause := "no other row shows which"
		if day {
			cause = fmt.Sprintf("lines %d and %d disagree", c.dayFirst.line, c.monthFirst.line)
		}
		doubts = append(doubts, &Ambiguity{
			Line: c.either.line, Cause: fmt.Sprintf("%q may have the day or the month first, and %s", c.either.text, cause),
			Flag: "date-order", Example: "dmy (or mdy)",
		})
	}
	if c.zoneless.line > 0 {
		doubts = append(doubts, &Ambiguity{
			Line: c.zoneless.line, Cause: fmt.Sprintf("%q does not say its offset from UTC", c.zoneless.text), Flag: "timezone", Example: "Europe/Berlin (or UTC)",
		})
	}
	return errors.Join(doubts...)
}

// parse reads a time. A bare date is that day's first second, or for an expiry its last.
func (c *calendar) parse(typed sighting, utc, endOfDay bool) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, typed.text); err == nil {
		return at.UTC(), nil
	}
	text := strings.ToUpper(strings.Join(strings.Fields(norm.NFKC.String(typed.text)), " "))
	if parts := unixTime.FindStringSubmatch(text); parts != nil {
		return time.Unix(int64(number(parts[1])), int64(nanoseconds(parts[2]+parts[3]))).UTC(), nil
	}
	if serialDate.MatchString(text) {
		text = spellSerial(text)
		typed.text = text // nobody would know the cell by its number
	}
	clock := timeOfDay.FindStringSubmatch(text)
	if clock != nil {
		text = strings.Replace(text, clock[0], " ", 1)
	}
	day, err := c.parseDate(strings.Join(strings.Fields(dateFrills.ReplaceAllString(text, "$1$2$3 ")), " "), typed)
	switch {
	case err != nil:
		return time.Time{}, err
	case clock == nil && endOfDay:
		return time.Date(day.Year(), day.Month(), day.Day(), 23, 59, 59, 0, cmp.Or(c.zone, time.UTC)).UTC(), nil
	case clock == nil:
		return time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, cmp.Or(c.zone, time.UTC)).UTC(), nil
	}
	hour, minute, second, half := number(clock[1]), number(clock[2]), number(clock[3]), clock[5]
	if hour > 23 || minute > 59 || second > 59 || half == "A" && hour > 12 || clock[7] != "" && !realOffset.MatchString(clock[7]) {
		return time.Time{}, errNoTime
	}
	if half == "A" {
		hour %= 12
	} else if half == "P" && hour < 12 {
		hour += 12
	}
	at := time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, nanoseconds(clock[4]), c.zoneOf(clock[6], clock[7], typed, utc))
	if name, _ := at.Zone(); c.zone != nil && at.Location() == c.zone && clock[6] != "" && clock[7] == "" && !meansUTC(clock[6]) && clock[6] != name {
		return time.Time{}, fmt.Errorf("is in %s, but %s is then in %s", clock[6], c.zone, name)
	}
	return at.UTC(), nil
}

func meansUTC(name string) bool {
	return name == "Z" || name == "UTC" || name == "GMT"
}

// zoneOf trusts no other name than UTC's, since CST and IST each stand for three zones.
func (c *calendar) zoneOf(name, offset string, typed sighting, utc bool) *time.Location {
	switch {
	case offset != "":
		hours, minutes := strings.Replace(offset[1:], ":", "", 1), ""
		if len(hours) > 2 {
			hours, minutes = hours[:len(hours)-2], hours[len(hours)-2:]
		}
		return time.FixedZone("", number(offset[:1]+"1")*(number(hours)*3600+number(minutes)*60))
	case meansUTC(name):
	case c.zone != nil:
		return c.zone
	case utc && name == "":
		c.assumedUTC.see(typed)
	default:
		c.zoneless.see(typed)
	}
	return time.UTC
}

func (c *calendar) parseDate(text string, typed sighting) (time.Time, error) {
	parts := yearLast.FindStringSubmatch(text)
	if parts == nil {
		for _, layout := range dateLayouts {
			if day, err := time.Parse(layout, text); err == nil {
				return day, nil
			}
		}
		return time.Time{}, errNoTime
	}
	first, second, year, order := number(parts[1]), number(parts[3]), "2006", c.order
	if len(parts[4]) == 2 {
		if year = "06"; parts[2] == "-" && order == "" { // 25-03-14 may as well begin with its year
			return time.Time{}, errNoTime
		}
	}
	seen := &c.either
	switch {
	case first > 12:
		seen, order = &c.dayFirst, cmp.Or(order, DayFirst)
	case second > 12:
		seen, order = &c.monthFirst, cmp.Or(order, MonthFirst)
	}
	layout := "2 1 "
	if cmp.Or(order, c.shown) == MonthFirst {
		layout = "1 2 "
	}
	day, err := time.Parse(layout+year, parts[1]+" "+parts[3]+" "+parts[4])
	switch {
	case err != nil && c.order != "":
		return day, fmt.Errorf("is no date in the order %s", c.order)
	case err != nil:
		return day, errNoTime
	case first != second:
		seen.see(typed)
	}
	return day, nil
}

// spellSerial writes out a spreadsheet's count of days.
func spellSerial(text string) string {
	days, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // it has matched serialDate
	whole, part := math.Modf(days)
	at := time.Date(1899, 12, 30+int(whole), 0, 0, 0, 0, time.UTC)
	if part == 0 {
		return at.Format(time.DateOnly)
	}
	return at.Add(time.Duration(part * float64(24*time.Hour)).Round(time.Millisecond)).Format("2006-01-02 15:04:05.000")
}

// number reads digits that a pattern has matched. None are 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func nanoseconds(fraction string) int {
	return number((fraction + "000000000")[:9])
}
