package fsstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"shortring/ring"
)

// No checksum can detect a file that has vanished. So the pack has an entry for every key that has a file: either the
// same value, or a placeholder called the stand-in. Reads use the file for as long as it exists. Finding a stand-in but
// no file proves that the file has been lost. The packer replaces the stand-in with the value, so a packed key takes no
// extra space.

// standIn is the pack's value for a key whose real value is only in its file. It starts with "damaged", which is how
// programs that read a data folder recognise a lost record.
var standIn = []byte("damaged: its file is gone")

func isStandIn(value []byte) bool {
	return bytes.Equal(value, standIn)
}

// rereadAfterStandIn reads a key again after a first read found no file and then a stand-in. That does not yet prove a
// loss: the file may have been created between those two steps, and may even have been packed since. It returns ErrGone
// if the second read finds the same.
func (s *Store) rereadAfterStandIn(key string) ([]byte, error) {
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

// ensurePackEntry makes sure that the pack holds either the stand-in or the same value for a key whose file has just
// been written. The caller must hold the lock of the key's ring.
func (s *Store) ensurePackEntry(key string, value []byte) error {
	packed, err := s.pack.get(key)
	switch {
	case errors.Is(err, ErrAbsent):
		return s.pack.put(key, standIn)
	case err == nil && (isStandIn(packed) || bytes.Equal(packed, value)):
		return nil
	}
	// An older value must not stay in the pack. The caller may be erasing that value, and reads would return it again
	// if the file vanished.
	return s.pack.put(key, value)
}

// ensurePackEntryForOldFile is like ensurePackEntry, for a file that may have been written before the store was opened.
// It takes the lock itself, and does nothing if the key has no file.
func (s *Store) ensurePackEntryForOldFile(key string) error {
	return s.withKeyLocked(key, func(hasFile bool) (int64, error) {
		if !hasFile {
			return 0, nil
		}
		packed, err := s.pack.get(key)
		switch {
		case errors.Is(err, ErrAbsent):
			return 0, s.pack.put(key, standIn)
		case err != nil || isStandIn(packed):
			// A damaged block serves as well as a stand-in, since it too keeps the key from looking absent.
			return 0, nil
		}
		value, err := s.tree.get(key)
		if err != nil {
			return 0, nil // The next read of the key will report this error.
		}
		return 0, s.ensurePackEntry(key, value)
	})
}

// Keep makes the next Sync persist the key's current value. A caller that replays its log after a crash calls Keep when
// it skips a write because the key already has that value. The crash may have interrupted the original write before the
// pack got its entry, or may have come before that write was synced.
func (s *Store) Keep(key string) error {
	if err := s.ensurePackEntryForOldFile(key); err != nil {
		return err
	}
	return s.tree.noteWritten(key)
}

// CoverFiles returns once every file has an entry in the pack, so that the store would notice the loss of any file. The
// store also does this work in the background soon after it is opened, because other programs may have added files.
func (s *Store) CoverFiles(ctx context.Context) error {
	return s.countFiles(ctx)
}
