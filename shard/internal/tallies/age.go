package tallies

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"shortring/internal/clicks"
)

// Ages says what is old. The leader's clock decides, and the log carries them, so that all replicas agree.
type Ages struct {
	// Hours before RollUp become days, and tallies before Drop go. Both are midnights.
	RollUp, Drop clicks.Hour
	// Forget is the hour before which nothing can still be on its way: no repeat, and no click on a deleted link.
	Forget clicks.Hour
}

// AgesAt returns what is old at a time. With no retention, nothing is dropped.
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

// Aged reports whether a row has work for Age, and returns the key to give that.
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

// Age rolls a link's old hours up into days and drops its oldest days, or forgets a sender. A link's summary stays.
func (w *Writer) Age(target, encodedAges []byte) error {
	var ages Ages
	if _, err := binary.Decode(encodedAges, binary.BigEndian, &ages); err != nil {
		return err
	}
	return w.reading(func(r *Reader) error {
		value, err := r.get(target)
		if _, aged := ages.Aged(target, value); aged && value != nil {
			w.remove(target)
		}
		if row, isOfLink := parseRow(target); isOfLink && err == nil {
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
