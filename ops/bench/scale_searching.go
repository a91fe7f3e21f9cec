//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
)

const (
	searchers = 4
	reporters = 2

	// listGap is the rest between two of the other user's lists, and idleListRound how long they go on with no load.
	listGap       = 20 * time.Millisecond
	idleListRound = 500 * time.Millisecond
)

// measureSearching measures redirects, and another user's quick list, while the admin runs long searches and reports.
func (s *scale) measureSearching(ctx context.Context) error {
	var heavy heavyQueries
	var withRedirects sample
	doing := fmt.Sprintf("%d searches and %d reports run", searchers, reporters)
	_, err := s.visitDuring(ctx, doing, func(ctx context.Context) (err error) {
		withRedirects, err = s.listsBeside(ctx, &heavy)
		return err
	})
	if err != nil {
		return err
	}
	s.report.add(
		figure{name: "searches finished meanwhile", unit: plainCount, ours: float64(heavy.searches.Load())},
		figure{name: "reports finished meanwhile", unit: plainCount, ours: float64(heavy.reports.Load())},
	)
	// Redirects at full rate take both cores, so only rounds without them show what the queries cost another user.
	atRest := func(name string, round func() (sample, error)) *contender {
		return &contender{name: name, round: func() (sample, error) {
			if err := s.node.settle(ctx); err != nil {
				return sample{}, err
			}
			return round()
		}}
	}
	idle := atRest("idle", func() (sample, error) { return s.quickLists(ctx, idleListRound) })
	busy := atRest("beside the queries", func() (sample, error) { return s.listsBeside(ctx, new(heavyQueries)) })
	if err := s.alternate(idle, busy); err != nil {
		return err
	}
	const name = "another user's list"
	s.report.add(
		figure{
			name: name + " meanwhile, median", unit: milliseconds,
			ours: withRedirects.eachMillis(), peer: idle.name, theirs: idle.median(sample.eachMillis),
		},
		compare(name+" beside the queries alone, median", milliseconds, sample.eachMillis, busy, idle, atMost(listMillis)),
		compare(name+" beside the queries alone, slowest", milliseconds, sample.slowestMillis, busy, idle, nil),
	)
	return nil
}

// listsBeside times the other user's lists for one round, during all of which the heavy queries run.
func (s *scale) listsBeside(ctx context.Context, heavy *heavyQueries) (lists sample, err error) {
	heavyCtx, stop := context.WithCancel(ctx)
	defer stop()
	var group errgroup.Group
	repeat := func(ask func(context.Context, *scaleNode) error) {
		group.Go(func() error {
			for {
				err := ask(heavyCtx, s.node)
				if heavyCtx.Err() != nil {
					return nil
				}
				if err != nil {
					return err
				}
			}
		})
	}
	for range searchers {
		repeat(heavy.search)
	}
	for range reporters {
		repeat(heavy.report)
	}
	lists, err = s.quickLists(ctx, s.Duration)
	stop()
	return lists, errors.Join(err, group.Wait())
}

// quickLists lists the rare owner's links again and again, as that user. It gives the median time and the slowest.
func (s *scale) quickLists(ctx context.Context, length time.Duration) (sample, error) {
	client := api.NewClient(s.node.url, s.rareToken)
	defer client.Close()
	var times []time.Duration
	for start := time.Now(); len(times) == 0 || time.Since(start) < length; {
		if err := pause(ctx, listGap); err != nil {
			return sample{}, err
		}
		began := time.Now()
		page, err := client.Links(ctx, api.LinkQuery{Filter: api.LinkFilter{Owner: s.rareOwner}, Limit: pageLinks})
		times = append(times, time.Since(began))
		if err != nil {
			return sample{}, err
		}
		if len(page.Items) != pageLinks {
			return sample{}, fmt.Errorf("the other user's list has %d links, not %d", len(page.Items), pageLinks)
		}
	}
	slices.Sort(times)
	return sample{each: times[len(times)/2], slowest: times[len(times)-1]}, nil
}

// heavyQueries asks queries that look at every link, and counts those that finish.
type heavyQueries struct {
	searches, reports atomic.Int64
}

func (h *heavyQueries) search(ctx context.Context, n *scaleNode) error {
	keys, _, err := n.search(ctx, absentWord)
	if err := errors.Join(err, checkSame("links with an absent word", keys, nil)); err != nil {
		return err
	}
	h.searches.Add(1)
	return nil
}

// report cannot check the number of clicks, because the redirects keep adding to it.
func (h *heavyQueries) report(ctx context.Context, n *scaleNode) error {
	stats, err := n.client.Stats(ctx, api.StatsQuery{GroupBy: "tag"})
	if err := errors.Join(err, checkSeries(stats)); err != nil {
		return err
	}
	h.reports.Add(1)
	return nil
}
