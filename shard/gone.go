package shard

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
	"shortring/ring"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
)

// The store itself notices the loss of a file that it has covered with an entry in the pack.
// This file finds the records that went without that: in a folder that an older release
// wrote, or with a part of the pack. Only the indexes can tell that there were such records.

// keyGroups is how many groups the keys are compared in. Each costs 8 bytes.
const keyGroups = 1 << 16

// fileIsGone reports whether the key's record was in a file that has vanished.
func (s *replica) fileIsGone(key string) bool {
	_, err := s.store.Get(key)
	return errors.Is(err, fsstore.ErrGone)
}

// ownsKey is false for a key that the root has handed over, and may rightly have dropped.
func (s *replica) ownsKey(key string) bool {
	catalog := s.catalog.Current()
	return catalog == nil || catalog.Owner(ring.Prefix(key)) == s.prefix
}

// takeAgain keeps the key of a record that is gone from looking free, and has it mended. It must be called between two entries.
func (s *replica) takeAgain(key string) error {
	if _, err := s.store.Get(key); !errors.Is(err, fsstore.ErrAbsent) {
		return nil // it is taken
	}
	s.logger.Error("a record is gone", "key", key)
	if err := s.write(key, lostRecord, false); err != nil {
		s.logger.Error("the key of a record that is gone cannot be taken again", "key", key, "cause", err)
		return err
	}
	s.damage.note(key, s.applied.Load())
	s.changes.publish([]wire.Change{{Key: key, Revision: 1}}) // a router may have cached a 404
	return nil
}

// coverFiles makes sure, once in the life of a folder, that no record has vanished or can vanish
// unnoticed. raft must be stopped. It must come before a rebuild of the indexes, which would forget such a record.
func (s *replica) coverFiles(ctx context.Context) error {
	if s.state().Covered {
		return nil
	}
	// The files come first, so that one which vanishes meanwhile is caught by either step.
	if err := s.store.CoverFiles(ctx); err != nil {
		return fmt.Errorf("note the files in the pack: %w", err)
	}
	if _, err := s.takeGoneKeys(ctx, ctx.Err); err != nil {
		return fmt.Errorf("look for records that are gone: %w", err)
	}
	if err := s.store.Sync(); err != nil {
		return err
	}
	return s.log.Load().Update(func(state *journal.State) { state.Covered = true })
}

// uncover has coverFiles do its work again, for a pack that is about to be replaced by what could be saved of it.
func (s *replica) uncover() error {
	return s.log.Load().Update(func(state *journal.State) { state.Covered = false })
}

// findGone is for a dump that has come out short. It fails if records are gone, which the next dump then names.
func (s *replica) findGone(ctx context.Context, beat func() error) error {
	gone, err := s.takeGoneKeys(ctx, func() error { return errors.Join(beat(), ctx.Err()) })
	if err == nil && gone > 0 {
		return fmt.Errorf("%w: %d records have been found to be gone", wire.ErrUnreadable, gone)
	}
	return err
}

// takeGoneKeys takes again each key that the indexes have and the store lacks, and counts them.
// Indexes that are out of date will do, since no key is ever given up. It calls goOn now and then.
//
// A lookup for every key would take days in a large prefix. So both sides are read in their own
// order and their keys are hashed into groups, and only the keys of groups that differ are looked up.
func (s *replica) takeGoneKeys(ctx context.Context, goOn func() error) (gone int, err error) {
	if s.meta == nil {
		return 0, nil
	}
	const keysPerCall = 1000
	seed, differences, keysRead := maphash.MakeSeed(), make([]uint64, keyGroups), 0
	count := func() error {
		keysRead++
		if keysRead%keysPerCall != 0 {
			return nil
		}
		return goOn()
	}
	toggle := func(key string) error {
		if !link.System(key) {
			hash := maphash.String(seed, key)
			differences[hash%keyGroups] ^= hash
		}
		return count()
	}

	// Damage on either side only makes more groups differ.
	err = s.walk(ctx, cluster.AllPrefixes, func(key string, _ []byte) error { return toggle(key) })
	if err != nil && !errors.Is(err, wire.ErrUnreadable) {
		return 0, err
	}
	err = s.meta.Keys(toggle)
	if err != nil && !meta.Damaged(err) {
		return 0, err
	}
	if !slices.ContainsFunc(differences, func(difference uint64) bool { return difference != 0 }) {
		return 0, nil
	}
	err = s.meta.Keys(func(key string) error {
		if differences[maphash.String(seed, key)%keyGroups] == 0 {
			return count()
		}
		s.machine.applying.Lock()
		defer s.machine.applying.Unlock()
		if _, err := s.read(key); !errors.Is(err, wire.ErrAbsent) || !s.ownsKey(key) {
			return nil
		}
		gone++
		if s.readOnly {
			return nil
		}
		return s.takeAgain(key)
	})
	if meta.Damaged(err) {
		return gone, nil // the scrub has the indexes rebuilt
	}
	return gone, err
}
