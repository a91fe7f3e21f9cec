package tallies

import (
	"errors"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// reclaimedOn returns a link that has taken the key of an erased one, some days after the first hour.
func reclaimedOn(key string, days int) link.Record {
	created := firstHour.Start().Add(time.Duration(days)*hoursPerDay*time.Hour + time.Minute)
	return link.Record{Key: key, Revision: 3, State: link.Active, Created: created, Lineage: link.Lineage{ReclaimedAt: 3}}
}

func marking(records ...link.Record) func(*Writer) error {
	var marks []Mark
	for _, record := range records {
		marks = append(marks, MarkOf(record))
	}
	return func(w *Writer) error { return w.ApplyMarks(marks...) }
}

func erasedLink(key string) link.Record {
	return link.Record{Key: key, Revision: 2, State: link.Erased}
}

func TestReclaimedAliasCountsOnlyItsOwnClicks(t *testing.T) {
	t.Parallel()
	db := openDB(t, testkit.Dir(t))
	fill := func(change func(*Writer) error) { testkit.Must(t, db.Fill(change)) }
	first, second := reclaimedOn("a1", 0), reclaimedOn("a3", 0)
	fill(clicksFor(1, 5, "a1", "a2", "a3"))
	testkit.Must(t, errors.Join(db.Settle(t.Context(), unpaced()), db.MakeBlocks(t.Context(), firstHour+hoursPerDay, unpaced())))
	// Nothing is settled between the erasure and the reclaim, so the block and these late clicks are still stored.
	fill(marking(erasedLink("a1"), erasedLink("a3")))
	fill(clicksFor(2, 10, "a1", "a3"))
	fill(marking(first, second))
	fill(clicksFor(3, 2, "a0", "a1", first.ClickStart().Key("a1"), "a2", "a3", reclaimedOn("a3", 9).ClickStart().Key("a3")))
	fill(marking(first))
	testkit.Must(t, db.Purge(t.Context(), []string{"a1", "a3"}, unpaced()))
	testkit.Must(t, errors.Join(db.Settle(t.Context(), unpaced()), db.MakeBlocks(t.Context(), firstHour, unpaced())))
	for key, want := range map[string]int64{"a0": 2, "a1": 2, "a2": 7, "a3": 0} {
		testkit.Must(t, db.reading(func(r *Reader) error {
			held, err := r.summary([]byte(key))
			var tallied int64
			err = errors.Join(err, r.tallies(clicks.LinksOf(key), 0, endOfTime, func(_ int, _ row, tally []byte) error {
				counted, _, err := clicks.CutSummary(tally)
				tallied += counted.Clicks
				return err
			}))
			testkit.Equal(t, "the clicks of "+key, holding{held.Clicks, tallied, held.rank()}, holding{want, want, want})
			return errors.Join(err, verifyAll(r))
		}))
	}
}

func TestSalvageGivesAReclaimedAliasNothingOfTheErasedLink(t *testing.T) {
	t.Parallel()
	w := newWreck(t)
	again := reclaimedOn("a1", 2)
	w.flush(clicksFor(1, 5, "a1"))
	w.flush(marking(erasedLink("a1")))
	w.closeWithout(w.flush(marking(again)))
	w.marks = []Mark{MarkOf(again)}
	db := w.salvage()
	testkit.Must(t, db.Fill(clicksFor(2, 3, "a1", again.ClickStart().Key("a1"))))
	testkit.Must(t, db.Settle(t.Context(), unpaced()))
	testkit.Equal(t, "the clicks", holdings(t, db)["a1"], holding{3, 3, 3})
}

// A store that was lost altogether has counted the link's clicks without knowing its start.
func TestDeletingAReclaimedLinkKeepsTheClicksOfANewStore(t *testing.T) {
	t.Parallel()
	db := openDB(t, testkit.Dir(t))
	live := reclaimedOn("a1", 0)
	deleted := live
	deleted.State = link.Deleted
	testkit.Must(t, db.Fill(clicksFor(1, 3, live.ClickStart().Key("a1"))))
	testkit.Must(t, db.Fill(func(w *Writer) error { return w.ApplyMarks(MarkOfChange(live, deleted)) }))
	testkit.Equal(t, "the clicks", holdings(t, db)["a1"], holding{3, 3, 3})
}
