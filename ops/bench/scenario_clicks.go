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

	// clicksShowWithin is how long clicks may take to appear in the stats. It is twice the documented delay, because
	// summing over all links also takes time.
	clicksShowWithin = 10 * time.Second

	// minClicksRound is the shortest round in which clicks are measured. It covers several sends of tallies. In a
	// shorter round, most of their cost would come after its end.
	minClicksRound = 10 * time.Second
)

//go:embed scripts/browser.lua
var browserScript string

//go:embed scripts/browse.lua
var browseScript string

// measureClicks compares shortring's cached redirects with nginx's, for visits that look like a browser's and are
// counted with all their details. The node's single core also classifies the clicks and stores their tallies.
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
	err = errors.Join(err, checkRedirects(ctx, n.webServer, links))
	if err != nil {
		return nil, err
	}
	visits.script = browserScript + browseScript

	var answered, counted int
	ours := &contender{name: "shortring", round: func() (sample, error) {
		s, err := b.visit(ctx, n, visits)
		answered += s.requests
		if err == nil {
			// Wait here, so that the last tallies are not stored during nginx's round.
			counted, err = awaitClicks(ctx, n, answered)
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

// awaitClicks waits until the stats show at least the given number of clicks over all links, and returns the number
// shown.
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
