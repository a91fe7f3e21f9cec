//go:build linux

package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"shortring/internal/api"
)

// shortRoundsBelow is the size under which rounds of creates last a second, to add fewer links.
const shortRoundsBelow = 5_000_000

// measureSingles compares creates in packed mode, and then the bulk load, with PostgreSQL.
func (s *scale) measureSingles(ctx context.Context) error {
	if err := s.restart(ctx, "--loose-limit=0"); err != nil {
		return err
	}
	before, err := s.node.links(ctx)
	if err != nil {
		return err
	}
	if s.size < shortRoundsBelow {
		defer func(usual time.Duration) { s.Duration = usual }(s.Duration)
		s.Duration = time.Second
	}
	// Or one side would pay for the compactions and dirty pages that the other left.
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
		return s.node.counted(ctx, linksSeries, func() (sample, error) { return s.wrk(ctx, s.node.webServer, creates) })
	})}
	repeats := 0
	peer := &contender{name: "PostgreSQL", round: repeatIfStalled(atRest(func() (sample, error) {
		return s.database.insert(ctx, s.batch, len(s.machine.cores))
	}), func(line string) { repeats++; s.say(line) })}
	if err := s.alternate(ours, peer); err != nil {
		return err
	}
	if err := s.awaitIdle(ctx); err != nil {
		return err
	}
	printed, queryErr := s.database.query(ctx, "SELECT count(*) FROM links")
	rows, parseErr := strconv.Atoi(printed)
	after, err := s.node.links(ctx)
	if err := errors.Join(queryErr, parseErr, err); err != nil {
		return err
	}
	s.report.add(
		compare("durable single creates a second, rounds of "+s.Duration.String(), perSecond, sample.perSecond, ours, peer, ratioAtLeast(1)),
		figure{name: "durable single creates, p99", unit: milliseconds, ours: ours.median(sample.p99Millis)},
		figure{name: "durable single creates, CPU each", unit: microseconds, ours: ours.median(sample.cpuMicros)},
	)
	if repeats > 0 {
		s.report.add(figure{name: "PostgreSQL rounds repeated, as they had no transactions", unit: plainCount, ours: float64(repeats)})
	}
	for _, f := range s.growth {
		f.unit, f.peer, f.theirs = perSecond, peer.name, peer.median(sample.perSecond)
		s.report.add(f)
	}
	s.report.add(
		figure{name: "rows in PostgreSQL's table at the end", unit: plainCount, ours: float64(rows)},
		figure{name: "links stored at the end", unit: plainCount, ours: float64(after)},
	)
	if s.report.judged { // no size follows
		return nil
	}
	return s.learnNewest(ctx, after-before)
}

// awaitIdle is a brief settle, for between rounds.
func (s *scale) awaitIdle(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < settleTimeout; {
		before, beforeErr := s.node.cpuTime()
		pauseErr := pause(ctx, settlePoll)
		after, afterErr := s.node.cpuTime()
		if err := errors.Join(beforeErr, pauseErr, afterErr); err != nil || after-before <= settlePoll/10 {
			return err
		}
	}
	return errors.New("the node does not come to rest")
}

// learnNewest lists the keys that wrk made, so that later redirects draw from them too.
func (s *scale) learnNewest(ctx context.Context, count int) error {
	for query := (api.LinkQuery{Limit: 100}); count > 0; {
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
		count, query.Cursor = count-len(page.Items), *page.NextCursor
	}
	return nil
}
