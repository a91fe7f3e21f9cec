package tallies

import (
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/clicks"
)

// startCache holds the rows of all starts in memory, so that counting clicks reads none. There is one for each link that
// has a reclaimed alias. Only the store's one writer uses it.
type startCache struct {
	// byKey is nil until the rows are read, and again once a write has changed one.
	byKey map[string]clicks.Start
}

func (c *startCache) load(store *pebble.DB) error {
	if c.byKey != nil {
		return nil
	}
	r, err := newReader(store, false)
	if err != nil {
		return err
	}
	starts := map[string]clicks.Start{}
	err = r.ofKind(startRow, func(key, value []byte) (err error) {
		starts[string(key[1:])], err = decodeStart(value)
		return err
	})
	if err := errors.Join(err, r.Close()); err != nil {
		return err
	}
	c.byKey = starts
	return nil
}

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
	w.changesStarts = true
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
	if err := w.starts.load(w.store); err != nil {
		return err
	}
	return batch.Each(func(counted []byte, hour clicks.Hour, tally []byte) error {
		key, start := clicks.CutStart(counted)
		if current, reclaimed := w.starts.byKey[string(key)]; reclaimed && start != current {
			return nil
		}
		return visit(key, hour, tally)
	})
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
