package shard

import (
	"context"
	"errors"
	"fmt"

	"shortring/fsstore"
	"shortring/internal/wire"
)

// A file that has vanished fails no checksum: only meta can tell that there was one.

// takeAgain keeps the key of a record that is gone from looking free, and has it mended. It must be called between two entries.
func (s *replica) takeAgain(key string) {
	s.logger.Error("a record is gone", "key", key)
	if s.write(key, lostRecord, false) == nil {
		s.damage.note(key, s.applied.Load())
		s.changes.publish([]wire.Change{{Key: key, Revision: 1}}) // a router may have cached a 404
	}
}

// confirmAbsent returns ErrAbsent, unless meta knows the key. The stores must be in use.
func (s *replica) confirmAbsent(key string) ([]byte, error) {
	if s.metaLost.Load() || !s.meta.Knows(key) {
		return nil, wire.ErrAbsent
	}
	// Asked again between two entries, since the key may just have been made or dropped.
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	data, err := s.store.Get(key)
	if !errors.Is(err, fsstore.ErrAbsent) || !s.meta.Knows(key) {
		return s.judge(key, data, err)
	}
	if !s.readOnly && s.meta.Totals().Index == s.applied.Load() { // else the log may yet bring it
		s.takeAgain(key)
	}
	return nil, wire.ErrUnreadable
}

// findGone is for a dump that has come out short. It fails if records are gone, which the next dump then names.
func (s *replica) findGone(ctx context.Context, beat func() error) error {
	gone := 0
	for pass := (&inspection{InIndexes: true}); !pass.Done && !s.metaLost.Load(); {
		s.inspect(pass, func(finding Finding) {
			if finding.Missing {
				if gone++; !s.readOnly {
					s.takeAgain(finding.Name)
				}
			}
		})
		if err := errors.Join(beat(), ctx.Err()); err != nil {
			return err
		}
	}
	if gone > 0 {
		return fmt.Errorf("%w: %d records have been found to be gone", wire.ErrUnreadable, gone)
	}
	return nil
}
