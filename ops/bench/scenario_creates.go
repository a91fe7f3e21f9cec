//go:build linux

package main

import (
	"context"
	_ "embed"
)

const (
	linksSeries = `shortring_links{prefix="a"}`

	// boundingCreateRate is higher than any rate of creates that has been measured. It is used to estimate the free
	// space that a round needs.
	boundingCreateRate = 30_000
)

//go:embed scripts/create.lua
var createScript string

// measureCreates compares acknowledged creates on a new node, which stores each link as a file, with PostgreSQL's
// committed inserts into an empty table. Both use the same disk and all cores.
func measureCreates(ctx context.Context, b *bench) ([]figure, error) {
	const name = "durable creates as files"
	if err := b.needDisk(); err != nil {
		return nil, err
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

	rounds := &createRounds{bench: b}
	ours := rounds.against(ctx, "shortring", n)
	peer := rounds.inserts(ctx, database)
	if err := b.alternate(ours, peer); err != nil {
		return nil, err
	}
	return []figure{
		compare(name+", a second", perSecond, sample.perSecond, ours, peer, ratioAtLeast(0.25)),
		{name: name + closedLoopP99, unit: milliseconds, ours: ours.median(sample.p99Millis)},
		{name: name + ", CPU each", unit: microseconds, ours: ours.median(sample.cpuMicros)},
	}, nil
}

// createRounds numbers the rounds of a scenario, so that their URLs differ.
type createRounds struct {
	*bench
	batch int
}

// against returns a contender whose rounds make wrk create links on a node.
func (r *createRounds) against(ctx context.Context, name string, n *node) *contender {
	return &contender{name: name, round: r.onCleanDisk(func() (sample, error) { return r.create(ctx, n) })}
}

// create runs one round in which wrk creates links on a node.
func (r *createRounds) create(ctx context.Context, n *node) (sample, error) {
	creates := load{script: createScript, args: []string{n.token, urlStem(r.batch)}, cores: r.machine.cores}
	return n.verifiedRound(ctx, linksSeries, func() (sample, error) { return r.wrk(ctx, n.webServer, creates) })
}

// inserts returns a contender whose rounds make pgbench insert single rows.
func (r *createRounds) inserts(ctx context.Context, database *postgres) *contender {
	return &contender{name: "PostgreSQL", round: repeatIfStalled(r.onCleanDisk(func() (sample, error) {
		return database.insert(ctx, r.batch, len(r.machine.cores))
	}), r.say)}
}

// onCleanDisk wraps a round so that it gets a new batch number, and starts with enough free space and no dirty pages.
func (r *createRounds) onCleanDisk(round func() (sample, error)) func() (sample, error) {
	return func() (sample, error) {
		r.batch++
		if err := checkRoom(r.Dir, uint64(boundingCreateRate*r.Duration.Seconds())); err != nil {
			return sample{}, err
		}
		// Without this, one side would pay for the pages that the other left dirty.
		if err := flush(r.Dir); err != nil {
			return sample{}, err
		}
		return round()
	}
}
