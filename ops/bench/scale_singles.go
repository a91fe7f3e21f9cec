//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"shortring/internal/api"
)

// shortRoundsBelow is the size under which a round of creates lasts only a second, so that it adds few links compared
// with the size.
const shortRoundsBelow = 5_000_000

// measureSingles measures single creates that go straight to the pack. It compares their rate, and that of the earlier
// bulk load, with PostgreSQL's rate of inserts.
func (s *scale) measureSingles(ctx context.Context) error {
	if err := s.restart(ctx, "--loose-limit=0"); err != nil {
		return err
	}
	before, err := s.node.links(ctx)
	if err != nil {
		return err
	}
	if err := s.database.fill(ctx, before); err != nil {
		return err
	}
	if s.size < shortRoundsBelow {
		defer func(usual time.Duration) { s.Duration = usual }(s.Duration)
		s.Duration = time.Second
	}
	// Start each round from rest. Otherwise one side would pay for the compactions and dirty pages that the other left.
	atRest := func(round func() (sample, error)) func() (sample, error) {
		return func() (sample, error) {
			s.batch++
			if err := errors.Join(s.awaitIdle(ctx), flush(s.Dir)); err != nil {
				return sample{}, err
			}
			return round()
		}
	}
	ours := &contender{name: "shortring", round: atRest(func() (sample, error) {
		creates := load{script: createScript, args: []string{s.node.token, urlStem(s.batch)}, cores: s.machine.cores}
		return s.node.verifiedRound(ctx, linksSeries, func() (sample, error) { return s.wrk(ctx, s.node.webServer, creates) })
	})}
	repeats := 0
	peer := &contender{name: "PostgreSQL", round: repeatIfStalled(atRest(func() (sample, error) {
		return s.database.insert(ctx, s.batch, len(s.machine.cores))
	}), func(line string) {
		repeats++
		s.say(line)
	})}
	if err := s.alternate(ours, peer); err != nil {
		return err
	}
	if err := s.awaitIdle(ctx); err != nil {
		return err
	}
	rows, rowsErr := s.database.rows(ctx)
	after, err := s.node.links(ctx)
	if err := errors.Join(rowsErr, err); err != nil {
		return err
	}
	s.report.add(
		compare("durable single creates a second, rounds of "+s.Duration.String(),
			perSecond, sample.perSecond, ours, peer, ratioAtLeast(shareOfKeyAlone)),
		figure{name: "durable single creates" + closedLoopP99, unit: milliseconds, ours: ours.median(sample.p99Millis)},
		figure{name: "durable single creates, CPU each", unit: microseconds, ours: ours.median(sample.cpuMicros)},
	)
	if repeats > 0 {
		s.report.add(figure{name: "PostgreSQL rounds repeated, as they had no transactions", unit: plainCount, ours: float64(repeats)})
	}
	for _, f := range s.growth {
		f.unit = perSecond
		f.peer = peer.name
		f.theirs = peer.median(sample.perSecond)
		s.report.add(f)
	}
	s.report.add(
		figure{name: "rows in PostgreSQL's table at the end", unit: plainCount, ours: float64(rows)},
		figure{name: "links stored at the end", unit: plainCount, ours: float64(after)},
	)
	if s.report.targetsApply { // This is the last size, so the new keys are not needed.
		return nil
	}
	return s.recordNewest(ctx, after-before)
}

// awaitIdle waits until the node uses almost no CPU for one poll interval. It is a quicker form of awaitQuiet, for use
// between rounds.
func (s *scale) awaitIdle(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < idleTimeout; {
		before, beforeErr := s.node.cpuTime()
		pauseErr := pause(ctx, idlePollInterval)
		after, afterErr := s.node.cpuTime()
		if err := errors.Join(beforeErr, pauseErr, afterErr); err != nil || after-before <= idlePollInterval/10 {
			return err
		}
	}
	return errors.New("the node does not come to rest")
}

// recordNewest adds the keys of the newest count links, which wrk created, to the ledger, so that later visits include
// them.
func (s *scale) recordNewest(ctx context.Context, count int) error {
	query := api.LinkQuery{Limit: 100}
	for count > 0 {
		page, err := s.node.client.Links(ctx, query)
		if err != nil {
			return err
		}
		if page.NextCursor == nil {
			return errors.New("the list of links ends early")
		}
		for _, link := range page.Items[:min(count, len(page.Items))] {
			s.stored.add([]byte(link.Key))
		}
		count -= len(page.Items)
		query.Cursor = *page.NextCursor
	}
	return nil
}
