package tallies

import "time"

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

// Verify reads every block of the store, and decodes every row that a copy would take.
// It calls progress after each row, and stops at its error.
func (r *Reader) Verify(progress func() error) error {
	return r.between(nil, []byte{0xff}, func(key, value []byte) error {
		if err := checkStored(key, value); err != nil {
			return err
		}
		return progress()
	})
}
