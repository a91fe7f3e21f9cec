package tallies

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
)

// wreck is a store that a test fills, closes and damages.
type wreck struct {
	t   *testing.T
	dir string
	db  *DB
	// marks are those of the records. unreadable says that some record could not be read.
	marks      []Mark
	unreadable bool
}

func newWreck(t *testing.T) *wreck {
	t.Helper()
	w := &wreck{t: t, dir: testkit.Dir(t)}
	var err error
	w.db, err = Open(w.dir, disk.StoreOptions{Disk: &disk.Real{}, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	return w
}

// flush writes a change to a table of its own, and returns that table's path.
func (w *wreck) flush(change func(*Writer) error) string {
	testkit.Must(w.t, errors.Join(w.db.Fill(change), w.db.Sync()))
	tables, err := filepath.Glob(filepath.Join(w.dir, "*.sst"))
	testkit.Must(w.t, err)
	return slices.Max(tables)
}

// closeWithout closes the store, and removes some of its tables.
func (w *wreck) closeWithout(tables ...string) {
	testkit.Must(w.t, w.db.Close())
	for _, table := range tables {
		testkit.Must(w.t, os.Remove(table))
	}
}

func (w *wreck) salvage() *DB {
	fresh := openDB(w.t, testkit.Dir(w.t))
	testkit.Must(w.t, fresh.Salvage(SalvageSource{
		Disk: &disk.Real{}, Dir: w.dir, Progress: w.t.Context().Err,
		Holds: func(key []byte) bool { return key[0] != 'b' },
		Marks: func(visit func(Mark) error) (complete bool, err error) {
			for _, mark := range w.marks {
				err = errors.Join(err, visit(mark))
			}
			return !w.unreadable, err
		},
	}, 7))
	return fresh
}

func encodedClicks(count int64) []byte {
	return (&clicks.Tally{Summary: clicks.Summary{Clicks: count}}).AppendTo(nil)
}

// clicksFor returns the change that counts a batch with some clicks for each of some sorted keys.
func clicksFor(sequence, count int64, keys ...string) func(*Writer) error {
	batch := clicks.Batch{Prefix: 'a', Sequence: sequence}
	for _, key := range keys {
		batch.Add(key, firstHour, encodedClicks(count))
	}
	return func(w *Writer) error { return w.Add(batch) }
}

// holding is what a store says of one link: its total, the sum of all its stored tallies, and its place among the
// ranks.
type holding struct{ total, tallied, rank int64 }

func holdings(t *testing.T, db *DB) map[string]holding {
	t.Helper()
	all := map[string]holding{}
	testkit.Must(t, db.reading(func(r *Reader) error {
		err := r.between([]byte{daySpan}, []byte{linkRow + 1}, func(key, value []byte) error {
			at, isTally := parseTally(key)
			if !isTally {
				at, _ = parseRow(key)
			}
			of := all[string(at.link)]
			counted, _, err := clicks.CutSummary(value)
			if at.span == 0 {
				of.total = counted.Clicks
			} else {
				of.tallied += counted.Clicks
			}
			all[string(at.link)] = of
			return err
		})
		return errors.Join(err, verifyAll(r), r.Ranked(nil, false, func(at link.Position) bool {
			of := all[at.Key]
			of.rank += at.Clicks
			all[at.Key] = of
			return true
		}))
	}))
	return all
}

// One bit is flipped at each of many places in a table, so that every kind of row is hit, and the index and footer too.
func TestOneFlippedBitCostsAFewLinksTheirClicks(t *testing.T) {
	t.Parallel()
	const links, places, inABlock = 2000, 16, 300
	w := newWreck(t)
	keys := make([]string, links)
	for i := range keys {
		keys[i] = fmt.Sprintf("a%05d", i)
	}
	w.flush(clicksFor(1, 1, keys...))
	testkit.Must(t, w.db.Settle(t.Context(), unpaced()))
	table := w.flush(clicksFor(2, 2, keys...))
	w.closeWithout()
	intact, err := os.ReadFile(table)
	testkit.Must(t, err)
	hit := 0
	for place := range places + 1 {
		damaged := bytes.Clone(intact)
		damaged[place*(len(intact)-1)/places] ^= 0x10
		testkit.Must(t, os.WriteFile(table, damaged, 0o600))
		db := w.salvage()
		// The last batch is sent again, and may be replayed too.
		testkit.Must(t, db.Fill(clicksFor(2, 2, keys...)))
		got, wrong := holdings(t, db), 0
		for _, key := range keys {
			// A summary and its tallies lie far apart, so whichever survives gives the total.
			if got[key].total != 3 || got[key].rank != 3 || got[key].tallied > 3 {
				t.Fatalf("with the bit at place %d, %s has %+v", place, key, got[key])
			}
			if got[key].tallied < 3 {
				wrong++
			}
		}
		if wrong > inABlock {
			t.Errorf("with the bit at place %d, %d links have lost a tally", place, wrong)
		}
		hit += wrong
		testkit.Equal(t, "the state", db.State(), State{Partial: true, LostAt: 7})
	}
	testkit.Equal(t, "some tallies were hit", hit > 0, true)
}

func TestSalvageMendsWhatALostTableLeavesBehind(t *testing.T) {
	t.Parallel()
	markOf := func(state link.State, imported int64) Mark {
		return MarkOf(link.Record{Key: "a1", State: state, Clicks: imported, Revision: 2})
	}
	setRow := func(key, value []byte) func(*Writer) error {
		return func(w *Writer) error {
			w.set(key, value)
			return nil
		}
	}
	removeRow := func(key []byte) func(*Writer) error {
		return func(w *Writer) error {
			w.remove(key)
			return nil
		}
	}
	blockOf := func(keys ...string) func(*Writer) error {
		var held []heldTally
		for _, key := range keys {
			held = append(held, heldTally{row: row{link: []byte(key), hour: firstHour, span: hourSpan}, tally: encodedClicks(5)})
		}
		return func(w *Writer) error { return w.storeBlocks(held) }
	}
	hourKey, unmovedKey := tallyKey(nil, "a1", firstHour, hourSpan), dumpedTallyKey(nil, "a1", firstHour, hourSpan)
	// The link a1 begins with 5 clicks. Each case returns the table that is lost.
	cases := map[string]struct {
		prepare func(w *wreck) string
		want    holding
	}{
		"the removal of an hour that was added to its day": {func(w *wreck) string {
			w.flush(setRow(tallyKey(nil, "a1", firstHour, daySpan), encodedClicks(5)))
			return w.flush(removeRow(hourKey))
		}, holding{5, 5, 5}},
		"nothing, but the tally is in a block": {func(w *wreck) string {
			testkit.Must(w.t, errors.Join(w.db.MakeBlocks(w.t.Context(), firstHour+hoursPerDay, unpaced()), w.db.Sync()))
			return ""
		}, holding{5, 5, 5}},
		"nothing, but more clicks came for an hour that is in a block": {func(w *wreck) string {
			testkit.Must(w.t, w.db.MakeBlocks(w.t.Context(), firstHour+hoursPerDay, unpaced()))
			w.flush(clicksFor(2, 9, "a1"))
			return ""
		}, holding{14, 14, 14}},
		"the removal of an hour that was moved into a block": {func(w *wreck) string {
			w.flush(blockOf("a1"))
			return w.flush(removeRow(hourKey))
		}, holding{5, 5, 5}},
		"the removal of a block that was replaced": {func(w *wreck) string {
			w.flush(removeRow(hourKey))
			w.flush(blockOf("a1"))
			w.flush(blockOf("a1", "b1"))
			return w.flush(removeRow(blockKey(hourSpan, firstHour.Midnight(), []byte("a1"))))
		}, holding{5, 5, 5}},
		"the removal of the tallies of a handover that was repeated": {func(w *wreck) string {
			removal := w.flush(func(to *Writer) error {
				return to.Set(summaryKey(nil, "a1"), summary{Summary: clicks.Summary{Clicks: 5}}.appendTo(nil))
			})
			w.flush(func(to *Writer) error { return to.Set(unmovedKey, encodedClicks(5)) })
			return removal
		}, holding{5, 5, 5}},
		"the removal of a tally of format 1 that has moved": {func(w *wreck) string {
			w.flush(setRow(unmovedKey, encodedClicks(5)))
			return w.flush(removeRow(unmovedKey))
		}, holding{5, 5, 5}},
		"nothing, but the tally has not moved and has no summary": {func(w *wreck) string {
			w.flush(setRow(unmovedKey, encodedClicks(5)))
			w.flush(removeRow(hourKey))
			w.flush(removeRow(summaryKey(nil, "a1")))
			return ""
		}, holding{5, 5, 5}},
		"nothing, but there is no summary, and the link was imported": {func(w *wreck) string {
			w.marks = []Mark{markOf(link.Active, 10)}
			w.flush(removeRow(summaryKey(nil, "a1")))
			return ""
		}, holding{5, 5, 15}},
		"nothing, but the tally is past the retention": {func(w *wreck) string {
			w.flush(func(w *Writer) error { return w.batch.DeleteRange([]byte{hourSpan}, []byte{hourSpan + 1}, nil) })
			return ""
		}, holding{5, 0, 5}},
		"nothing, but an operand does not decode": {func(w *wreck) string {
			w.flush(func(w *Writer) error {
				w.merge(hourKey, []byte{0xff})
				w.merge(summaryKey(nil, "a1"), []byte{0xff})
				return nil
			})
			w.flush(clicksFor(2, 1, "a1"))
			return ""
		}, holding{6, 6, 6}},
		"an erasure": {func(w *wreck) string {
			w.marks = []Mark{markOf(link.Erased, 0)}
			return w.flush(func(to *Writer) error { return to.ApplyMarks(w.marks...) })
		}, holding{}},
		"nothing, but the record of an imported link cannot be read": {func(w *wreck) string {
			w.unreadable = true
			w.flush(func(to *Writer) error { return to.ApplyMarks(markOf(link.Active, 10)) })
			return ""
		}, holding{5, 5, 15}},
		"the removal of a link that was handed over": {func(w *wreck) string {
			w.flush(clicksFor(2, 1, "b1"))
			return w.flush(func(to *Writer) error { return to.Set(summaryKey(nil, "b1"), nil) })
		}, holding{5, 5, 5}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWreck(t)
			w.flush(clicksFor(1, 5, "a1"))
			w.closeWithout(slices.DeleteFunc([]string{c.prepare(w)}, func(table string) bool { return table == "" })...)
			got := holdings(t, w.salvage())
			testkit.Equal(t, "the link", got["a1"], c.want)
			testkit.Equal(t, "the number of links", len(got), 1)
		})
	}
}

// The senders' rows come after the clicks, so a table that is cut short loses them first.
func TestBatchIsNotCountedAgainAfterItsTableIsCutShort(t *testing.T) {
	t.Parallel()
	w := newWreck(t)
	keys := make([]string, 2000)
	for i := range keys {
		keys[i] = fmt.Sprintf("a%05d", i)
	}
	table := w.flush(clicksFor(1, 1, keys...))
	w.closeWithout()
	file, err := os.Stat(table)
	testkit.Must(t, err)
	testkit.Must(t, os.Truncate(table, file.Size()/2))
	db := w.salvage()
	testkit.Must(t, db.Fill(clicksFor(1, 1, keys...)))
	testkit.Equal(t, "the first link", holdings(t, db)[keys[0]], holding{1, 1, 1})
}
