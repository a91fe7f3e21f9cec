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

// Totals is how far meta has come, and what it has counted up to there.
type Totals struct {
	Index uint64
	// Records counts keys that are taken, tombstones included.
	Records int64
	// Links counts active and disabled links.
	Links int64
	// Recent counts records by the hour of their creation, for a day and the hour under way.
	Recent [hoursPerDay + 1]struct{ Hour, Records int64 }
	// ImportedClicks adds up those of the Links.
	ImportedClicks int64
	// Rings counts the Links by their ring.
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
	if !record.Tombstone() {
		t.Links += step
		t.Rings[ring.Of(record.Key)] += step
		t.ImportedClicks += step * record.Clicks
	}
}

func (t *Totals) countCreation(created time.Time, step int64) {
	hour := max(0, created.Unix()/secondsPerHour)
	bucket := &t.Recent[hour%int64(len(t.Recent))]
	// If the record is of the present, a later hour was dated by a clock that was ahead, and gives way to it.
	if bucket.Hour < hour || bucket.Hour > hour && time.Since(created).Abs() < time.Hour {
		bucket.Hour, bucket.Records = hour, 0
	}
	if bucket.Hour == hour {
		bucket.Records += step
	}
}

// CreatedInDayTo counts the records made in the 24 hours up to now. The oldest
// hour counts by the share of it that lies within them.
func (t Totals) CreatedInDayTo(now time.Time) (count int64) {
	oldest, elapsed := now.Unix()/secondsPerHour-hoursPerDay, now.Unix()%secondsPerHour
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
