package fsstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"shortring/ring"
)

// A file that vanishes fails no checksum, so the pack has an entry for every key
// that has a file: either the same value, or a stand-in. The file wins for as long as
// it is there. A stand-in that is found without its file proves that the file is gone.
// The packer replaces the stand-in with the value, so a packed key pays nothing for it.

// standIn is the pack's value for a key whose value is in its file alone. Its first
// word is the one by which readers of a data folder know a record that is lost.
var standIn = []byte("damaged: its file is gone")

func isStandIn(value []byte) bool {
	return bytes.Equal(value, standIn)
}

// readPastStandIn is called when a read has found no file, and then a stand-in. The
// file may have been made between those two steps, and may even have been packed since.
func (s *Store) readPastStandIn(key string) ([]byte, error) {
	value, err := s.tree.get(key)
	if !errors.Is(err, ErrAbsent) {
		return value, err
	}
	value, err = s.pack.get(key)
	if isStandIn(value) {
		return nil, fmt.Errorf("read %s: %w", ring.Path(key), ErrGone)
	}
	return value, err
}

// coverFile gives the pack its entry for a file that has just been written. The key's lock must be held.
func (s *Store) coverFile(key string, value []byte) error {
	packed, err := s.pack.get(key)
	switch {
	case errors.Is(err, ErrAbsent):
		return s.pack.put(key, standIn)
	case err == nil && (isStandIn(packed) || bytes.Equal(packed, value)):
		return nil
	}
	// An older value must not stay in the pack: the caller may have meant to wipe
	// it out, and it would be served again if the file vanished.
	return s.pack.put(key, value)
}

// coverOldFile is coverFile for a file that may have been written before this store was opened.
func (s *Store) coverOldFile(key string) error {
	return s.change(key, func(hasFile bool) (int64, error) {
		if !hasFile {
			return 0, nil
		}
		packed, err := s.pack.get(key)
		switch {
		case errors.Is(err, ErrAbsent):
			return 0, s.pack.put(key, standIn)
		case err != nil || isStandIn(packed):
			return 0, nil // a damaged block also keeps the key from looking absent
		}
		value, err := s.tree.get(key)
		if err != nil {
			return 0, nil // the key's next read reports that
		}
		return 0, s.coverFile(key, value)
	})
}

// Keep takes the place of a write that the caller repeats from its log after a crash, and
// skips because the key already has that value. The crash may have cut that write short,
// or have come before its sync. After Keep, the next Sync makes it durable like any other.
func (s *Store) Keep(key string) error {
	if err := s.coverOldFile(key); err != nil {
		return err
	}
	return s.tree.noteWritten(key)
}

// CoverFiles returns once the store would notice the loss of any of its files. The store
// does this work by itself soon after it is opened, for files that others have put there.
func (s *Store) CoverFiles(ctx context.Context) error {
	return s.countFiles(ctx)
}
