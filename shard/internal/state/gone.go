package state

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
)

// A file is "covered" when the pack has a small entry that says the file exists. The store then notices by itself if
// the file vanishes. This file finds the records that are gone without that: from a folder of format 1, or with a part
// of the pack. Only the indexes can tell that there were such records.

const (
	// keyGroups is how many groups the keys are hashed into, to compare the records with the indexes. Each group costs
	// 8 bytes.
	keyGroups = 1 << 16

	// keysPerProgress is how many keys a comparison reads between two reports of its progress.
	keysPerProgress = 1000
)

// fileIsGone reports whether the key's record was in a file that has vanished.
func (s *State) fileIsGone(key string) bool {
	_, err := s.records.Get(key)
	return errors.Is(err, fsstore.ErrGone)
}

// reserveKey keeps the key of a record that is gone from looking free, and has the record repaired.
// The caller holds the lock applying.
func (s *State) reserveKey(key string) error {
	if _, err := s.records.Get(key); !errors.Is(err, fsstore.ErrAbsent) {
		return nil
	}
	s.logger.Error("a record is gone", "key", key)
	if err := s.write(key, lostRecord, false); err != nil {
		s.logger.Error("the key of a record that is gone cannot be taken again", "key", key, "cause", err)
		return err
	}
	s.damage.note(key, s.applied.Load())
	// A router may have cached a 404 for the key.
	s.config.Publish([]wire.Change{{Key: key, Revision: 1}})
	return nil
}

// coverFiles notes each record's file in the pack ("covers" it), so that a file which vanishes is noticed, and then
// looks for records that are gone already. It does so once in the life of a folder. It must come before a rebuild of
// the indexes, which would forget such a record.
func (s *State) coverFiles(ctx context.Context, progress func() error) error {
	if s.Saved().Covered {
		return nil
	}
	// The files are noted in the pack first, so that a file which vanishes meanwhile is caught by one of the two steps.
	if err := s.records.CoverFiles(ctx); err != nil {
		return fmt.Errorf("note the files in the pack: %w", err)
	}
	if _, err := s.findGoneRecords(ctx, progress); err != nil {
		return fmt.Errorf("look for records that are gone: %w", err)
	}
	if err := s.records.Sync(); err != nil {
		return err
	}
	return s.Log().Update(func(saved *journal.State) { saved.Covered = true })
}

// findGoneRecords reserves each key that the indexes have and the store lacks, and counts them. Indexes that are out
// of date will do, since no key is ever given up. It calls progress now and then, and stops at its error.
//
// A lookup of every key would take days in a large prefix. So both sides are read in their own order, their keys
// are hashed into groups, and only the keys of the groups that differ are looked up.
func (s *State) findGoneRecords(ctx context.Context, progress func() error) (gone int, err error) {
	if s.indexes == nil {
		return 0, nil
	}
	c := keyComparison{seed: maphash.MakeSeed(), differences: make([]uint64, keyGroups), progress: progress}
	// Damage on either side only makes more groups differ.
	err = s.walk(ctx, cluster.AllPrefixes, func(key string, _ []byte) error { return c.toggle(key) })
	if err := ignore(wire.ErrUnreadable, err); err != nil {
		return 0, err
	}
	if err := s.indexes.Keys(c.toggle); err != nil && !meta.Damaged(err) {
		return 0, err
	}
	if !slices.ContainsFunc(c.differences, func(difference uint64) bool { return difference != 0 }) {
		return 0, nil
	}
	err = s.indexes.Keys(func(key string) error {
		if err := c.count(); err != nil || !c.groupDiffers(key) {
			return err
		}
		s.applying.Lock()
		defer s.applying.Unlock()
		if _, err := s.read(key); !errors.Is(err, wire.ErrAbsent) || !s.ownsKey(key) {
			return nil
		}
		gone++
		if s.readOnly.Load() {
			return nil
		}
		return s.reserveKey(key)
	})
	if meta.Damaged(err) {
		// Damaged indexes are no failure here, since the scrub will find the damage and have them rebuilt.
		return gone, nil
	}
	return gone, err
}

// keyComparison finds the groups of keys in which two sets differ. A key that is toggled twice leaves no trace.
type keyComparison struct {
	seed        maphash.Seed
	differences []uint64
	keysRead    int
	progress    func() error
}

func (c *keyComparison) toggle(key string) error {
	if !link.System(key) {
		hash := maphash.String(c.seed, key)
		c.differences[hash%keyGroups] ^= hash
	}
	return c.count()
}

func (c *keyComparison) groupDiffers(key string) bool {
	return c.differences[maphash.String(c.seed, key)%keyGroups] != 0
}

func (c *keyComparison) count() error {
	c.keysRead++
	if c.keysRead%keysPerProgress != 0 {
		return nil
	}
	return c.progress()
}
