package shard

import (
	"context"
	"errors"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/ring"
)

// Get implements wire.Shard.
func (s *Shard) Get(_ context.Context, keys []string) ([]wire.Result, error) {
	// Asked before the reads: a key that is absent while the log is still being
	// replayed may be there a moment later.
	_, notLeading := s.journal.Lead()
	before := s.catalog.Current()
	results := make([]wire.Result, len(keys))
	for i, key := range keys {
		data, err := s.read(key)
		if !s.heldSince(before, ring.Prefix(key)) {
			data, err = nil, wire.ErrMoved
		}
		if errors.Is(err, wire.ErrAbsent) && notLeading != nil {
			err = notLeading
		}
		results[i] = wire.Result{Data: data, Err: err}
	}
	return results, nil
}

// holds reports whether the catalog puts a prefix's keys on this very node. A
// node with a new, empty disk has a new id, and so holds nothing.
func (s *Shard) holds(catalog *cluster.Catalog, prefix byte) bool {
	if catalog == nil {
		return s.founder // it is about to write the first one
	}
	return catalog.Prefix(catalog.Owner(prefix)).Node() == s.node
}

// heldSince reports whether we held a prefix both before a read and after it. Else
// the read may have come before its keys were copied here, or after they were dropped.
func (s *Shard) heldSince(before *cluster.Catalog, prefix byte) bool {
	after := s.catalog.Current()
	return s.holds(before, prefix) && (after == before || s.holds(after, prefix))
}

// read returns a key's stored bytes, ErrAbsent or ErrUnreadable.
func (s *Shard) read(key string) ([]byte, error) {
	data, err := s.store.Get(key)
	switch {
	case err == nil:
		return data, nil
	case errors.Is(err, fsstore.ErrAbsent):
		return nil, wire.ErrAbsent
	default:
		s.logger.Error("a record cannot be read", "key", key, "cause", err)
		return nil, wire.ErrUnreadable
	}
}
