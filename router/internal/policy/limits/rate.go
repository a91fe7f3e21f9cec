package limits

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"shortring/internal/cluster"
)

const (
	// MaxCount is the largest count of a rate, and the largest burst.
	MaxCount = 100_000_000
	// MaxPeriod is the longest period of a rate.
	MaxPeriod = 31 * day

	day = 24 * time.Hour
)

var (
	rateText = regexp.MustCompile(`^(\d{1,9}) ?(?:/|per ) ?(\d{0,7}) ?(s|sec|second|m|min|minute|h|hr|hour|d|day)s?$`)
	units    = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': day}
)

// ParseRate parses a rate such as "600/min". The text must be in lower case.
func ParseRate(text string) (count int64, per time.Duration, err error) {
	match := rateText.FindStringSubmatch(text)
	if match == nil || strings.HasSuffix(text, "ms") {
		return 0, 0, errors.New("must be a count and a period, such as 10/s, 600/min, 100/15min, 1000/h or 5000/day")
	}
	count, _ = strconv.ParseInt(match[1], 10, 64)
	periods, _ := strconv.ParseInt(cmp.Or(match[2], "1"), 10, 64)
	unit := units[match[3][0]]
	if count < 1 || count > MaxCount || periods < 1 || periods > int64(MaxPeriod/unit) {
		return 0, 0, fmt.Errorf("must have a count from 1 to %d, and a period from a second to 31 days", MaxCount)
	}
	return count, time.Duration(periods) * unit, nil
}

// FormatRate returns a rule's rate in the form that ParseRate accepts.
func FormatRate(limit cluster.Limit) string {
	name := "s"
	for _, larger := range []string{"min", "h", "day"} {
		if limit.Per%units[larger[0]] == 0 {
			name = larger
		}
	}
	if periods := limit.Per / units[name[0]]; periods > 1 {
		return fmt.Sprintf("%d/%d%s", limit.Count, periods, name)
	}
	return fmt.Sprintf("%d/%s", limit.Count, name)
}
