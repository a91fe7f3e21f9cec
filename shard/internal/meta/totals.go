package meta

import (
	"encoding/binary"
	"time"

	"shortring/internal/link"
	"shortring/ring"
)

const (
	secondsPerHour = 3600
	hoursPerDay    = 24
)

// Totals holds the index of the last log entry that the store has applied, and the counts as of that entry.
type Totals struct {
	Index uint64
	// Records counts keys that are taken, tombstones included.
	Records int64
	// Links counts active and disabled links.
	Links int64
	// Recent counts records by the hour of their creation, for the current hour and the 24 before it.
	Recent [hoursPerDay + 1]struct{ Hour, Records int64 }
	// ImportedClicks is the sum of the click counts that the active and disabled links were imported with.
	ImportedClicks int64
	// Rings counts the active and disabled links in each ring.
	Rings [ring.Count]int64
}

func (t *Totals) decode(encoded []byte) error {
	_, err := binary.Decode(encoded, binary.BigEndian, t)
	return err
}

func (t *Totals) add(change Change) {
	if link.System(change.After.Key) {
		return
	}
	t.count(change.Before, -1)
	t.count(change.After, +1)
	switch {
	case change.Before.Revision == 0:
		t.countCreation(change.After.Created, +1)
	case change.After.Revision == 0:
		t.countCreation(change.Before.Created, -1)
	}
}

func (t *Totals) count(record link.Record, step int64) {
	if record.Revision == 0 {
		return
	}
	t.Records += step
	if record.Listed() {
		t.Links += step
		t.Rings[ring.Of(record.Key)] += step
		t.ImportedClicks += step * record.Clicks
	}
}

func (t *Totals) countCreation(created time.Time, step int64) {
	hour := max(0, created.Unix()/secondsPerHour)
	bucket := &t.Recent[hour%int64(len(t.Recent))]
	// The bucket starts again for a later hour. It also does so for a record that was made just now, if it holds an
	// hour in the future, since a clock that was ahead must have dated that hour.
	if bucket.Hour < hour || bucket.Hour > hour && time.Since(created).Abs() < time.Hour {
		bucket.Hour = hour
		bucket.Records = 0
	}
	if bucket.Hour == hour {
		bucket.Records += step
	}
}

// CreatedInDayTo counts the records made in the 24 hours up to now. The oldest hour lies only partly within that time,
// so only that share of its records is counted.
func (t Totals) CreatedInDayTo(now time.Time) (count int64) {
	oldest := now.Unix()/secondsPerHour - hoursPerDay
	elapsed := now.Unix() % secondsPerHour
	for _, bucket := range t.Recent {
		switch {
		case bucket.Hour > oldest+hoursPerDay+1: // A clock that was ahead has dated these.
		case bucket.Hour > oldest:
			count += bucket.Records
		case bucket.Hour == oldest:
			count += bucket.Records * (secondsPerHour - elapsed) / secondsPerHour
		}
	}
	return count
}
