package disk

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// PurgeStepBytes limits how much of a store one compaction may cover when a purge joins several spans into one.
	PurgeStepBytes = 64 << 20

	// purgePauseFactor sets the pause between two steps of a purge, as a multiple of the time that the last step took.
	purgePauseFactor = 4

	// maxForcedRewrites limits how often purgeSpan compacts a span again because deletions are left in it.
	maxForcedRewrites = 2
)

// Span is a range of keys. A purge may delete Start and End themselves, so neither may ever be a real key of the store.
type Span struct{ Start, End []byte }

// Purge rewrites the tables that overlap the spans, so that they keep no replaced value and no deleted key from those
// spans. The store must have no open Pebble snapshot. An old table's file is removed once the last iterator that uses
// it is closed.
func Purge(ctx context.Context, db *pebble.DB, spans []Span) error {
	if err := db.Flush(); err != nil {
		return err
	}
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Start, b.Start) })
	var pause time.Duration
	for len(spans) > 0 {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		began := time.Now()
		step, taken, err := joinSpans(db, spans)
		if err == nil {
			err = purgeSpan(ctx, db, step)
		}
		if err != nil {
			return err
		}
		spans = spans[taken:]
		pause = purgePauseFactor * time.Since(began)
	}
	return nil
}

// joinSpans joins as many of the first spans as fit in PurgeStepBytes, and returns how many it took. Purging them one
// by one would rewrite the same tables for each.
func joinSpans(db *pebble.DB, spans []Span) (joined Span, taken int, err error) {
	joined = spans[0]
	for taken = 1; taken < len(spans); taken++ {
		if end := spans[taken].End; bytes.Compare(end, joined.End) > 0 {
			if size, err := db.EstimateDiskUsage(joined.Start, end); err != nil || size > PurgeStepBytes {
				return joined, taken, err
			}
			joined.End = end
		}
	}
	return joined, taken, nil
}

func purgeSpan(ctx context.Context, db *pebble.DB, span Span) error {
	for rewrites := 0; ; rewrites++ {
		if err := db.Compact(ctx, span.Start, span.End, false); err != nil || rewrites == maxForcedRewrites {
			return err
		}
		// If a table overlaps no other, Pebble moves it down without rewriting it. Its deletions then remain, and each
		// contains the deleted key. Deleting both ends of the span makes a new table that overlaps it, so that the next
		// compaction rewrites both.
		if left, err := hasDeletions(db, span); err != nil || !left {
			return err
		}
		if err := errors.Join(db.Delete(span.Start, pebble.NoSync), db.Delete(span.End, pebble.NoSync), db.Flush()); err != nil {
			return err
		}
	}
}

// hasDeletions reports whether any table that overlaps the span still holds deletions. It ignores level 0, whose tables
// were written after the compaction.
func hasDeletions(db *pebble.DB, span Span) (bool, error) {
	levels, err := db.SSTables(pebble.WithProperties(), pebble.WithKeyRangeFilter(span.Start, span.End))
	if err != nil {
		return false, err
	}
	holdsDeletions := func(table pebble.SSTableInfo) bool { return table.Properties.NumDeletions > 0 }
	return slices.ContainsFunc(slices.Concat(levels[1:]...), holdsDeletions), nil
}
