package tallies

import (
	"bytes"
	"math"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/link"
)

// Mark holds what a link's summary copies from its record: whether the link is deleted or erased, how many clicks it
// was imported with, and its start.
type Mark struct {
	key []byte
	summary
	// sameLink says that the stored clicks are known to be this link's, even if their summary lacks its start.
	sameLink bool
}

// Affects reports whether a change to a record changes its mark.
func Affects(before, after link.Record) bool {
	changesVisibility := before.State != after.State && (before.Tombstone() || after.Tombstone())
	return after.Revision > 0 && (before.Clicks != after.Clicks || changesVisibility || before.ClickStart() != after.ClickStart())
}

// MarkOf returns the mark of a record.
func MarkOf(record link.Record) Mark {
	mark := Mark{key: []byte(record.Key), summary: summary{imported: record.Clicks, start: record.ClickStart()}}
	switch record.State {
	case link.Erased:
		mark.visibility = erased
	case link.Deleted:
		mark.visibility = hidden
		mark.since = clicks.HourOf(record.Updated)
	}
	return mark
}

// MarkOfChange returns the mark of a record that has replaced another.
func MarkOfChange(before, after link.Record) Mark {
	mark := MarkOf(after)
	mark.sameLink = before.ClickStart() == after.ClickStart()
	return mark
}

// ApplyMarks hides the clicks of a deleted link, shows those of a restored link, discards those of an erased link, and
// adds imported clicks to a link's rank. It marks even a link that has no clicks, since a router may be about to send
// some. If a key has several marks, the last one wins.
//
// The tallies of an erased link are removed in the background, and late clicks may add more. So the mark of a link that
// has taken its key removes at once whatever is left.
func (w *Writer) ApplyMarks(marks ...Mark) error {
	// Sorting the marks lets one reader serve all of them, and keeps each of its seeks short.
	slices.SortStableFunc(marks, func(a, b Mark) int { return bytes.Compare(a.key, b.key) })
	return w.reading(func(r *Reader) (err error) {
		var reclaimed clicks.Links
		for i := 0; i < len(marks) && err == nil; i++ {
			mark := marks[i]
			if i+1 < len(marks) && bytes.Equal(mark.key, marks[i+1].key) {
				continue
			}
			var old summary
			old, err = r.summary(mark.key)
			switch {
			case mark.start != 0 && mark.start != old.start && !mark.sameLink:
				reclaimed.Add(mark.key)
			case mark.visibility != erased:
				mark.Summary = old.Summary
			case old.visits() > 0:
				// Finding the link's tallies takes a look at every day, which is left to the background.
				w.markDue(mark.key)
			}
			w.replaceSummary(mark.key, old, mark.summary)
		}
		if err == nil && reclaimed.Len() > 0 {
			_, err = w.removeTallies(r, &reclaimed, 0, math.MaxInt)
		}
		return err
	})
}
