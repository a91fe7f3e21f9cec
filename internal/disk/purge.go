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
	// PurgeStepBytes is how much of a store one compaction may cover in order to take in several spans.
	PurgeStepBytes = 64 << 20

	// purgeRest is how many times as long as a step took the next one waits.
	purgeRest = 4

	maxNudges = 2
)

// Span is a range of keys. Neither of its ends may ever be a key of the store, since a purge deletes them.
type Span struct{ Start, End []byte }

// Purge rewrites a store's tables over some spans, so that they keep no value that was replaced there, and no
// key that was deleted. The store must have no snapshot. An old table goes once the last iterator on it is closed.
func Purge(ctx context.Context, db *pebble.DB, spans []Span) error {
	if err := db.Flush(); err != nil {
		return err
	}
	slices.SortFunc(spans, func(a, b Span) int { return bytes.Compare(a.Start, b.Start) })
	for rest := time.Duration(0); len(spans) > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rest):
		}
		began := time.Now()
		step, taken, err := joinSpans(db, spans)
		if err == nil {
			err = purgeSpan(ctx, db, step)
		}
		if err != nil {
			return err
		}
		spans, rest = spans[taken:], purgeRest*time.Since(began)
	}
	return nil
}

// joinSpans returns one span over the first few, which would else have the same tables rewritten for each.
func joinSpans(db *pebble.DB, spans []Span) (joined Span, taken int, err error) {
	for joined, taken = spans[0], 1; taken < len(spans); taken++ {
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
	for nudges := 0; ; nudges++ {
		if err := db.Compact(ctx, span.Start, span.End, false); err != nil || nudges == maxNudges {
			return err
		}
		// Pebble moves a table that overlaps no other without reading it, so its deletions stay, and each
		// names its key. A new table that lies across it has both rewritten.
		if left, err := hasDeletions(db, span); err != nil || !left {
			return err
		}
		if err := errors.Join(db.Delete(span.Start, pebble.NoSync), db.Delete(span.End, pebble.NoSync), db.Flush()); err != nil {
			return err
		}
	}
}

// hasDeletions passes over the top level, whose tables have come since the compaction.
func hasDeletions(db *pebble.DB, span Span) (bool, error) {
	levels, err := db.SSTables(pebble.WithProperties(), pebble.WithKeyRangeFilter(span.Start, span.End))
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(slices.Concat(levels[1:]...), func(table pebble.SSTableInfo) bool { return table.Properties.NumDeletions > 0 }), nil
}
