package tallies

import (
	"bytes"
	"time"
)

// LossTime is the second before which tallies may be missing. It is 0 if none were lost.
type LossTime int64

// LossAt rounds a time up to a whole second.
func LossAt(t time.Time) LossTime {
	if t.IsZero() {
		return 0
	}
	return LossTime(max(1, t.Add(time.Second-1).Unix()))
}

// Time returns the time of the loss, or the zero time if nothing was lost.
func (l LossTime) Time() time.Time {
	if l == 0 {
		return time.Time{}
	}
	return time.Unix(int64(l), 0).UTC()
}

// NoteLoss records durably that rows from before a time are missing. If the loss is accepted,
// the store stops being partial, unless it has lost more since that time.
func (db *DB) NoteLoss(at LossTime, accepted bool) error {
	return db.changeState(func(state *State) {
		if accepted && at >= state.LostAt {
			state.Partial = false
		}
		state.LostAt = max(state.LostAt, at)
	})
}

// Abandon makes every later write fail as if it had met damage. That ends the jobs on a store that is to be salvaged.
func (db *DB) Abandon() {
	db.abandoned.Store(true)
}

// PredatesLosses reports whether the store was last written by a release that kept no time of a loss.
func (db *DB) PredatesLosses() bool {
	return db.predatesLosses
}

// Verify reads the store's rows from a key on, and decodes each that a copy would take. It calls progress after each
// row, and stops at its error. It reads only some, since a reader keeps replaced files on the disk for as long as it is
// open. It returns the key from which to go on, or nil at the end.
func (r *Reader) Verify(from []byte, progress func() error) (next []byte, err error) {
	left := 1 << 20
	err = r.between(from, []byte{0xff}, func(key, value []byte) error {
		if left <= 0 {
			next = bytes.Clone(key)
			return errEnough
		}
		left -= len(key) + len(value)
		if err := checkStored(key, value); err != nil {
			return err
		}
		return progress()
	})
	return next, err
}
