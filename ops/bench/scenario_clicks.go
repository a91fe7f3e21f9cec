//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"shortring/internal/api"
)

const (
	droppedCountsSeries = `shortring_clicks_dropped_total{what="count"}`
	droppedDetailSeries = `shortring_clicks_dropped_total{what="detail"}`

	// clicksShowWithin is twice what is promised, since the sum over all links takes its own time.
	clicksShowWithin = 10 * time.Second

	// minClicksRound holds several sends of tallies. In a short round, most of their cost would fall after its end.
	minClicksRound = 10 * time.Second
)

//go:embed scripts/browser.lua
var browserScript string

//go:embed scripts/browse.lua
var browseScript string

// measureClicks compares cached redirects to browsers, each counted in full, with nginx's.
// The node's one core also classifies the clicks and stores their tallies.
func measureClicks(ctx context.Context, b *bench) ([]figure, error) {
	defer func(usual time.Duration) { b.Duration = usual }(b.Duration)
	b.Duration = max(b.Duration, minClicksRound)
	wrkCore, serverCore, err := b.machine.twoCores()
	if err != nil {
		return nil, err
	}
	n, links, err := b.startWithHotLinks(ctx, serverCore)
	if err != nil {
		return nil, err
	}
	quiet, err := b.startNginx(ctx, links, serverCore, noAccessLog)
	if err != nil {
		return nil, err
	}
	logging, err := b.startNginx(ctx, links, serverCore, "access.log")
	if err != nil {
		return nil, err
	}
	visits, err := visitsTo(links, n.dir, wrkCore)
	if err = errors.Join(err, checkRedirects(ctx, n.webServer, links)); err != nil {
		return nil, err
	}
	visits.script = browserScript + browseScript

	var answered, counted int
	ours := &contender{name: "shortring", round: func() (sample, error) {
		s, err := b.visit(ctx, n, visits)
		if answered += s.requests; err == nil {
			counted, err = awaitClicks(ctx, n, answered) // or its last tallies would be stored in nginx's time
		}
		return s, err
	}}
	peer := &contender{name: "nginx", round: func() (sample, error) { return b.wrk(ctx, quiet, visits) }}
	logger := &contender{name: "nginx with its log", round: func() (sample, error) { return b.wrk(ctx, logging, visits) }}
	if err := b.alternate(peer, ours, logger); err != nil {
		return nil, err
	}
	dropped, err := droppedClicks(ctx, n)
	return []figure{
		compare("counted clicks a second", perSecond, sample.perSecond, ours, peer, ratioAtLeast(1)),
		compare("counted clicks a second", perSecond, sample.perSecond, ours, logger, nil),
		compare("counted clicks, p99", milliseconds, sample.p99Millis, ours, peer, under(10)),
		compare("counted clicks, CPU each", microseconds, sample.cpuMicros, ours, peer, nil),
		{name: "clicks stored, past wrk's count", ours: float64(counted - answered), target: atMost(float64(b.Rounds * clients))},
		{name: "clicks dropped, or their detail", ours: float64(dropped), target: atMost(0)},
	}, err
}

func droppedClicks(ctx context.Context, n *node) (int, error) {
	counts, countsErr := n.metric(ctx, droppedCountsSeries)
	detail, detailErr := n.metric(ctx, droppedDetailSeries)
	return counts + detail, errors.Join(countsErr, detailErr)
}

// awaitClicks returns the clicks of all links, once there are as many as wrk had answers.
func awaitClicks(ctx context.Context, n *node, least int) (int, error) {
	client := api.NewClient(n.url, n.token)
	defer client.Close()
	for giveUp := time.Now().Add(clicksShowWithin); ; time.Sleep(time.Second) {
		stats, err := client.Stats(ctx, api.StatsQuery{})
		if err != nil || stats.Clicks >= int64(least) {
			return int(stats.Clicks), err
		}
		if time.Now().After(giveUp) {
			return 0, fmt.Errorf("wrk counted %d redirects, but the stats show %d clicks", least, stats.Clicks)
		}
	}
}
