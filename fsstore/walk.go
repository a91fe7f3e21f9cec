package fsstore

import (
	"bytes"
	"errors"
	"hash/maphash"
	"slices"
)

// Walk calls visit for each key of one prefix, once, in no promised order, and
// stops at the first error that visit returns. A key that cannot be read is visited
// with the reason in place of a value. A key that is made or deleted meanwhile may be missed.
// Each value is at least as new as at the start, and the caller may keep it.
func (s *Store) Walk(prefix byte, visit func(key string, value []byte, err error) error) error {
	// While no value is copied to the pack, each is either in it or not, throughout.
	s.packer.copying.RLock()
	defer s.packer.copying.RUnlock()
	visitKey := func(key string) error {
		value, err := s.Get(key)
		if errors.Is(err, ErrAbsent) {
			return nil
		}
		return visit(key, value, err)
	}

	// The tree is first: a file that went after the pack was opened would lay bare an older value.
	// Few files have their value in both tiers. The rest may be millions, so only their hashes are kept.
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
			fileHashes = append(fileHashes, maphash.String(hintSeed, key))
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
		_, visited := slices.BinarySearch(fileHashes, maphash.String(hintSeed, key))
		if visited {
			return nil
		}
		return visitKey(key)
	})
}
