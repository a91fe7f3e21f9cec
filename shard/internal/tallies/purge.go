package tallies

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/pace"
)

const (
	// maxPurgedNotes bounds the notes that one purge takes, and so its memory. The rest wait for the next.
	maxPurgedNotes = 100_000

	// removedDays is how many days of some links' tallies are removed at a time.
	removedDays = 4

	// removalBytes is the size of a write at which the removal of erased links' tallies goes on in another. Each block
	// that loses a tally is written anew, so a link with a long history makes a large write.
	removalBytes = 256 << 10
)

// removeTallies removes the tallies that some links have from one day on, and notes where they were. It stops at the
// start of a day once the batch has reached a size, and returns that day. At the end it returns endOfTime.
func (w *Writer) removeTallies(r *Reader, links *clicks.Links, from clicks.Hour, maxBytes int) (next clicks.Hour, err error) {
	if r.unmoved {
		return endOfTime, w.removeBetween(r, links, 0, endOfTime)
	}
	for next = from; next < endOfTime && err == nil && w.batch.Len() < maxBytes; {
		next, err = r.firstDay(next, tallyKinds...)
		if err == nil && next < endOfTime {
			err = w.removeBetween(r, links, next, next+removedDays*hoursPerDay)
			next += removedDays * hoursPerDay
		}
	}
	return next, err
}

func (w *Writer) removeBetween(r *Reader, links *clicks.Links, from, to clicks.Hour) error {
	var rows clicks.Block
	err := r.blocks(links, from, to, func(at row, block []byte, link int) error {
		found := false
		for rows.Open(at.hour, block); !found && rows.Next(); {
			link, found = links.Seek(link, rows.Key)
		}
		if !found {
			return rows.Err()
		}
		held, err := w.takeBlock(at, block)
		return errors.Join(err, w.storeBlocks(slices.DeleteFunc(held, func(one heldTally) bool {
			_, isRemoved := links.Seek(link, one.link)
			return isRemoved
		})))
	})
	if err != nil {
		return err
	}
	return r.looseTallies(links, from, to, func(_ int, at row, _ []byte) error {
		w.remove(r.rows.Key())
		w.noteForPurge(append(dayKey(nil, at.span, at.hour.Midnight()), at.link...))
		return nil
	})
}

// noteForPurge has the next purge rewrite the files that hold a day's tallies, or one link's tallies of a day.
// A removed row can no longer be found, so without a note the purge would have to rewrite every day.
func (w *Writer) noteForPurge(start []byte) {
	w.set(append([]byte{purgeRow}, start...), nil)
}

// spansOfNote returns the spans that a note asks to have purged. Those of a link include its summary, to which each
// removed tally has added an operand.
func spansOfNote(note []byte) []disk.Span {
	start := note[1:]
	if len(start) == dayKeyBytes {
		return []disk.Span{{Start: start, End: append(bytes.Clone(start), 0xff)}}
	}
	// The zero byte that follows a link's key comes before 1.
	return []disk.Span{{Start: start, End: append(bytes.Clone(start), 1)}, spanOfSummary(string(start[dayKeyBytes:]))}
}

func spanOfSummary(key string) disk.Span {
	return disk.Span{Start: append([]byte{linkRow}, key...), End: afterLink(nil, key)}
}

func spanOfKind(kind byte) disk.Span {
	return disk.Span{Start: []byte{kind}, End: []byte{kind, 0xff}}
}

// AwaitsPurge reports whether tallies have been removed or moved since the last purge.
func (r *Reader) AwaitsPurge() (noted bool, err error) {
	err = r.ofKind(purgeRow, func(_, _ []byte) error {
		noted = true
		return errEnough
	})
	return noted, err
}

// PurgeRemoved is like Purge with no keys, but does nothing unless the store awaits a purge.
func (db *DB) PurgeRemoved(ctx context.Context, pacer *pace.Pacer) error {
	var noted bool
	err := db.reading(func(r *Reader) (err error) {
		noted, err = r.AwaitsPurge()
		return err
	})
	if err != nil || !noted {
		return err
	}
	return db.Purge(ctx, nil, pacer)
}

// Purge rewrites the store's files so that they keep no tally that has been removed, and nothing that was removed from
// the links of some keys. Those links are erased, or are no longer stored here. Only one purge may run at a time.
func (db *DB) Purge(ctx context.Context, keys []string, pacer *pace.Pacer) error {
	if err := db.settleLinks(ctx, slices.Clone(keys), pacer); err != nil {
		return err
	}
	for more := true; more; {
		var err error
		more, err = db.purgeNoted(ctx, pacer)
		if err != nil {
			return err
		}
	}
	// The notes and the lists of due links show when a link was clicked, so they are purged too.
	spans := []disk.Span{spanOfKind(purgeRow), spanOfKind(dueRow)}
	for _, key := range keys {
		spans = append(spans, spanOfSummary(key))
	}
	// A link's old rank rows may lie anywhere among the other ranks, so purging them means rewriting all ranks. They
	// reveal only the link's total, so that is done only if it is cheap.
	ranks := spanOfKind(rankRow)
	size, err := db.pebble.EstimateDiskUsage(ranks.Start, ranks.End)
	if len(keys) > 0 && size <= disk.PurgeStepBytes {
		spans = append(spans, ranks)
	}
	return errors.Join(err, db.pebble.Purge(ctx, spans))
}

// purgeNoted purges what the first notes name, and then removes those notes. It reports whether more may be left.
func (db *DB) purgeNoted(ctx context.Context, pacer *pace.Pacer) (more bool, err error) {
	const taken = "taken"
	var notes [][]byte
	err = db.reading(func(r *Reader) error {
		return r.ofKind(purgeRow, func(key, _ []byte) error {
			if len(notes) == maxPurgedNotes {
				return errEnough
			}
			notes = append(notes, bytes.Clone(key))
			pacer.SmallStep()
			return nil
		})
	})
	if err != nil || len(notes) == 0 {
		return false, err
	}
	// A removal during the purge writes its note afresh, without the word, and so keeps it for the next purge.
	err = db.changeRows(notes, pacer, func(w *Writer, note []byte) error {
		w.set(note, []byte(taken))
		return nil
	})
	var spans []disk.Span
	for _, note := range notes {
		spans = append(spans, spansOfNote(note)...)
	}
	if err := errors.Join(err, db.pebble.Purge(ctx, spans)); err != nil {
		return false, err
	}
	return len(notes) == maxPurgedNotes, db.changeRows(notes, pacer, func(w *Writer, note []byte) error {
		value, closer, err := w.store.Get(note)
		if err != nil {
			return err
		}
		if string(value) == taken {
			w.remove(note)
		}
		return closer.Close()
	})
}
