package tallies

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

// Writer gathers changes that are stored together or not at all. Each call sees the changes of the calls before it.
type Writer struct {
	store *pebble.DB
	batch *pebble.Batch
	// err is the first failure to add to the batch.
	err error
	// next is the state that is stored with the batch.
	next storedState
	// senders holds the senders' rows that the batch changes, so that counting clicks need not read the batch.
	senders map[string]lastBatch
	// due is the encoded list of the links that the batch leaves to be settled.
	due     []byte
	history *rankHistory
	starts  *startCache
	// changesStarts says that starts will be out of date once the batch is stored.
	changesStarts bool

	key, value []byte
}

func (w *Writer) set(key, value []byte) {
	if w.err == nil {
		w.err = w.batch.Set(key, value, nil)
	}
}

func (w *Writer) merge(key, operand []byte) {
	if w.err == nil {
		w.err = w.batch.Merge(key, operand, nil)
	}
}

func (w *Writer) remove(key []byte) {
	if w.err == nil {
		w.err = w.batch.Delete(key, nil)
	}
}

// reading gives a reader to a function that makes one change. The reader does not see that function's own writes.
func (w *Writer) reading(change func(*Reader) error) error {
	var from pebble.Reader = w.store
	if !w.batch.Empty() {
		// A batch can be read only if it has an index. That is costly to keep, so a batch begins without one.
		w.indexBatch()
		from = w.batch
	}
	r, err := newReader(from, w.next.Unmoved)
	if err != nil {
		return err
	}
	return errors.Join(change(r), r.Close())
}

func (w *Writer) indexBatch() {
	if w.batch.Indexed() {
		return
	}
	indexed := w.store.NewIndexedBatch()
	w.err = errors.Join(w.err, indexed.Apply(w.batch, nil), w.batch.Close())
	w.batch = indexed
}

// commit stores the changes with the next state.
func (w *Writer) commit() error {
	w.storeDueList()
	w.set(stateKey, encodeFixed(w.next))
	if w.err != nil {
		return w.err
	}
	if w.changesStarts {
		w.starts.byKey = nil
	}
	return w.batch.Commit(pebble.NoSync)
}

// replaceSummary stores a link's next summary, and moves its rank row to match.
func (w *Writer) replaceSummary(key []byte, old, next summary) {
	next.unranked = 0
	if old.rank() != next.rank() {
		w.history.note(key, old.rank())
	}
	if old.rank() != next.rank() && old.rank() > 0 {
		w.key = rankKey(w.key, old.rank(), key)
		w.remove(w.key)
	}
	if old.rank() != next.rank() && next.rank() > 0 {
		w.key = rankKey(w.key, next.rank(), key)
		w.set(w.key, nil)
	}
	if old.start != next.start {
		w.setStart(key, next.start)
	}
	w.key = summaryKey(w.key, key)
	switch next {
	case old:
	case summary{}:
		w.remove(w.key)
	default:
		w.value = next.appendTo(w.value[:0])
		w.set(w.key, w.value)
	}
}

// setSender stores the last batch of a sender, or forgets the sender if last is zero.
func (w *Writer) setSender(key []byte, last lastBatch) {
	if w.senders == nil {
		w.senders = map[string]lastBatch{}
	}
	w.senders[string(key)] = last
	spare := withKind(spareSenderRow, key)
	if last == (lastBatch{}) {
		w.remove(key)
		w.remove(spare)
		return
	}
	value := encodeFixed(last)
	w.set(key, value)
	w.set(spare, value)
}

func (w *Writer) sender(key []byte) (last lastBatch, err error) {
	last, changed := w.senders[string(key)]
	if !changed {
		err = readFixed(w.store, key, &last)
	}
	return last, err
}

// Add counts a batch, unless it has been counted before. Its entries must be sorted by key, and then by hour.
// It leaves out the clicks of an erased link whose alias has been reclaimed. It reads the number of the sender's last
// batch, and no row of any link.
func (w *Writer) Add(batch clicks.Batch) error {
	sender := senderKey(batch.Prefix, batch.Sender)
	last, err := w.sender(sender)
	if err != nil || batch.Sequence <= last.Sequence {
		return err
	}
	if w.next.Unmoved {
		if err := w.moveLinksOf(batch); err != nil {
			return err
		}
	}
	w.setSender(sender, lastBatch{Sequence: batch.Sequence, Made: batch.Made})
	var previous []byte
	return w.eachCurrent(batch, func(key []byte, hour clicks.Hour, tally []byte) error {
		added, _, err := clicks.CutSummary(tally)
		w.key = tallyKey(w.key, key, hour, hourSpan)
		w.merge(w.key, tally)
		w.key = summaryKey(w.key, key)
		w.value = summary{Summary: added, unranked: added.Clicks}.appendTo(w.value[:0])
		w.merge(w.key, w.value)
		if !bytes.Equal(key, previous) {
			w.markDue(key)
		}
		previous = key
		return err
	})
}

// Clear removes all rows except the store's state.
func (w *Writer) Clear() error {
	w.changesStarts = true
	return w.batch.DeleteRange([]byte{'a'}, []byte{'z' + 1}, nil)
}
