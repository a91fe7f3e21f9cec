package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

const (
	// parallelSums bounds the reports on many links. Each may keep a core busy for seconds.
	parallelSums = 2

	// maxCandidates is how long a tag's or an owner's list may be before it is quicker to go through the clicked links.
	maxCandidates = 100_000
)

// Summaries implements wire.Shard.
func (s *replica) Summaries(_ context.Context, keys []string) ([]wire.Result, error) {
	results, before := make([]wire.Result, len(keys)), s.catalog.Current()
	release, err := s.use()
	if err != nil {
		return nil, err
	}
	defer release()
	return results, s.viewTallies(func(r *tallies.Reader) error {
		for i, key := range keys {
			summary, err := r.Summary(key)
			if err != nil {
				return err
			}
			if results[i].Data = summary.AppendTo(nil); !s.heldSince(before, ring.Prefix(key)) {
				results[i] = wire.Result{Err: wire.ErrMoved}
			}
		}
		return nil
	})
}

// Stats implements wire.Shard.
func (s *replica) Stats(ctx context.Context, query wire.StatsQuery) (clicks.Report, error) {
	if len(query.Edges) < 2 || !slices.IsSorted(query.Edges) {
		return clicks.Report{}, fmt.Errorf("%w: the periods are out of order", wire.ErrUnavailable)
	}
	before, sum := s.catalog.Current(), clicks.NewSum(query.Edges, query.Leaders)
	err := s.readTallies(ctx, func(ctx context.Context, r *tallies.Reader) error {
		sum.LostAt = s.lostAt()
		if query.Key != "" {
			return sumLink(r, query, query.Key, sum, nil)
		}
		if err := s.summing.Acquire(ctx, 1); err != nil {
			return err
		}
		defer s.summing.Release(1)
		return s.sumLinks(ctx, r, query, sum)
	})
	for _, prefix := range []byte(query.Prefixes) {
		if !s.heldSince(before, prefix) {
			return clicks.Report{}, wire.ErrMoved
		}
	}
	return sum.Report(), err
}

var errNotPicked = errors.New("the filter does not pick the link")

// sumLink asks pick, if there is one, only about a link that has tallies in the range.
func sumLink(r *tallies.Reader, query wire.StatsQuery, key string, sum *clicks.Sum, pick func() error) error {
	leader := clicks.Leader{Key: key}
	err := r.Tallies(key, query.Edges[0], query.Edges[len(query.Edges)-1], func(hour clicks.Hour, tally []byte) error {
		if pick != nil {
			if err := pick(); err != nil {
				return err
			}
			pick = nil
		}
		added, err := sum.Add(hour, tally)
		leader.Clicks += added
		return err
	})
	if sum.Enter(leader); errors.Is(err, errNotPicked) {
		return nil
	}
	return err
}

func (s *replica) sumLinks(ctx context.Context, r *tallies.Reader, query wire.StatsQuery, sum *clicks.Sum) error {
	var rests breather
	add := func(key string) error {
		if rests.breathe(searchRest); ctx.Err() != nil || strings.IndexByte(query.Prefixes, ring.Prefix(key)) < 0 || !query.Filter.OnDomain(key) {
			return ctx.Err()
		}
		return sumLink(r, query, key, sum, func() error { return s.picks(query.Filter, key) })
	}
	candidates, few, err := s.candidates(query.Filter)
	if !few {
		return errors.Join(err, r.Links(add))
	}
	for i := 0; i < len(candidates) && err == nil; i++ {
		err = add(candidates[i])
	}
	return err
}

// picks fails for a record that cannot be read, since leaving it out would make the sum wrong without a word.
func (s *replica) picks(filter link.Filter, key string) error {
	if !filter.Indexed() {
		return nil
	}
	record, err := s.readRecord(key)
	if errors.Is(err, wire.ErrAbsent) || err == nil && !filter.Matches(record) {
		return errNotPicked
	}
	return err
}

// candidates returns, in order, the keys that an index has for the filter, if they are few.
func (s *replica) candidates(filter link.Filter) (keys []string, few bool, err error) {
	if !filter.Indexed() || s.metaLost.Load() {
		return nil, false, nil
	}
	err = s.meta.Scan(filter, nil, func(at link.Position) bool {
		keys = append(keys, at.Key)
		return len(keys) <= maxCandidates
	})
	if len(keys) > maxCandidates {
		return nil, false, err
	}
	slices.Sort(keys)
	return slices.Compact(keys), true, err
}

// scanByClicks visits the links that have clicks, most first, and then the others, newest first.
// It tells visit of those that it has passed before, so that a long run of them can be paced.
func (s *replica) scanByClicks(query wire.Query, visit func(at link.Position, passed bool) bool) error {
	return s.viewTallies(func(r *tallies.Reader) (err error) {
		after, more := query.After, true
		if after == nil || after.Clicks > 0 {
			err = r.Ranked(after, func(at link.Position) bool { more = visit(at, false); return more })
			after = nil
		}
		if err != nil || !more {
			return err
		}
		scanErr := s.meta.Scan(query.Filter, after, func(at link.Position) bool {
			var rank int64
			rank, err = r.Rank(at.Key)
			return err == nil && visit(at, rank > 0)
		})
		return errors.Join(err, scanErr)
	})
}
