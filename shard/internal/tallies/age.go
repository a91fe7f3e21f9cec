package tallies

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"shortring/internal/clicks"
)

// Ages holds the hours before which rows count as old. The leader works them out from its trusted time and puts them in
// the log, so that all replicas agree.
type Ages struct {
	// Hourly tallies before RollUp are merged into daily ones, and all tallies before Drop are removed. Both are
	// midnights.
	RollUp, Drop clicks.Hour
	// Forget is so long ago that no router still holds a batch from before it. So the last batch of a sender that has
	// been silent since then can be forgotten, and so can a link with no clicks that was deleted before then.
	Forget clicks.Hour
}

// AgesAt returns the ages that apply at a time. With a retention of 0, no tally is dropped.
func AgesAt(now time.Time, retention time.Duration) Ages {
	ages := Ages{RollUp: clicks.HourOf(now.Add(-clicks.HoursKept)).Midnight(), Forget: clicks.HourOf(now.Add(-clicks.SendersKept))}
	if retention > 0 {
		ages.Drop = clicks.HourOf(now.Add(-retention)).Midnight()
	}
	return ages
}

// Encode returns the ages as the log carries them.
func (a Ages) Encode() []byte {
	return encodeFixed(a)
}

// Aged reports whether a row is old enough for Age to change it. If so, target is the key to pass to Age.
func (a Ages) Aged(key, value []byte) (target []byte, aged bool) {
	r, isOfLink := parseRow(key)
	switch {
	case !isOfLink:
		var last lastBatch
		_, err := binary.Decode(value, binary.BigEndian, &last)
		return bytes.Clone(key), err == nil && last.Made < a.Forget
	case r.span == 0:
		s, _ := decodeSummary(value)
		aged = s.visibility == hidden && s.Summary == clicks.Summary{} && s.imported == 0 && s.since < a.Forget
	default:
		aged = r.hour < a.Drop || r.span == hourSpan && r.hour < a.RollUp
	}
	if aged {
		target = summaryKey(nil, r.link)
	}
	return target, aged
}

// Age merges a link's old hourly tallies into daily ones and drops those past the retention, or else removes the row of
// a sender. A link's summary is removed only if the link is deleted and has no clicks.
func (w *Writer) Age(target, encodedAges []byte) error {
	var ages Ages
	if _, err := binary.Decode(encodedAges, binary.BigEndian, &ages); err != nil {
		return err
	}
	return w.reading(func(r *Reader) error {
		value, err := r.get(target)
		_, aged := ages.Aged(target, value)
		if aged && value != nil {
			w.remove(target)
		}
		row, isOfLink := parseRow(target)
		if isOfLink && err == nil {
			return w.rollUp(r, row.link, ages)
		}
		return err
	})
}

func (w *Writer) rollUp(r *Reader, key []byte, ages Ages) error {
	days := map[clicks.Hour][][]byte{}
	err := r.tallies(key, 0, max(ages.RollUp, ages.Drop), func(at row, tally []byte) error {
		if at.span == hourSpan && at.hour >= ages.Drop {
			days[at.hour.Noon()] = append(days[at.hour.Noon()], bytes.Clone(tally))
		}
		if at.span == hourSpan || at.hour < ages.Drop {
			w.remove(r.rows.Key())
		}
		return nil
	})
	for noon, hours := range days {
		_, addErr := w.addTo(r, tallyKey(nil, key, noon, daySpan), hours...)
		err = errors.Join(err, addErr)
	}
	return err
}
