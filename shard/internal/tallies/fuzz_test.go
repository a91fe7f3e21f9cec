package tallies

import (
	"testing"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

// Any row that passes Check can be stored, and a summary replaces the one that was there.
func FuzzRow(f *testing.F) {
	f.Add(summaryKey(nil, "k"), summary{Summary: clicks.Summary{Clicks: 2}, visibility: hidden, since: 9}.appendTo(nil))
	f.Add(dumpedTallyKey(nil, "k", 12, daySpan), []byte{2, 0, 1, 0})
	f.Add(senderKey('k', 7), encodeFixed(lastBatch{Sequence: 1, Made: 2}))
	f.Add(stateKey, encodeFixed(storedState{DueLists: 9}))
	db := openDB(f, testkit.Dir(f))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		Ages{RollUp: 48, Drop: 24, Forget: 24}.Forgets(key, value)
		link, err := Check(key, value)
		if err != nil {
			return
		}
		testkit.Equal(t, "it is the store's own row", key[0] != linkRow && key[0] != senderRow, false)
		testkit.Must(t, db.Fill(func(w *Writer) error { return w.Set(key, value) }))
		if link == "" {
			return
		}
		r, err := db.Read()
		testkit.Must(t, err)
		stored, err := r.Summary(link)
		testkit.Must(t, err)
		testkit.Must(t, r.Close())
		given, err := decodeSummary(value)
		testkit.Must(t, err)
		testkit.Equal(t, "visits", stored.Clicks+stored.Bots, given.visits())
	})
}
