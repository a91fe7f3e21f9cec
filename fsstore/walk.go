package fsstore

import (
	"bytes"
	"errors"
	"hash/maphash"
	"slices"
)

// Walk calls visit once for each key of the prefix, in no particular order, and stops at the first error that visit
// returns. If a key cannot be read, visit gets the read's error instead of a value. A key that is created or deleted
// during the walk may be missed. Each value is at least as new as it was when the walk started, and the caller may keep
// it.
func (s *Store) Walk(prefix byte, visit func(key string, value []byte, err error) error) error {
	// Keep the packer from copying, so that no value moves into the pack during the walk.
	s.packer.copying.RLock()
	defer s.packer.copying.RUnlock()
	visitKey := func(key string) error {
		value, err := s.Get(key)
		if errors.Is(err, ErrAbsent) {
			return nil
		}
		return visit(key, value, err)
	}

	// Walk the tree before taking a snapshot of the pack. In the other order, a file that was deleted after the
	// snapshot would expose an older value in the snapshot.
	//
	// The keys visited here must be skipped in the pack. Few files have a value in both tiers, so those keys are kept
	// in a map. The others may number millions, so only their hashes are kept.
	inBothTiers := map[string]bool{}
	var fileHashes []uint64
	err := s.tree.keys(prefix, func(key string) error {
		packed, err := s.pack.get(key)
		if err != nil && !errors.Is(err, ErrAbsent) {
			return err
		}
		if err == nil && !isStandIn(packed) {
			inBothTiers[key] = true
		} else {
			fileHashes = append(fileHashes, maphash.String(hashSeed, key))
		}
		return visitKey(key)
	})
	if err != nil {
		return err
	}
	slices.Sort(fileHashes)

	return s.pack.walk(prefix, func(key string, value []byte) error {
		if inBothTiers[key] {
			return nil
		}
		if !isStandIn(value) {
			return visit(key, bytes.Clone(value), nil)
		}
		_, visited := slices.BinarySearch(fileHashes, maphash.String(hashSeed, key))
		if visited {
			return nil
		}
		return visitKey(key)
	})
}
