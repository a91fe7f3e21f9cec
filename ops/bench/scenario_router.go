//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/api"
)

const (
	// coldCacheSize is the smallest cache that a router accepts. It holds only a few hundred of the coldKeys.
	coldKeys      = 50_000
	coldCacheSize = "64KiB"

	// minMissPercent is the share of lookups that must miss the cache for a round to count as a measurement of misses.
	minMissPercent = 95

	hitsSeries   = "shortring_cache_hits_total"
	missesSeries = "shortring_cache_misses_total"
)

// measureRouter measures a router that runs apart from its shard. It compares the router's cached redirects with
// nginx's, and its uncached redirects with its cached ones. The shard shares wrk's core, so that the server which
// answers wrk always has exactly one core.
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
	// The hot rounds go in the middle, so that they are next to both of the contenders that they are compared with.
	if err := b.alternate(nginx, hot, cold); err != nil {
		return nil, err
	}
	return []figure{
		compare("router, hot redirects a second", perSecond, sample.perSecond, hot, nginx, ratioAtLeast(hotShareOfNginx)),
		compare("router, hot redirects"+closedLoopP99, milliseconds, sample.p99Millis, hot, nginx, under(10)),
		compare("router, hot redirects, CPU each", microseconds, sample.cpuMicros, hot, nginx, nil),
		compare("router, cache misses a second", perSecond, sample.perSecond, cold, hot, ratioAtLeast(0.5)),
		compare("router, cache misses"+closedLoopP99, milliseconds, sample.p99Millis, cold, hot, under(10)),
		compare("router, cache misses, CPU each", microseconds, sample.cpuMicros, cold, hot, nil),
		{name: "router, cache misses, shard's CPU each", unit: microseconds, ours: cold.median(sample.shardMicros)},
		{name: "router, share that really missed", unit: percent, ours: cold.median(sample.missPercent)},
	}, nil
}

func (b *bench) coldContender(ctx context.Context, router *node, shard *root, links []api.Link, wrkCore []int) (*contender, error) {
	if err := checkRedirects(ctx, router.webServer, links); err != nil {
		return nil, err
	}
	visits, err := visitsTo(joinKeys(links), router.dir, wrkCore)
	if err != nil {
		return nil, err
	}
	return &contender{name: "misses", round: func() (sample, error) {
		before, err := readCacheUsage(ctx, router, shard)
		if err != nil {
			return sample{}, err
		}
		s, err := b.visit(ctx, router, visits)
		if err != nil {
			return sample{}, err
		}
		after, err := readCacheUsage(ctx, router, shard)
		if err != nil {
			return sample{}, err
		}
		s.cacheUsage = cacheUsage{
			hits: after.hits - before.hits, misses: after.misses - before.misses, shardCPU: after.shardCPU - before.shardCPU,
		}
		if s.misses == 0 || s.missPercent() < minMissPercent {
			return sample{}, fmt.Errorf("%d lookups missed the cache and %d hit it, but %d%% must miss", s.misses, s.hits, minMissPercent)
		}
		return s, nil
	}}, nil
}

func readCacheUsage(ctx context.Context, router *node, shard *root) (cacheUsage, error) {
	hits, hitsErr := router.metric(ctx, hitsSeries)
	misses, missesErr := router.metric(ctx, missesSeries)
	cpu, cpuErr := shard.cpuTime()
	return cacheUsage{hits: hits, misses: misses, shardCPU: cpu}, errors.Join(hitsErr, missesErr, cpuErr)
}
