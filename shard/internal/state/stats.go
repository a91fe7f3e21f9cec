package state

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// A report takes links in batches, and follows each batch through the days. A block of clicks that lies between two
// batches is read twice, so batches should be large. But a step cannot end within a batch, so their size is doubled or
// halved to make each take about batchTime.
const (
	minBatchLinks   = 256
	firstBatchLinks = 32_768
	maxBatchLinks   = 65_536
	batchTime       = 100 * time.Millisecond
)

// Stats adds up the clicks of one link, or of all that a filter picks.
func (v View) Stats(ctx context.Context, query wire.StatsQuery) (report wire.StatsReport, err error) {
	s := v.state
	if query.Key != "" {
		report.Report, err = s.statsOfLink(ctx, query)
	} else {
		begin := func() job[clicks.Report] { return s.newReport(query) }
		report.Report, report.Progress, err = runJob(ctx, s, query.Job, query.Keep, query, begin)
	}
	report.LostAt = s.clicks.lostAt()
	return report, err
}

// statsOfLink adds up the clicks of the query's one link, which may be deleted.
func (s *State) statsOfLink(ctx context.Context, query wire.StatsQuery) (clicks.Report, error) {
	sum := clicks.NewSum(query.Edges, query.Leaders)
	err := s.clicks.read(func(reader *tallies.Reader) error {
		// An erased link has no visits here, even while its tallies are still stored.
		total, err := reader.Summary(query.Key)
		if err != nil || total.Clicks+total.Bots == 0 {
			return err
		}
		return reader.AddUp(sum, clicks.SharesOf(query.Key), s.betweenTallies(ctx))
	})
	return sum.Report(), err
}

// betweenTallies returns the function that a report calls between pieces of its work on the tallies.
func (s *State) betweenTallies(ctx context.Context) func() error {
	return func() error {
		pace.Yield()
		return errors.Join(ctx.Err(), s.clicks.stillUsable())
	}
}

// report is the job of adding up the tallies of many links.
type report struct {
	state *State
	query wire.StatsQuery
	// wanted holds the query's OnlyGroups, or is nil if it wants all.
	wanted map[string]bool
	// sum is replaced by answer when the job ends, since that takes far less memory if there are many groups.
	sum    *clicks.Sum
	answer clicks.Report

	// picking guards the fields after it, which the adders of a step share.
	picking    sync.Mutex
	picker     picker
	batchLinks int
}

func (s *State) newReport(query wire.StatsQuery) *report {
	r := &report{state: s, query: query, sum: clicks.NewSum(query.Edges, query.Leaders), batchLinks: firstBatchLinks}
	r.picker = picker{
		selection: s.newSelection(query.Filter, query.Prefixes), onlyVisited: true,
		needsFacets: query.GroupBy != "" && !query.GroupBy.GoesByKey(),
	}
	if len(query.OnlyGroups) > 0 {
		r.wanted = map[string]bool{}
	}
	for _, id := range query.OnlyGroups {
		r.wanted[id] = true
	}
	if query.GroupBy == link.ByLink && query.SkipOthers {
		r.picker.source = fromKeys
		r.picker.keys = query.OnlyGroups
	}
	return r
}

func (r *report) bytes() int {
	if r.sum == nil {
		return r.answer.Bytes()
	}
	return r.sum.Total.Bytes() + r.sum.Groups.Bytes()
}

// step has several adders take batches side by side. The first adds to the report's own sum, and each other has one of
// its own until the step ends.
func (r *report) step(ctx context.Context, until time.Time) (clicks.Report, wire.Progress, error) {
	if r.sum == nil {
		return r.answer, wire.Progress{}, nil
	}
	adding, ctx := errgroup.WithContext(ctx)
	sums := []*clicks.Sum{r.sum}
	for len(sums) < workers() {
		sums = append(sums, clicks.NewSum(r.query.Edges, r.query.Leaders))
	}
	for _, sum := range sums {
		adding.Go(func() error { return (&adder{report: r, sum: sum}).run(ctx, until) })
	}
	err := adding.Wait()
	for i := 1; i < len(sums) && err == nil; i++ {
		err = r.sum.Absorb(sums[i])
	}
	if err != nil || !r.picker.ended {
		return clicks.Report{}, progressOf(r.picker.seen, r.state.totals().Links), err
	}
	r.answer = r.sum.Report()
	r.sum = nil
	return r.answer, wire.Progress{}, nil
}

// noteBatchTime adapts the size of the batches to the time that one has taken.
func (r *report) noteBatchTime(took time.Duration) {
	r.picking.Lock()
	defer r.picking.Unlock()
	if took < batchTime/2 {
		r.batchLinks = min(2*r.batchLinks, maxBatchLinks)
	} else if took > 2*batchTime {
		r.batchLinks = max(r.batchLinks/2, minBatchLinks)
	}
}
