package fsstore

import (
	"context"

	"shortring/internal/disk"
)

// Purge rewrites the pack's table files so that they hold no earlier value of the given keys. It may take a long time,
// and rests at intervals.
func (s *Store) Purge(ctx context.Context, keys []string) error {
	// Sync first. Otherwise a crash could bring back a key's old file, and the packer would copy it into the pack.
	if err := s.Sync(); err != nil {
		return err
	}
	spans := make([]disk.Span, len(keys))
	for i, key := range keys {
		if err := checkKey(key); err != nil {
			return err
		}
		// The span starts just before the key and ends just after it. Neither end can be a stored key, because no key
		// contains a zero byte.
		last := len(key) - 1
		spans[i] = disk.Span{Start: append([]byte(key[:last]), key[last]-1, 0xff, 0), End: append([]byte(key), 0)}
	}
	return packError("purge", s.pack.db.Purge(ctx, spans))
}
