//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	visitsPerCreate = 100

	// mixVisitors is the number of connections for visits. It is enough to keep sending on schedule while the node
	// pauses for 7 ms.
	mixVisitors = 256

	// minShareOfPace is the share of the offered rate that must be reached. It is below 1 because wrk's start and end
	// lower each round's rate a little.
	minShareOfPace = 0.98
)

//go:embed scripts/zipf.lua
var zipfScript string

// mix is a node under the peak load of visits and creates that shortring is designed for.
type mix struct {
	*scale
	// created holds the result of the creates in each round.
	created []sample
}

// measureMix times redirects while visits and creates both come at their peak rates.
func measureMix(ctx context.Context, b *bench) ([]figure, error) {
	defer func(usual time.Duration) { b.Duration = usual }(b.Duration)
	b.Duration = max(b.Duration, minClicksRound)
	m, err := b.startMix(ctx)
	if err != nil {
		return nil, err
	}
	ours := &contender{name: "shortring", round: func() (sample, error) { return m.round(ctx) }}
	if err := b.alternate(ours); err != nil {
		return nil, err
	}
	return m.figures(ctx, "mix", ours)
}

func (b *bench) startMix(ctx context.Context) (*mix, error) {
	if err := errors.Join(b.needDisk(), checkScaleRoom(b.Dir, 2*b.Links)); err != nil {
		return nil, err
	}
	m := &mix{scale: &scale{bench: b, urls: madeUpURLs()}}
	var err error
	m.node, err = m.foundNode(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.bulkLoad(ctx, m.node.token, b.Links); err != nil {
		return nil, err
	}
	return m, errors.Join(checkKnownLinks(ctx, m.stored.knownLinks, m.node.url), m.awaitIdle(ctx), m.publishKeys())
}

// round runs visits and creates side by side for one round. It fails unless every visit gets a 302 and every create is
// stored.
func (m *mix) round(ctx context.Context) (sample, error) {
	m.batch++
	var group errgroup.Group
	group.Go(func() error {
		creates := load{
			script: createScript, args: []string{m.node.token, urlStem(m.batch)},
			cores: m.machine.cores, threads: 1, pace: m.Pace / visitsPerCreate,
		}
		created, err := m.node.verifiedRound(ctx, linksSeries, func() (sample, error) { return m.wrk(ctx, m.node.webServer, creates) })
		m.created = append(m.created, created)
		return err
	})
	visited, err := m.visit(ctx, m.node.node, load{
		script: browserScript + zipfScript, args: []string{m.keyFile(), strconv.Itoa(keyBytes), fmt.Sprint(rand.Int32())},
		cores: m.machine.cores, threads: 1, connections: mixVisitors, pace: m.Pace,
	})
	return visited, errors.Join(err, group.Wait())
}

func (m *mix) figures(ctx context.Context, name string, visits *contender) ([]figure, error) {
	dropped, err := droppedClicks(ctx, m.node.node)
	return []figure{
		{
			name: name + ", redirects a second", ours: visits.median(sample.perSecond),
			peer: "offered", theirs: float64(m.Pace), target: ratioAtLeast(minShareOfPace),
		},
		{
			name: name + ", creates a second", ours: medianOf(m.created, sample.perSecond),
			peer: "offered", theirs: float64(m.Pace / visitsPerCreate), target: ratioAtLeast(minShareOfPace),
		},
		{name: name + ", redirects' p99", unit: milliseconds, ours: visits.median(sample.p99Millis), target: under(10)},
		{name: name + ", creates' p99", unit: milliseconds, ours: medianOf(m.created, sample.p99Millis)},
		{name: name + ", CPU for each redirect", unit: microseconds, ours: visits.median(sample.cpuMicros)},
		{name: name + ", clicks dropped, or their detail", ours: float64(dropped), target: atMost(0)},
	}, err
}
