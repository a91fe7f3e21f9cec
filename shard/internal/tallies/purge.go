package tallies

import (
	"context"

	"shortring/internal/disk"
)

// Purge rewrites the store's files so that they hold none of the rows that have been removed from some links.
func (db *DB) Purge(ctx context.Context, keys []string) error {
	spans := make([]disk.Span, len(keys))
	for i, key := range keys {
		spans[i] = disk.Span{Start: append([]byte{linkRow}, key...), End: afterLink(nil, key)}
	}
	// A link's old rank rows may lie anywhere among the other ranks, so purging them means rewriting all ranks. They
	// reveal only the link's total, so that is done only if it is cheap.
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
