package tallies

import (
	"context"

	"shortring/internal/disk"
)

// Purge rids the store's files of the rows that have been removed from some links.
func (db *DB) Purge(ctx context.Context, keys []string) error {
	spans := make([]disk.Span, len(keys))
	for i, key := range keys {
		spans[i] = disk.Span{Start: append([]byte{linkRow}, key...), End: afterLink(nil, key)}
	}
	// A link's old ranks lie anywhere among all others, and tell only its totals. That is not worth rewriting a large store for.
	ranks := disk.Span{Start: []byte{rankRow}, End: []byte{rankRow, 0xff}}
	size, err := db.pebble.EstimateDiskUsage(ranks.Start, ranks.End)
	if err != nil {
		return err
	}
	if size <= disk.PurgeStepBytes {
		spans = append(spans, ranks)
	}
	return db.pebble.Purge(ctx, spans)
}
