package tallies

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

// Writer gathers changes that are stored together or not at all. Each call sees the changes of the calls before it.
type Writer struct {
	batch *pebble.Batch
	// err is the first failure to add to the batch.
	err error

	tally      clicks.Tally
	key, value []byte
}

func (w *Writer) set(key, value []byte) {
	if w.err == nil {
		w.err = w.batch.Set(key, value, nil)
	}
}

func (w *Writer) remove(key []byte) {
	if w.err == nil {
		w.err = w.batch.Delete(key, nil)
	}
}

// reading gives a reader to a function that makes one change. The reader does not see that function's own writes.
func (w *Writer) reading(change func(*Reader) error) error {
	r, err := newReader(w.batch)
	if err != nil {
		return err
	}
	return errors.Join(change(r), r.Close())
}

// replaceSummary stores a link's next summary, and moves its rank row to match.
func (w *Writer) replaceSummary(key []byte, old, next summary) {
	if old.rank() != next.rank() && old.rank() > 0 {
		w.key = rankKey(w.key, old.rank(), key)
		w.remove(w.key)
	}
	if old.rank() != next.rank() && next.rank() > 0 {
		w.key = rankKey(w.key, next.rank(), key)
		w.set(w.key, nil)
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

// Add counts a batch, unless it has been counted before. Its entries must be sorted by key, and then by hour.
func (w *Writer) Add(batch clicks.Batch) error {
	var last lastBatch
	sender := senderKey(batch.Prefix, batch.Sender)
	if err := readFixed(w.batch, sender, &last); err != nil || batch.Sequence <= last.Sequence {
		return err
	}
	w.set(sender, encodeFixed(lastBatch{Sequence: batch.Sequence, Made: batch.Made}))
	return w.reading(func(r *Reader) error {
		var (
			current   []byte
			old, next summary
		)
		defer func() { w.replaceSummary(current, old, next) }()
		return batch.Each(func(key []byte, hour clicks.Hour, tally []byte) (err error) {
			if !bytes.Equal(key, current) {
				w.replaceSummary(current, old, next)
				old, err = r.summary(key)
				current = key
				next = old
			}
			if err != nil || old.visibility == erased {
				return err
			}
			w.key = tallyKey(w.key, key, hour, hourSpan)
			added, err := w.addTo(r, w.key, tally)
			next.Add(added)
			return err
		})
	})
}

// addTo adds tallies to the tally that is stored under a key, and returns the summary of the last that it added.
func (w *Writer) addTo(r *Reader, key []byte, tallies ...[]byte) (added clicks.Summary, err error) {
	stored, err := r.get(key)
	if err == nil && stored == nil && len(tallies) == 1 {
		w.set(key, tallies[0])
		added, _, err = clicks.CutSummary(tallies[0])
		return added, err
	}
	w.tally.Reset()
	if stored != nil {
		_, err = w.tally.Merge(stored)
	}
	for i := 0; i < len(tallies) && err == nil; i++ {
		added, err = w.tally.Merge(tallies[i])
	}
	w.value = w.tally.AppendTo(w.value[:0])
	w.set(key, w.value)
	return added, err
}

// replaceLink removes all of a link's tallies, and gives it another summary.
func (w *Writer) replaceLink(key []byte, next summary) error {
	return w.reading(func(r *Reader) error {
		old, err := r.summary(key)
		w.replaceSummary(key, old, next)
		return errors.Join(err, w.removeTallies(r, key))
	})
}

func (w *Writer) removeTallies(r *Reader, key []byte) error {
	return r.tallies(key, 0, endOfTime, func(row, []byte) error {
		w.remove(r.rows.Key())
		return nil
	})
}

// Set stores a row of a dump, or removes the row if the value is empty. Setting or removing a link's summary also
// removes all of that link's tallies.
func (w *Writer) Set(key, value []byte) (err error) {
	r, isOfLink := parseRow(key)
	switch {
	case isOfLink && r.span == 0:
		var next summary
		if len(value) > 0 {
			next, err = decodeSummary(value)
		}
		return errors.Join(err, w.replaceLink(r.link, next))
	case len(value) == 0:
		w.remove(key)
	default:
		w.set(key, value)
	}
	return nil
}

// Copy stores a row of a dump in a store that was empty when the dump began. It is faster than Set, since it reads
// nothing.
func (w *Writer) Copy(key, value []byte) error {
	r, isOfLink := parseRow(key)
	if isOfLink && r.span == 0 {
		next, err := decodeSummary(value)
		w.replaceSummary(r.link, summary{}, next)
		return err
	}
	w.set(key, value)
	return nil
}

// Clear removes all rows except the store's state.
func (w *Writer) Clear() error {
	return w.batch.DeleteRange([]byte{linkRow}, []byte{senderRow + 1}, nil)
}
