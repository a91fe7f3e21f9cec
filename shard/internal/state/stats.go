package state

import (
	"context"
	"errors"
	"slices"
	"strings"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

const (
	// parallelSums bounds the reports on many links that run at once. Each may keep a core busy for seconds.
	parallelSums = 2

	// maxCandidates is how many links a tag or an owner may have before it is quicker to go through all clicked links.
	maxCandidates = 100_000
)

var errNotPicked = errors.New("the filter does not pick the link")

// Stats adds up the clicks of one link, or of all that a filter picks.
func (v View) Stats(ctx context.Context, query wire.StatsQuery) (clicks.Report, error) {
	sum := clicks.NewSum(query.Edges, query.Leaders)
	err := v.state.clicks.read(func(reader *tallies.Reader) error {
		sum.LostAt = v.state.clicks.lostAt()
		r := report{state: v.state, tallies: reader, query: query, sum: sum}
		if query.Key != "" {
			return r.addLink(query.Key, nil)
		}
		if err := v.state.sumSlots.Acquire(ctx, 1); err != nil {
			return err
		}
		defer v.state.sumSlots.Release(1)
		return r.addPickedLinks(ctx)
	})
	return sum.Report(), err
}

// report adds up the tallies that one query asks for.
type report struct {
	state   *State
	tallies *tallies.Reader
	query   wire.StatsQuery
	sum     *clicks.Sum
}

// addLink adds a link's tallies to the sum. If pick is set, it can leave the link out by returning errNotPicked. pick
// is called once, and only if the link has tallies in the range.
func (r report) addLink(key string, pick func() error) error {
	leader := clicks.Leader{Key: key}
	from, to := r.query.Edges[0], r.query.Edges[len(r.query.Edges)-1]
	err := r.tallies.Tallies(key, from, to, func(hour clicks.Hour, tally []byte) error {
		if pick != nil {
			if err := pick(); err != nil {
				return err
			}
			pick = nil
		}
		added, err := r.sum.Add(hour, tally)
		leader.Clicks += added
		return err
	})
	r.sum.Enter(leader)
	return ignore(errNotPicked, err)
}

func (r report) addPickedLinks(ctx context.Context) error {
	pacer := pace.New(searchSchedule)
	add := func(key string) error {
		pacer.Step()
		if ctx.Err() != nil || strings.IndexByte(r.query.Prefixes, ring.Prefix(key)) < 0 || !r.query.Filter.OnDomain(key) {
			return ctx.Err()
		}
		return r.addLink(key, func() error { return r.pick(key) })
	}
	candidates, few, err := r.candidates()
	if !few {
		return errors.Join(err, r.tallies.Links(add))
	}
	for i := 0; i < len(candidates) && err == nil; i++ {
		err = add(candidates[i])
	}
	return err
}

// pick returns errNotPicked for a link that the filter leaves out.
// It fails for a record that cannot be read, since leaving that out would make the sum wrong in silence.
func (r report) pick(key string) error {
	if !r.query.Filter.Indexed() {
		return nil
	}
	record, err := r.state.readRecord(key)
	if errors.Is(err, wire.ErrAbsent) || err == nil && !r.query.Filter.Matches(record) {
		return errNotPicked
	}
	return err
}

// candidates returns, in order, the keys that an index has for the filter, if there is such an index and they are few.
func (r report) candidates() (keys []string, few bool, err error) {
	if !r.query.Filter.Indexed() || r.state.indexesLost.Load() {
		return nil, false, nil
	}
	err = r.state.indexes.Scan(r.query.Filter, nil, func(at link.Position) bool {
		keys = append(keys, at.Key)
		return len(keys) <= maxCandidates
	})
	if len(keys) > maxCandidates {
		return nil, false, err
	}
	slices.Sort(keys)
	return slices.Compact(keys), true, err
}
