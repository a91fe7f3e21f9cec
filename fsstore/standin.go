package fsstore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"shortring/ring"
)

// No checksum can detect a file that has vanished. So the pack has an entry for every key that has a file: either the
// same value, or a placeholder called the stand-in. Reads use the file for as long as it exists. Finding a stand-in but
// no file proves that the file has been lost. The packer replaces the stand-in with the value, so a packed key takes no
// extra space.

// standIn begins the pack's value for a key whose real value is in its file. It starts with "damaged", which is how
// programs that read a data folder recognise a lost record. A line break and a copy of the file's value follow, so that
// Scan need open no file. No read ever returns that copy.
var standIn = []byte("damaged: its file is gone")

func isStandIn(value []byte) bool {
	return bytes.HasPrefix(value, standIn)
}

func standInFor(value []byte) []byte {
	return slices.Concat(standIn, []byte("\n"), value)
}

// copyIn returns the copy that a stand-in holds, which may be empty. Any other value is returned as it is.
func copyIn(packed []byte) []byte {
	if !isStandIn(packed) {
		return packed
	}
	return bytes.TrimPrefix(packed[len(standIn):], []byte("\n"))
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

// ensurePackEntry makes sure that the pack holds either the same value or its stand-in for a key whose file has just
// been written. The caller must hold the lock of the key's ring.
func (s *Store) ensurePackEntry(key string, value []byte) error {
	packed, err := s.pack.get(key)
	switch {
	case err == nil && bytes.Equal(copyIn(packed), value):
		return nil
	case errors.Is(err, ErrAbsent), isStandIn(packed):
		return s.pack.put(key, standInFor(value))
	}
	// An older value must not stay in the pack. The caller may be erasing that value, and reads would return it again
	// if the file vanished.
	return s.pack.put(key, value)
}

// cover gives a file that may have been written before the store was opened its entry and its mark in the pack. If the
// key has no file, it only removes any mark. It takes the lock itself.
func (s *Store) cover(key string) error {
	return s.withKeyLocked(key, func(hasFile bool) error {
		if err := s.matchMark(key, hasFile); err != nil || !hasFile {
			return err
		}
		_, packErr := s.pack.get(key)
		if packErr != nil && !errors.Is(packErr, ErrAbsent) {
			// A damaged block serves as well as a stand-in, since it too keeps the key from looking absent.
			return nil
		}
		value, err := s.tree.get(key)
		if err != nil && packErr == nil {
			return nil // The next read of the key will report this error.
		}
		return s.ensurePackEntry(key, value)
	})
}

// Keep makes the next Sync persist the key's current value. A caller that replays its log after a crash calls Keep when
// it skips a write because the key already has that value. The crash may have interrupted the original write before the
// pack got its entry and its mark, or may have come before that write was synced.
func (s *Store) Keep(key string) error {
	if err := s.cover(key); err != nil {
		return err
	}
	return s.tree.noteWritten(key)
}
