package state

import (
	"context"
	"errors"
	"slices"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// MergeFacets moves the facets of new and changed links into blocks, if there are enough of them and writes are few.
func (v View) MergeFacets(ctx context.Context) error {
	s := v.state
	switch {
	case s.indexesLost.Load() || !s.indexes.WantsMerge() || s.indexes.InFlood(ctx):
		return nil
	case s.readOnly.Load() || s.config.Volume.Headroom() < 1:
		return wire.ErrFull
	}
	return s.indexes.MergeFacets(ctx, pace.New(tallySchedule))
}

// Indexing reports whether reports are slower than they will be once the work in the background has caught up.
func (v View) Indexing() bool {
	s := v.state
	if s.indexesLost.Load() || !s.indexes.HasFacets() || s.indexes.WantsMerge() {
		return true
	}
	var hasLoose, awaitsPurge bool
	_ = s.clicks.read(func(reader *tallies.Reader) error { // Damage is reported by other means.
		var looseErr, purgeErr error
		hasLoose, looseErr = reader.HasLooseBefore(s.firstOpenDay())
		awaitsPurge, purgeErr = reader.AwaitsPurge()
		return errors.Join(looseErr, purgeErr)
	})
	return hasLoose || awaitsPurge
}

// buildFacets gives the links of a folder of format 1 their facets. It needs every file to have its entry in the pack.
func (m *migration) buildFacets(ctx context.Context, s *State) error {
	if s.indexesLost.Load() || s.indexes.HasFacets() {
		// Indexes that are lost get their facets when they are rebuilt.
		return nil
	}
	m.begin("indexing the links for reports", s.totals().Records)
	all := s.newSelection(link.Filter{}, cluster.AllPrefixes)
	for from, more := "", true; more; {
		var keys []string
		err := s.records.Scan(from, "", func(key, _ []byte) bool {
			keys = append(keys, string(key))
			return len(keys) < readsPerBatch
		})
		if err != nil {
			return s.damage.classifyPackError(err)
		}
		if s.config.Volume.Headroom() < 1 {
			return wire.ErrFull
		}
		for some := range slices.Chunk(keys, recordsPerRead) {
			if err := errors.Join(setFacets(all, some), m.advance(ctx, int64(len(some)))); err != nil {
				return err
			}
			from = some[len(some)-1] + "\x00"
		}
		more = len(keys) == readsPerBatch
	}
	return s.indexes.FinishFacets()
}

// setFacets stores the facets of some links. It reads the links between two log entries, so that it cannot undo an
// edit.
func setFacets(all *selection, keys []string) error {
	s := all.state
	s.applying.Lock()
	defer s.applying.Unlock()
	var records []link.Record
	unreadable := all.readFew(keys, func(record *link.Record) { records = append(records, *record) })
	if len(unreadable) > 0 {
		// The indexes are rebuilt once those records have been repaired.
		s.damage.leftOutOfIndexes.Store(true)
	}
	return s.indexes.SetFacets(records)
}
