package tallies

import (
	"bytes"
	"errors"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/link"
)

// Mark is what a link's summary takes from its record.
type Mark struct {
	key []byte
	summary
}

// Affects reports whether a change to a record changes its mark.
func Affects(before, after link.Record) bool {
	return after.Revision > 0 && (before.Clicks != after.Clicks || before.State != after.State && (before.Tombstone() || after.Tombstone()))
}

// MarkOf returns the record's.
func MarkOf(record link.Record) Mark {
	mark := Mark{key: []byte(record.Key), summary: summary{imported: record.Clicks}}
	switch record.State {
	case link.Erased:
		mark.visibility = erased
	case link.Deleted:
		mark.visibility, mark.since = hidden, clicks.HourOf(record.Updated)
	}
	return mark
}

// Follow hides the clicks of a deleted link, shows those of a restored one, removes those of an erased one, and ranks
// imported ones. It marks even a link that has none, since some may be on their way. A key's last mark counts.
func (w *Writer) Follow(marks ...Mark) error {
	// In order, one reader serves for all, and each seek is a short step.
	slices.SortStableFunc(marks, func(a, b Mark) int { return bytes.Compare(a.key, b.key) })
	return w.reading(func(r *Reader) (err error) {
		for i := 0; i < len(marks) && err == nil; i++ {
			mark := marks[i]
			if i+1 < len(marks) && bytes.Equal(mark.key, marks[i+1].key) {
				continue
			}
			var old summary
			if old, err = r.summary(mark.key); mark.visibility == erased {
				err = errors.Join(err, w.removeTallies(r, mark.key))
			} else {
				mark.Summary = old.Summary
			}
			w.replaceSummary(mark.key, old, mark.summary)
		}
		return err
	})
}
