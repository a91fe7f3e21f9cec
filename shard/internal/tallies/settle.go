package tallies

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"shortring/internal/clicks"
	"shortring/internal/pace"
)

// Counting a click reads nothing, so it can neither move the link's rank row nor see that the link is erased. It only
// lists the link as due. Settling a link later reads its summary once for all its clicks since, and does both jobs.
// Settling a link twice does no harm.

const (
	// maxDueBytes bounds the lists of due links that are settled together, and so the memory that they take.
	maxDueBytes = 4 << 20

	// fewDueBytes is the size of lists that take about a twentieth of a second to settle.
	fewDueBytes = 128 << 10

	// settledPerWrite is how many links are settled in one write. No log entry is applied meanwhile.
	settledPerWrite = 64
)

// markDue adds a link to the batch's list of due links, in which each key ends with a zero byte.
func (w *Writer) markDue(key []byte) {
	w.due = append(append(w.due, key...), 0)
}

func (w *Writer) storeDueList() {
	if len(w.due) == 0 {
		return
	}
	w.next.DueLists++
	w.set(dueKey(w.next.DueLists), w.due)
}

func dueKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{dueRow}, number)
}

func appendDueKeys(keys []string, list string) ([]string, error) {
	list, ended := strings.CutSuffix(list, "\x00")
	if !ended {
		return keys, clicks.ErrDamaged
	}
	return slices.AppendSeq(keys, strings.SplitSeq(list, "\x00")), nil
}

// dueLinks is the content of some lists of due links.
type dueLinks struct {
	// lists holds the keys of the lists' rows.
	lists [][]byte
	keys  []string
	// size is the number of bytes in the lists.
	size int
	// more says that there are further lists.
	more bool
}

// readDue reads the oldest lists of due links, as many as fit in a size. It reads at least one.
func (db *DB) readDue(maxBytes int, pacer *pace.Pacer) (due dueLinks, err error) {
	err = db.reading(func(r *Reader) error {
		return r.ofKind(dueRow, func(key, list []byte) (err error) {
			due.more = due.size+len(list) > maxBytes && len(due.lists) > 0
			if due.more {
				return errEnough
			}
			pacer.Step()
			due.size += len(list)
			due.lists = append(due.lists, bytes.Clone(key))
			due.keys, err = appendDueKeys(due.keys, string(list))
			return err
		})
	})
	return due, err
}

// Settle brings the rank rows up to date, and removes any tallies of erased links.
func (db *DB) Settle(ctx context.Context, pacer *pace.Pacer) error {
	for {
		due, err := db.readDue(maxDueBytes, pacer)
		if err == nil {
			err = db.settleDue(ctx, due, pacer)
		}
		if err != nil || !due.more {
			return err
		}
	}
}

// SettleFew is like Settle, but does nothing if that would take more than a moment.
func (db *DB) SettleFew(ctx context.Context, pacer *pace.Pacer) error {
	due, err := db.readDue(fewDueBytes, pacer)
	if err != nil || due.more || due.size > fewDueBytes {
		return err
	}
	return db.settleDue(ctx, due, pacer)
}

func (db *DB) settleDue(ctx context.Context, due dueLinks, pacer *pace.Pacer) error {
	if len(due.lists) == 0 {
		return nil
	}
	if err := db.settleLinks(ctx, due.keys, pacer); err != nil {
		return err
	}
	return db.changeRows(due.lists, pacer, func(w *Writer, list []byte) error {
		w.remove(list)
		return nil
	})
}

// settleLinks settles the links of some keys, which it reorders.
func (db *DB) settleLinks(ctx context.Context, keys []string, pacer *pace.Pacer) error {
	slices.SortFunc(keys, func(a, b string) int {
		pacer.SmallStep()
		return strings.Compare(a, b)
	})
	for some := range slices.Chunk(slices.Compact(keys), settledPerWrite) {
		for day := clicks.Hour(0); day < endOfTime; pacer.Step() {
			err := db.Fill(func(w *Writer) (err error) {
				day, err = w.settle(some, day)
				return err
			})
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle ranks some links, and removes the tallies of those that are erased or have lost their summary, from one day
// on. It returns the day from which another call must go on, or endOfTime.
func (w *Writer) settle(keys []string, from clicks.Hour) (next clicks.Hour, err error) {
	next = endOfTime
	err = w.reading(func(r *Reader) (err error) {
		var gone clicks.Links
		for _, key := range keys {
			s, err := r.summary([]byte(key))
			if err != nil {
				return err
			}
			w.replaceSummary([]byte(key), s, s)
			if s.visibility == erased || s == (summary{}) {
				gone.Add([]byte(key))
			}
		}
		if gone.Len() > 0 {
			next, err = w.removeTallies(r, &gone, from, removalBytes)
		}
		return err
	})
	return next, err
}
