package tallies

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/pace"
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

// Forgets reports whether a row is that of a sender, or of a deleted link with no clicks, that can be forgotten.
func (a Ages) Forgets(key, value []byte) bool {
	if !OfLink(key) {
		var last lastBatch
		_, err := binary.Decode(value, binary.BigEndian, &last)
		return err == nil && last.Made < a.Forget
	}
	s, err := decodeSummary(value)
	return err == nil && s.visibility == hidden && s.visits() == 0 && s.imported == 0 && s.start == 0 && s.since < a.Forget
}

// Age asks for the old tallies of all links to be aged, which FinishAgeing then does. If the row under the key target
// can be forgotten, Age also removes it. target may be empty.
func (w *Writer) Age(target, encodedAges []byte) error {
	var ages Ages
	if _, err := binary.Decode(encodedAges, binary.BigEndian, &ages); err != nil {
		return err
	}
	w.next.Ageing = ages
	if !IsKey(target) {
		return nil
	}
	return w.reading(func(r *Reader) error {
		return r.between(target, append(bytes.Clone(target), 0), func(_, value []byte) error {
			switch {
			case !ages.Forgets(target, value):
			case OfLink(target):
				w.remove(target)
			default:
				w.setSender(target, lastBatch{})
			}
			return nil
		})
	})
}

// HasAged reports whether any tally is old enough to be merged into its day, or to be dropped.
func (r *Reader) HasAged(ages Ages) (bool, error) {
	kind, _, err := r.oldestAged(ages)
	return kind != 0 || r.unmoved, err
}

// oldestAged returns the kind and the day of the rows that are next to be aged. The kind is 0 if there are none.
func (r *Reader) oldestAged(ages Ages) (kind byte, day clicks.Hour, err error) {
	// Hours come first, since they make tallies of days.
	for _, kind := range []byte{hourBlock, hourSpan, dayBlock, daySpan} {
		day, err = r.firstDay(0, kind)
		if err != nil || day < ages.Drop || spanOf(kind) == hourSpan && day < ages.RollUp {
			return kind, day, err
		}
	}
	return 0, 0, nil
}

// FinishAgeing does the ageing that Age has asked for, if any is left. It works one day at a time, and reads no tally
// that stays as it is.
func (db *DB) FinishAgeing(ctx context.Context, pacer *pace.Pacer) error {
	// The ageing waits for the tallies of format 1, which it would otherwise miss.
	for state := db.state.Load(); state.Ageing != (Ages{}) && !state.Unmoved; state = db.state.Load() {
		var job dayJob
		for first := true; first || job.next != nil; first = false {
			if err := errors.Join(db.Fill(job.step), ctx.Err()); err != nil {
				return err
			}
			pacer.Step()
		}
	}
	return nil
}

// dayJob ages the rows of one kind and day.
type dayJob struct {
	kind byte
	day  clicks.Hour
	// next is the key from which the day's hours have yet to be merged. It is nil before the first step and after the
	// last. Seeking the day's start at each step would have to pass over all the rows that were removed so far.
	next []byte
}

func (j *dayJob) step(w *Writer) error {
	return w.reading(func(r *Reader) (err error) {
		if j.next != nil {
			return j.rollUp(w, r)
		}
		j.kind, j.day, err = r.oldestAged(w.next.Ageing)
		switch {
		case err != nil:
			return err
		case j.kind == 0:
			w.next.Ageing = Ages{}
			return nil
		case j.day < w.next.Ageing.Drop:
			w.noteForPurge(dayKey(nil, j.kind, j.day))
			return w.batch.DeleteRange(dayKey(nil, j.kind, j.day), dayKey(nil, j.kind, j.day+hoursPerDay), nil)
		}
		j.next = dayKey(nil, j.kind, j.day)
		return j.rollUp(w, r)
	})
}

// rollUp adds the next hourly tallies to those of their day, and removes them.
func (j *dayJob) rollUp(w *Writer, r *Reader) error {
	from := j.next
	j.next = nil
	w.noteForPurge(dayKey(nil, j.kind, j.day))
	rows := 0
	return r.between(from, dayKey(nil, j.kind, j.day+hoursPerDay), func(key, value []byte) error {
		if rows >= rowsPerWrite {
			j.next = bytes.Clone(key)
			return errEnough
		}
		held, err := talliesOfRow(key, value)
		rows += len(held)
		for _, one := range held {
			w.key = tallyKey(w.key, one.link, j.day, daySpan)
			w.merge(w.key, one.tally)
		}
		w.remove(key)
		return err
	})
}
