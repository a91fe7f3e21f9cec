package state

import (
	"cmp"
	"context"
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

	// linksPerPass is how many links a report follows through the days at a time.
	linksPerPass = 2048
)

// Stats adds up the clicks of one link, or of all that a filter picks.
func (v View) Stats(ctx context.Context, query wire.StatsQuery) (clicks.Report, error) {
	sum := clicks.NewSum(query.Edges, query.Leaders)
	err := v.state.clicks.read(func(reader *tallies.Reader) error {
		sum.LostAt = v.state.clicks.lostAt()
		r := report{state: v.state, tallies: reader, query: query, sum: sum, pacer: pace.New(searchSchedule)}
		if query.Key != "" {
			return r.addKeys(ctx, []string{query.Key}, func(string) (bool, error) { return true, nil })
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
	pacer   *pace.Pacer
}

// addLinks adds the tallies of some links to the sum, if picks wants them. picks is called once for each link that has
// tallies in the range.
func (r report) addLinks(ctx context.Context, links tallies.Visited, picks func(key string) (bool, error)) error {
	type share struct {
		asked, picked bool
		clicks        int64
	}
	shares := make([]share, len(links))
	from, to := r.query.Edges[0], r.query.Edges[len(r.query.Edges)-1]
	err := r.tallies.Tallies(links, from, to, func(link int, hour clicks.Hour, tally []byte) (err error) {
		r.pacer.SmallStep()
		of := &shares[link]
		if !of.asked {
			of.asked = true
			of.picked, err = picks(links[link])
			err = cmp.Or(err, ctx.Err())
		}
		if err != nil || !of.picked {
			return err
		}
		added, err := r.sum.Add(hour, tally)
		of.clicks += added
		return err
	})
	for link, of := range shares {
		if of.clicks > 0 {
			r.sum.Enter(clicks.Leader{Key: links[link], Clicks: of.clicks})
		}
	}
	return cmp.Or(err, ctx.Err())
}

// addKeys is like addLinks, for any sorted keys.
func (r report) addKeys(ctx context.Context, keys []string, picks func(key string) (bool, error)) error {
	for some := range slices.Chunk(keys, linksPerPass) {
		links, err := r.tallies.VisitedAmong(some)
		if err == nil {
			err = r.addLinks(ctx, links, picks)
		}
		if err != nil {
			return err
		}
		r.pacer.Step()
	}
	return nil
}

func (r report) addPickedLinks(ctx context.Context) error {
	candidates, few, err := r.candidates()
	if err != nil {
		return err
	}
	if few {
		return r.addKeys(ctx, candidates, r.picks)
	}
	for after := ""; ; {
		links, err := r.tallies.VisitedAfter(after, linksPerPass)
		if err != nil || len(links) == 0 {
			return err
		}
		if err := r.addLinks(ctx, links, r.picks); err != nil {
			return err
		}
		after = links[len(links)-1]
		r.pacer.Step()
	}
}

// picks reports whether the query wants a link's clicks.
// It fails for a record that cannot be read, since leaving that out would make the sum wrong in silence.
func (r report) picks(key string) (bool, error) {
	if strings.IndexByte(r.query.Prefixes, ring.Prefix(key)) < 0 || !r.query.Filter.OnDomain(key) {
		return false, nil
	}
	if !r.query.Filter.Indexed() {
		return true, nil
	}
	r.pacer.Step()
	record, err := r.state.readRecord(key)
	return err == nil && r.query.Filter.Matches(record), ignore(wire.ErrAbsent, err)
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
