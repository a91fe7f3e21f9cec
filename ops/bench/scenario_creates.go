//go:build linux

package main

import (
	"context"
	_ "embed"
	"fmt"
)

const (
	linksSeries = `shortring_links{prefix="a"}`

	// boundingCreateRate is above any rate seen. It sizes the check for free space.
	boundingCreateRate = 30_000
)

//go:embed scripts/create.lua
var createScript string

// measureCreates compares acknowledged creates with PostgreSQL's committed
// inserts, on the same disk and on all cores.
func measureCreates(ctx context.Context, b *bench) ([]figure, error) {
	if b.machine.filesystem == "tmpfs" {
		return nil, fmt.Errorf("%s is in memory, where nothing is durable: give --dir a folder on a disk", b.Dir)
	}
	database, err := b.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	if err := database.prepareInserts(ctx); err != nil {
		return nil, err
	}
	n, err := b.startNode(ctx, b.Dir, nil)
	if err != nil {
		return nil, err
	}

	batch := 0
	onCleanDisk := func(round func() (sample, error)) func() (sample, error) {
		return func() (sample, error) {
			batch++
			if err := checkRoom(b.Dir, uint64(boundingCreateRate*b.Duration.Seconds())); err != nil {
				return sample{}, err
			}
			// Or one side would pay for the pages that the other left dirty.
			if err := flush(b.Dir); err != nil {
				return sample{}, err
			}
			return round()
		}
	}
	ours := &contender{name: "shortring", round: onCleanDisk(func() (sample, error) {
		creates := load{script: createScript, args: []string{n.token, urlStem(batch)}, cores: b.machine.cores}
		return n.counted(ctx, linksSeries, func() (sample, error) { return b.wrk(ctx, n.webServer, creates) })
	})}
	peer := &contender{name: "PostgreSQL", round: onCleanDisk(func() (sample, error) {
		return database.insert(ctx, batch, len(b.machine.cores))
	})}
	if err := b.alternate(ours, peer); err != nil {
		return nil, err
	}
	return []figure{
		compare("durable creates a second", perSecond, sample.perSecond, ours, peer, ratioAtLeast(0.25)),
		{name: "durable creates, p99", unit: milliseconds, ours: ours.median(sample.p99Millis)},
		{name: "durable creates, CPU each", unit: microseconds, ours: ours.median(sample.cpuMicros)},
	}, nil
}
