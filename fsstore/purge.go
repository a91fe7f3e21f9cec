package fsstore

import (
	"context"

	"shortring/internal/disk"
)

// Purge rids the pack's files of all that the keys held before their present values. It may take long, and rests as it goes.
func (s *Store) Purge(ctx context.Context, keys []string) error {
	// Else a crash could bring back an old file, which the packer would copy.
	if err := s.Sync(); err != nil {
		return err
	}
	spans := make([]disk.Span, len(keys))
	for i, key := range keys {
		if err := checkKey(key); err != nil {
			return err
		}
		// Just before and just after the key. No key holds a zero byte.
		last := len(key) - 1
		spans[i] = disk.Span{Start: append([]byte(key[:last]), key[last]-1, 0xff, 0), End: append([]byte(key), 0)}
	}
	return packError("purge", s.pack.db.Purge(ctx, spans))
}
