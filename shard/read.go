package shard

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"shortring/fsstore"
	"shortring/internal/wire"
	"shortring/ring"
)

// lostRecord stands in for a record that is known to exist but of which no intact copy is here. It keeps the key taken.
var lostRecord = []byte("damaged")

// isLost is also true of a lostRecord that is followed by a record which may be old. No record begins so.
func isLost(data []byte) bool {
	return bytes.HasPrefix(data, lostRecord)
}

// Get implements wire.Shard.
func (s *replica) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	// No other replica can have a newer record than a group's only voter.
	return s.readAll(ctx, keys, !s.alone() || !s.rightful())
}

// Peek implements wire.Shard.
func (s *replica) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	return s.readAll(ctx, keys, false)
}

func (s *replica) readAll(ctx context.Context, keys []string, mustBeNewest bool) ([]wire.Result, error) {
	// Taken before the reads: a key that is absent before a new leader has applied its log may be there a moment later.
	sure, before := s.beforeRead(), s.catalog.Current()
	var results []wire.Result
	release, notWhole := s.use()
	if notWhole == nil {
		results = s.readEach(keys)
	} else {
		results = slices.Repeat([]wire.Result{{Err: notWhole}}, len(keys))
	}
	for i, key := range keys {
		if !s.heldSince(before, ring.Prefix(key)) {
			results[i] = wire.Result{Err: wire.ErrMoved}
		}
	}
	if notWhole != nil {
		return results, nil
	}
	release()

	needsLead := func(result wire.Result) bool {
		return errors.Is(result.Err, wire.ErrAbsent) || mustBeNewest && result.Err == nil
	}
	if !slices.ContainsFunc(results, needsLead) {
		return results, nil
	}
	if err := sure.confirm(ctx); err != nil {
		for i, result := range results {
			if needsLead(result) {
				results[i] = wire.Result{Err: err}
			}
		}
	}
	return results, nil
}

// read returns a key's stored bytes, ErrAbsent or ErrUnreadable. The stores must be in use.
func (s *replica) read(key string) ([]byte, error) {
	data, err := s.store.Get(key)
	return s.judge(key, data, err)
}

// readEach is read for many keys.
func (s *replica) readEach(keys []string) []wire.Result {
	results := make([]wire.Result, len(keys))
	s.store.GetAll(keys, func(i int, data []byte, err error) { results[i].Data, results[i].Err = s.judge(keys[i], data, err) })
	return results
}

// judge turns the store's answer into ours, and has damage mended.
func (s *replica) judge(key string, data []byte, err error) ([]byte, error) {
	switch newer := s.backlog.get(key); {
	case len(newer) > 0:
		return newer, nil
	case errors.Is(err, fsstore.ErrAbsent):
		return nil, wire.ErrAbsent
	case err == nil && !isLost(data):
		return data, nil
	case err == nil:
		err = fsstore.ErrDamaged
	case errors.Is(err, fsstore.ErrGone): // the pack is sound
	case errors.Is(err, fsstore.ErrDamaged):
		if loose, looseErr := s.store.Loose(key); !loose && looseErr == nil {
			s.damage.notePack()
		}
	}
	if errors.Is(err, fsstore.ErrBadKey) || s.damage.note(key, s.applied.Load()) {
		s.logger.Error("a record cannot be read", "key", key, "cause", err)
	}
	return nil, wire.ErrUnreadable
}
