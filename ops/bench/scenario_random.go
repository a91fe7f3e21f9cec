//go:build linux

package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// routerCacheBytes is the router's half of the default --cache-size in serve.
const routerCacheBytes = 64 << 20

// measureRandomReads measures visits to keys that are drawn uniformly from ten times --links, so that nearly all of them
// miss the router's cache.
func measureRandomReads(ctx context.Context, b *bench) ([]figure, error) {
	b.Duration = b.LongDuration
	links := 10 * b.Links
	entrants, err := b.startFilled(ctx, filling{links: links})
	if err != nil {
		return nil, err
	}
	sides := b.contenders(ctx, entrants, func(e *entrant) (sample, error) {
		if err := e.cachePack(); err != nil {
			return sample{}, err
		}
		visits := browserVisits(e.address(), e.keys, rand.IntN)
		visits.connections = clients
		return b.offer(ctx, e.webServer, asFastAsAnswered, nil, visits)
	})
	if err := b.warmUp(sides); err != nil {
		return nil, err
	}
	if err := b.alternate(sides...); err != nil {
		return nil, err
	}
	// Under uniform visits, the share of hits is the share of the links that the cache holds. The cache has had the
	// longest to fill by the last round.
	cachedLinkBytes := func(c *contender) float64 {
		return routerCacheBytes / (float64(links) * (1 - c.samples[len(c.samples)-1].missPercent()/100))
	}
	name := "random reads of " + comma(links) + " links"
	memory, memoryErr := peakFigure(name, entrants)
	stored, err := entrants[0].exactClicks(ctx, name)
	return []figure{
		againstBaseline(name+", CPU each", microseconds, sample.cpuMicros, sides, ratioAtMost(0.7)),
		compareSides(name+", CPU over all rounds", microseconds, (*contender).overallCPUMicros, sides, ratioAtMost(0.7)),
		againstBaseline(name+", a second", perSecond, sample.perSecond, sides, nil),
		againstBaseline(name+", cache misses", percent, sample.missPercent, sides, nil),
		compareSides("a cached plain link, by the share of hits", byteCount, cachedLinkBytes, sides, atMost(150)),
		stored, droppedFigure(name, sides), memory, offDutyFigure(name, entrants),
	}, errors.Join(memoryErr, err)
}

// cachePack reads the node's pack into the page cache. Some virtual machines empty that cache even when memory is free,
// and random reads would then mostly measure the disk.
func (n *node) cachePack() error {
	tables, err := n.tables("pack")
	for _, table := range tables {
		file, readErr := os.Open(table)
		if readErr == nil {
			_, readErr = io.Copy(io.Discard, file)
			readErr = errors.Join(readErr, file.Close())
		}
		if !errors.Is(readErr, fs.ErrNotExist) { // A compaction may have removed the table.
			err = errors.Join(err, readErr)
		}
	}
	return err
}

// tables returns the paths of the table files of one of the node's Pebble stores.
func (n *node) tables(store string) ([]string, error) {
	return filepath.Glob(filepath.Join(n.dir, "data", store, "*.sst"))
}
