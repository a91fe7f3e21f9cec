package tallies

import (
	"math"
	"slices"

	"shortring/internal/clicks"
)

const endOfTime = clicks.Hour(math.MaxUint32)

// tallyVisitor is given a tally of the link at some place in a list of keys. The reader stands on the tally's row.
type tallyVisitor func(link int, at row, tally []byte) error

// tallies visits the tallies that the links of some sorted keys have from one hour up to another.
func (r *Reader) tallies(keys []string, from, to clicks.Hour, visit tallyVisitor) error {
	if len(keys) == 0 {
		return nil
	}
	inRange := func(link int, at row, tally []byte) error {
		if at.hour < from || at.hour >= to {
			return nil
		}
		return visit(link, at, tally)
	}
	for _, span := range []byte{daySpan, hourSpan} {
		if err := r.walkDays(span, keys, from.Midnight(), to, inRange); err != nil {
			return err
		}
	}
	if !r.unmoved {
		return nil
	}
	return r.unmovedTallies(keys, inRange)
}

// walkDays visits the tallies of one span that some links have in each day from one on, up to an hour.
// Within a day the rows and the keys are in the same order, so whichever is behind skips ahead to the other. That costs
// one seek a day for a single link, and no more than a scan for all links.
func (r *Reader) walkDays(span byte, keys []string, day, to clicks.Hour, visit tallyVisitor) error {
	link := 0
	for more := r.seekLink(span, day, keys[0]); more && r.rows.Key()[0] == span; {
		at, isTally := parseTally(r.rows.Key())
		if !isTally {
			return clicks.ErrDamaged
		}
		if at.hour.Midnight() != day {
			day = at.hour.Midnight()
			link = 0
		}
		link = skipTo(keys, link, at.link)
		switch {
		case day >= to:
			return nil
		case link == len(keys):
			more = r.seekLink(span, day+hoursPerDay, keys[0])
		case keys[link] != string(at.link):
			more = r.seekLink(span, day, keys[link])
		default:
			tally, err := r.rows.ValueAndErr()
			if err == nil {
				err = visit(link, at, tally)
			}
			if err != nil {
				return err
			}
			more = r.rows.Next()
		}
	}
	return r.rows.Error()
}

func (r *Reader) seekLink(span byte, day clicks.Hour, key string) bool {
	r.key = append(dayKey(r.key, span, day), key...)
	return r.rows.SeekGE(r.key)
}

// skipTo returns the place of the first key that is not before a wanted one, searching from some place on.
// That key is usually close, so the search widens in steps that double.
func skipTo(keys []string, from int, wanted []byte) int {
	end := from
	for step := 1; end < len(keys) && keys[end] < string(wanted); step *= 2 {
		from = end + 1
		end = min(end+step, len(keys))
	}
	skipped, _ := slices.BinarySearch(keys[from:end], string(wanted))
	return from + skipped
}

// firstDay returns the first day that has a tally of some span, or endOfTime if there is none.
func (r *Reader) firstDay(span byte) (day clicks.Hour, err error) {
	day = endOfTime
	err = r.ofKind(span, func(key, _ []byte) error {
		at, isTally := parseTally(key)
		if !isTally {
			return clicks.ErrDamaged
		}
		day = at.hour.Midnight()
		return errEnough
	})
	return day, err
}
