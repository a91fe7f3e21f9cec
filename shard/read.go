package shard

import (
	"context"
	"errors"
	"slices"

	"shortring/internal/wire"
	"shortring/ring"
)

// Get implements wire.Shard.
func (s *replica) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	// No other replica can have a newer record than a group's only voter, so that one need not confirm that it leads.
	return s.readAll(ctx, keys, !s.alone() || !s.InCatalogGroup()), nil
}

// Peek implements wire.Shard.
func (s *replica) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	return s.readAll(ctx, keys, false), nil
}

// readAll reads the records of the keys. It calls a key absent only after confirming that the replica has every
// acknowledged write, as a leader does. With mustBeNewest, returning a record needs that confirmation too.
func (s *replica) readAll(ctx context.Context, keys []string, mustBeNewest bool) []wire.Result {
	// The guard is taken before the reads, since a key that a new leader lacks may be there once it has applied its
	// log.
	guard := s.beforeRead()
	before := s.catalog.Current()
	var results []wire.Result
	view, err := s.state.View()
	if err == nil {
		results = view.ReadAll(keys)
		view.Close()
	} else {
		results = slices.Repeat([]wire.Result{{Err: err}}, len(keys))
	}
	for i, key := range keys {
		if !s.heldSince(before, ring.Prefix(key)) {
			results[i] = wire.Result{Err: wire.ErrMoved}
		}
	}
	needsLeader := func(result wire.Result) bool {
		return errors.Is(result.Err, wire.ErrAbsent) || mustBeNewest && result.Err == nil
	}
	if !slices.ContainsFunc(results, needsLeader) {
		return results
	}
	if err := guard.confirm(ctx); err != nil {
		for i, result := range results {
			if needsLeader(result) {
				results[i] = wire.Result{Err: err}
			}
		}
	}
	return results
}

// List implements wire.Shard.
func (s *replica) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	before := s.catalog.Current()
	if !s.holds(before, s.prefix) {
		return wire.Page{}, wire.ErrMoved
	}
	view, err := s.state.View()
	if err != nil {
		return wire.Page{}, err
	}
	defer view.Close()
	page, err := view.List(ctx, query)
	if !s.heldAllSince(before, query.Prefixes) {
		return wire.Page{}, wire.ErrMoved
	}
	return page, err
}

// Tags implements wire.Shard.
func (s *replica) Tags(ctx context.Context, query wire.TagQuery) (page wire.TagPage, err error) {
	before := s.catalog.Current()
	ctx, view, err := s.state.LongView(ctx)
	if err == nil {
		defer view.Close()
		page, err = view.Tags(ctx, query)
	}
	if !s.heldAllSince(before, query.Prefixes) {
		return wire.TagPage{}, wire.ErrMoved
	}
	return page, err
}
