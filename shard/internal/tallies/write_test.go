package tallies

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

func clickEach(t *testing.T, db *DB, sequence int64, links int) {
	t.Helper()
	batch := clicks.Batch{Prefix: 'k', Sequence: sequence}
	for i := range links {
		batch.Add(fmt.Sprintf("k%05d", i), firstHour, tallyOf(1))
	}
	testkit.Must(t, db.Fill(func(w *Writer) error { return w.Add(batch) }))
}

func countRows(t *testing.T, db *DB, kind byte) (rows int) {
	t.Helper()
	testkit.Must(t, db.reading(func(r *Reader) error {
		return r.ofKind(kind, func(_, _ []byte) error {
			rows++
			return nil
		})
	}))
	return rows
}

func TestCountingClicksReadsNoRowOfALinkAndWritesNoRank(t *testing.T) {
	const links = 3000
	db := openDB(t, testkit.Dir(t))
	clickEach(t, db, 1, links)
	testkit.Must(t, db.Sync())
	clickEach(t, db, 2, 1) // After this the sender's row is in memory.
	blocksRead := func() int64 {
		cache := db.pebble.Metrics().BlockCache
		return cache.Hits + cache.Misses
	}
	// Pebble reads the properties of a new table in the background, which must not be counted.
	testkit.Eventually(t, "a batch is counted with no read", func() bool {
		before := blocksRead()
		clickEach(t, db, int64(db.state.Load().DueLists)+1, links)
		return blocksRead() == before
	})
	testkit.Equal(t, "rank rows before the links are settled", countRows(t, db, rankRow), 0)

	testkit.Must(t, db.Settle(t.Context(), unpaced()))
	testkit.Equal(t, "rank rows", countRows(t, db, rankRow), links)
	testkit.Equal(t, "lists of due links", countRows(t, db, dueRow), 0)
}

func TestListDoesNotWaitForOneLargeBatchToBeSettled(t *testing.T) {
	db := openDB(t, testkit.Dir(t))
	clickEach(t, db, 1, 20_000)
	testkit.Must(t, db.SettleFew(t.Context(), unpaced()))
	testkit.Equal(t, "rank rows", countRows(t, db, rankRow), 0)
}

func TestOperandThatDoesNotDecodeDamagesOnlyItsRow(t *testing.T) {
	db := openDB(t, testkit.Dir(t))
	clickEach(t, db, 1, 2)
	testkit.Must(t, db.pebble.Merge(summaryKey(nil, "k00000"), []byte{0x80}, pebble.NoSync))
	testkit.Must(t, db.Sync())
	clickEach(t, db, 2, 2)
	testkit.Must(t, db.reading(func(r *Reader) error {
		_, err := r.Summary("k00000")
		testkit.Equal(t, "the row is damaged", Damaged(err), true)
		other, err := r.Summary("k00001")
		testkit.Equal(t, "the clicks of the next link", other.Clicks, 2)
		return err
	}))
}

// tablesHold reports whether any row in the store's files has some text in its key or value, even a row that has been
// replaced or removed. The bare mark of an erased link does not count. certain is false if a compaction was writing or
// removing a file.
func tablesHold(t *testing.T, dir, text string) (found, certain bool) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	testkit.Must(t, err)
	options := new(pebble.Options)
	options.EnsureDefaults()
	for _, path := range paths {
		file, err := vfs.Default.Open(path)
		if errors.Is(err, os.ErrNotExist) {
			return false, false
		}
		testkit.Must(t, err)
		readable, err := sstable.NewSimpleReadable(file)
		testkit.Must(t, err)
		table, err := sstable.NewReader(t.Context(), readable, options.MakeReaderOptions())
		if err != nil {
			testkit.Must(t, readable.Close())
			return false, false
		}
		rows, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
		testkit.Must(t, err)
		for row := rows.First(); row != nil; row = rows.Next() {
			value, _, err := row.Value(nil)
			testkit.Must(t, err)
			isMark := bytes.Equal(row.K.UserKey, summaryKey(nil, text)) && bytes.Equal(value, summary{visibility: erased}.appendTo(nil))
			found = found || !isMark && bytes.Contains(append(bytes.Clone(row.K.UserKey), value...), []byte(text))
		}
		testkit.Must(t, errors.Join(rows.Close(), table.Close()))
	}
	return found, true
}

func TestPurgeLeavesOnlyTheMarkOfAnErasedLink(t *testing.T) {
	const key, referrer = "kerased", "private.example"
	dir := testkit.Dir(t)
	db := openDB(t, dir)
	var tally clicks.Tally
	tally.Add(&clicks.Event{Time: firstHour.Start(), Names: [clicks.Dimensions]string{"", referrer}})
	click := func(sequence int64, day clicks.Hour) {
		batch := clicks.Batch{Prefix: 'k', Sequence: sequence}
		batch.Add(key, firstHour+day*hoursPerDay, tally.AppendTo(nil))
		batch.Add("kept", firstHour+day*hoursPerDay, tallyOf(1))
		testkit.Must(t, errors.Join(db.Fill(func(w *Writer) error { return w.Add(batch) }), db.Sync()))
	}
	wantHeld := func(want bool) {
		t.Helper()
		for _, text := range []string{key, referrer} {
			testkit.Eventually(t, fmt.Sprint("that the files hold ", text, " is ", want), func() bool {
				found, certain := tablesHold(t, dir, text)
				return certain && found == want
			})
		}
	}
	for day := range clicks.Hour(3) {
		click(int64(1+day), day)
	}
	// One day is dropped, one is rolled up, and one stays in hours.
	ages := Ages{Drop: firstHour + hoursPerDay, RollUp: firstHour + 2*hoursPerDay}
	testkit.Must(t, db.Fill(func(w *Writer) error { return w.Age(nil, ages.Encode()) }))
	testkit.Must(t, errors.Join(db.FinishAgeing(t.Context(), unpaced()), db.Settle(t.Context(), unpaced()), db.Sync()))
	wantHeld(true)

	testkit.Must(t, db.Fill(func(w *Writer) error {
		return w.ApplyMarks(Mark{key: []byte(key), summary: summary{visibility: erased}})
	}))
	testkit.Must(t, errors.Join(db.Settle(t.Context(), unpaced()), db.Purge(t.Context(), []string{key}, unpaced())))
	wantHeld(false)

	click(4, 5) // It was on its way.
	testkit.Must(t, errors.Join(db.Settle(t.Context(), unpaced()), db.PurgeRemoved(t.Context(), unpaced())))
	wantHeld(false)
	testkit.Equal(t, "tallies of the other link", countRows(t, db, daySpan)+countRows(t, db, hourSpan), 3)
}
