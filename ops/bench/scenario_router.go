//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/api"
)

const (
	// The smallest cache that a router takes holds a few hundred of the cold keys.
	coldKeys      = 50_000
	coldCacheSize = "64KiB"

	// leastMissPercent is the share of misses below which a round measures something else.
	leastMissPercent = 95

	hitsSeries   = "shortring_cache_hits_total"
	missesSeries = "shortring_cache_misses_total"
)

// measureRouter compares a separate router's cached redirects with nginx's, and
// its uncached ones with its cached. The shard shares wrk's core, so that whoever
// answers wrk has exactly one.
func measureRouter(ctx context.Context, b *bench) ([]figure, error) {
	wrkCore, serverCore, err := b.machine.twoCores()
	if err != nil {
		return nil, err
	}
	parent, err := b.fastestParent(coldKeys)
	if err != nil {
		return nil, err
	}
	shard, err := b.startRoot(ctx, parent, wrkCore)
	if err != nil {
		return nil, err
	}
	hotRouter, err := b.startRouter(ctx, shard, serverCore)
	if err != nil {
		return nil, err
	}
	links, err := createLinks(ctx, hotRouter, coldKeys)
	if err != nil {
		return nil, err
	}
	coldRouter, err := b.startRouter(ctx, shard, serverCore, "--cache-size", coldCacheSize)
	if err != nil {
		return nil, err
	}
	hot, nginx, err := b.hotContenders(ctx, hotRouter, links[:hotKeys], wrkCore, serverCore)
	if err != nil {
		return nil, err
	}
	cold, err := b.coldContender(ctx, coldRouter, shard, links, wrkCore)
	if err != nil {
		return nil, err
	}
	hot.name = "hot"
	// In the middle, the hot rounds are next to both that they are compared with.
	if err := b.alternate(nginx, hot, cold); err != nil {
		return nil, err
	}
	return append(hotFigures("router, hot redirects", hot, nginx),
		compare("router, cache misses a second", perSecond, sample.perSecond, cold, hot, ratioAtLeast(0.5)),
		compare("router, cache misses, p99", milliseconds, sample.p99Millis, cold, hot, under(10)),
		compare("router, cache misses, CPU each", microseconds, sample.cpuMicros, cold, hot, nil),
		figure{name: "router, cache misses, shard's CPU each", unit: microseconds, ours: cold.median(sample.shardMicros)},
		figure{name: "router, share that really missed", unit: percent, ours: cold.median(sample.missPercent)},
	), nil
}

func (b *bench) coldContender(ctx context.Context, router *node, shard *root, links []api.Link, wrkCore []int) (*contender, error) {
	if err := checkRedirects(ctx, router.webServer, links); err != nil {
		return nil, err
	}
	visits, err := visitsTo(links, router.dir, wrkCore)
	if err != nil {
		return nil, err
	}
	return &contender{name: "misses", round: func() (sample, error) {
		before, err := readCrossings(ctx, router, shard)
		if err != nil {
			return sample{}, err
		}
		s, err := b.visit(ctx, router, visits)
		if err != nil {
			return sample{}, err
		}
		after, err := readCrossings(ctx, router, shard)
		if err != nil {
			return sample{}, err
		}
		s.crossings = crossings{hits: after.hits - before.hits, misses: after.misses - before.misses, shardCPU: after.shardCPU - before.shardCPU}
		if s.misses == 0 || s.missPercent() < leastMissPercent {
			return sample{}, fmt.Errorf("%d lookups missed the cache and %d hit it, but %d%% must miss", s.misses, s.hits, leastMissPercent)
		}
		return s, nil
	}}, nil
}

func readCrossings(ctx context.Context, router *node, shard *root) (crossings, error) {
	hits, hitsErr := router.metric(ctx, hitsSeries)
	misses, missesErr := router.metric(ctx, missesSeries)
	cpu, cpuErr := shard.cpuTime()
	return crossings{hits: hits, misses: misses, shardCPU: cpu}, errors.Join(hitsErr, missesErr, cpuErr)
}
