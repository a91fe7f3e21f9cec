//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
)

const (
	floodClients = 1000
	shedSeries   = "shortring_writes_shed_total"
)

// measureFlood times cached redirects while far more creates arrive than the node can store. The node and both loads
// share all cores.
func measureFlood(ctx context.Context, b *bench) ([]figure, error) {
	if err := b.needDisk(); err != nil {
		return nil, err
	}
	n, err := b.startNode(ctx, b.Dir, nil)
	if err != nil {
		return nil, err
	}
	links, err := createLinks(ctx, n, hotKeys/10)
	if err != nil {
		return nil, err
	}
	visits, err := visitsTo(joinKeys(links), n.dir, b.machine.cores)
	err = errors.Join(err, checkRedirects(ctx, n.webServer, links))
	if err != nil {
		return nil, err
	}
	visits.threads = 1

	rounds := &createRounds{bench: b}
	var floods []sample
	ours := &contender{name: "shortring", round: rounds.onCleanDisk(func() (visited sample, err error) {
		var group errgroup.Group
		group.Go(func() error {
			flooded, err := rounds.flood(ctx, n)
			floods = append(floods, flooded)
			return err
		})
		visited, err = b.visit(ctx, n, visits)
		return visited, errors.Join(err, group.Wait())
	})}
	if err := b.alternate(ours); err != nil {
		return nil, err
	}
	shedRate := func(s sample) float64 { return s.rate * float64(s.refused) / float64(s.requests) }
	acceptedRate := func(s sample) float64 { return s.rate - shedRate(s) }
	return []figure{
		{
			name: "redirects in a flood of creates" + closedLoopP99, unit: milliseconds,
			ours: ours.median(sample.p99Millis), target: under(50),
		},
		{name: "redirects in that flood, a second", unit: perSecond, ours: ours.median(sample.perSecond)},
		{name: "its creates accepted, a second", unit: perSecond, ours: medianOf(floods, acceptedRate)},
		{name: "its creates shed, a second", unit: perSecond, ours: medianOf(floods, shedRate)},
	}, nil
}

// flood runs one round of creates, and checks that the node either stored or refused each of them.
func (r *createRounds) flood(ctx context.Context, n *node) (sample, error) {
	count := func() (stored, shed int, err error) {
		stored, storedErr := n.metric(ctx, linksSeries)
		shed, shedErr := n.metric(ctx, shedSeries)
		return stored, shed, errors.Join(storedErr, shedErr)
	}
	storedBefore, shedBefore, err := count()
	if err != nil {
		return sample{}, err
	}
	s, err := r.wrk(ctx, n.webServer, load{
		script: createScript, args: []string{n.token, urlStem(r.batch)}, cores: r.machine.cores,
		threads: 1, connections: floodClients, mayBeRefused: true,
	})
	if err != nil {
		return sample{}, err
	}
	stored, shed, err := count()
	stored -= storedBefore
	shed -= shedBefore
	if err == nil && (stored < s.requests-s.refused || shed < s.refused) {
		err = fmt.Errorf("wrk counted %d creates and %d refusals, but %d were stored and %d shed",
			s.requests-s.refused, s.refused, stored, shed)
	}
	return s, err
}
