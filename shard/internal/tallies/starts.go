package tallies

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

func startKey(to, key []byte) []byte {
	return append(append(to[:0], startRow), key...)
}

func decodeStart(value []byte) (clicks.Start, error) {
	if len(value) != 8 {
		return 0, clicks.ErrDamaged
	}
	return clicks.Start(binary.BigEndian.Uint64(value)), nil
}

// setStart stores a link's start, or removes it if it is 0.
func (w *Writer) setStart(key []byte, start clicks.Start) {
	w.key = startKey(w.key, key)
	if start == 0 {
		w.remove(w.key)
		return
	}
	w.set(w.key, binary.BigEndian.AppendUint64(nil, uint64(start)))
}

// eachCurrent visits the tallies of a batch under their links' keys, except those that are of an earlier link with the
// same key. It goes by the starts from before this write. An entry's marks come after its batches, so a reclaim in the
// same entry removes whatever was counted.
func (w *Writer) eachCurrent(batch clicks.Batch, visit func(key []byte, hour clicks.Hour, tally []byte) error) error {
	starts, err := w.store.NewIter(&pebble.IterOptions{LowerBound: []byte{startRow}, UpperBound: []byte{startRow + 1}})
	if err != nil {
		return err
	}
	more := starts.First()
	err = batch.Each(func(counted []byte, hour clicks.Hour, tally []byte) error {
		key, start := clicks.CutStart(counted)
		if more && bytes.Compare(starts.Key()[1:], key) < 0 {
			w.key = startKey(w.key, key)
			more = starts.SeekGE(w.key)
		}
		if more && bytes.Equal(starts.Key()[1:], key) {
			current, err := decodeStart(starts.Value())
			if err != nil || start != current {
				return err
			}
		}
		return visit(key, hour, tally)
	})
	return errors.Join(err, starts.Close())
}

// predates reports whether a tally is, by its time, that of an erased link whose key was reclaimed at start.
func predates(start clicks.Start, at row, tally []byte) bool {
	counted, _, _ := clicks.CutSummary(tally)
	endOfDay := (at.hour.Midnight() + hoursPerDay).Start()
	return endOfDay.Before(start.Time()) || counted.Last != 0 && counted.Last < start.Time().Unix()
}

// HasMoreThan reports whether the store has more visits for a link than a summary from a dump has. It is false if the
// two are of different links with the same key.
func (r *Reader) HasMoreThan(key string, dumped []byte) (bool, error) {
	held, heldErr := r.summary([]byte(key))
	other, otherErr := decodeSummary(dumped)
	return held.start == other.start && held.visits() > other.visits(), errors.Join(heldErr, otherErr)
}
