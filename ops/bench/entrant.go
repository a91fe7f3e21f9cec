//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shortring/internal/api"
)

const (
	droppedCountsSeries = `shortring_clicks_dropped_total{what="count"}`
	droppedDetailSeries = `shortring_clicks_dropped_total{what="detail"}`
	waitingClicksSeries = "shortring_clicks_waiting_bytes"
	packingSeries       = `shortring_packer_active{prefix="a"}`

	// restingPolls is how many polls in a row must find a node at rest.
	restingPolls = 2
)

// entrant is a node of the measured binary or of the baseline. All the CPU time that it uses is charged to one of its
// rounds, even if it uses it during another server's. It cannot be frozen meanwhile, as PostgreSQL is, because a
// router that has not heard from its shard for 750 ms distrusts its whole cache.
type entrant struct {
	*node
	name string
	// keys holds the keys to visit, concatenated.
	keys []byte
	// answered is how many requests its rounds have counted, leaving out a second stream's.
	answered int
	// rested is when it last came to rest, and restedCPU is the CPU time that it had used by then.
	rested    time.Time
	restedCPU time.Duration
	// Between its rounds it has spent offDuty, and used offDutyCPU.
	offDuty, offDutyCPU time.Duration
}

// contenders returns a contender for each entrant, whose rounds run load.
func (b *bench) contenders(ctx context.Context, entrants []*entrant, load func(*entrant) (sample, error)) (sides []*contender) {
	for _, e := range entrants {
		sides = append(sides, &contender{name: e.name, round: func() (sample, error) {
			// Without this, one side would pay for the pages that another left dirty.
			if err := flush(b.Dir); err != nil {
				return sample{}, err
			}
			return e.round(ctx, load)
		}})
	}
	return sides
}

// round runs a load, and waits for the work that the load left behind. The sample's CPU time runs from the end of the
// round before.
func (e *entrant) round(ctx context.Context, load func(*entrant) (sample, error)) (sample, error) {
	cpuBefore := e.restedCPU
	cpuNow, err := e.cpuTime()
	if err != nil {
		return sample{}, err
	}
	e.offDuty += time.Since(e.rested)
	e.offDutyCPU += cpuNow - cpuBefore
	before, err := e.counters(ctx)
	if err != nil {
		return sample{}, err
	}
	s, err := load(e)
	if err != nil {
		return sample{}, err
	}
	e.answered += s.requests
	if err := e.rest(ctx); err != nil {
		return sample{}, err
	}
	after, err := e.counters(ctx)
	s.cpu = e.restedCPU - cpuBefore
	s.hits = after.hits - before.hits
	s.misses = after.misses - before.misses
	s.dropped = after.dropped - before.dropped
	return s, err
}

// rest waits until the node has settled. The CPU time that it uses after that is charged to its next round.
func (e *entrant) rest(ctx context.Context) (err error) {
	if err := e.settle(ctx); err != nil {
		return err
	}
	e.rested = time.Now()
	e.restedCPU, err = e.cpuTime()
	return err
}

// counters returns a sample that holds the node's lookups and dropped clicks since its start.
func (n *node) counters(ctx context.Context) (s sample, err error) {
	values, err := n.metrics(ctx, hitsSeries, missesSeries, droppedCountsSeries, droppedDetailSeries)
	if err != nil {
		return s, err
	}
	return sample{cacheUsage: cacheUsage{hits: values[0], misses: values[1]}, dropped: values[2] + values[3]}, nil
}

// settle waits until the node has stored its clicks, packs no files, and uses almost no CPU.
func (n *node) settle(ctx context.Context) error {
	began := time.Now()
	for resting := 0; resting < restingPolls; {
		if time.Since(began) > idleTimeout {
			return fmt.Errorf("the node is still busy after %v", idleTimeout)
		}
		before, beforeErr := n.cpuTime()
		pauseErr := pause(ctx, idlePollInterval)
		after, afterErr := n.cpuTime()
		pending, err := n.metrics(ctx, waitingClicksSeries, packingSeries)
		if err := errors.Join(beforeErr, pauseErr, afterErr, err); err != nil {
			return err
		}
		resting++
		if after-before > idlePollInterval/10 || pending[0] > 0 || pending[1] > 0 {
			resting = 0
		}
	}
	return nil
}

// storedClicks returns the clicks of all the node's links, by its stats.
func (e *entrant) storedClicks(ctx context.Context) (int, error) {
	client := api.NewClient(e.url, e.token)
	defer client.Close()
	stats, err := client.Stats(ctx, api.StatsQuery{})
	return int(stats.Clicks), err
}

// exactClicks returns a figure that compares the node's stored clicks with the visits that the generator counted.
func (e *entrant) exactClicks(ctx context.Context, name string) (figure, error) {
	stored, err := e.storedClicks(ctx)
	return figure{name: name + ", clicks stored", ours: float64(stored), peer: "visits", theirs: float64(e.answered), target: equal}, err
}

func droppedFigure(name string, sides []*contender) figure {
	return compareSides(name+", clicks dropped, or their detail", plainCount, (*contender).dropped, sides, atMost(0))
}

// offDutyFigure returns the largest share of a core that an entrant used between its rounds, and so may have taken from
// another server. A wait counts as a second at least, because the kernel counts CPU time too coarsely for a shorter one.
func offDutyFigure(name string, entrants []*entrant) figure {
	f := figure{name: name + ", share of a core that a waiting node used", unit: percent, target: under(5)}
	for _, e := range entrants {
		f.ours = max(f.ours, 100*e.offDutyCPU.Seconds()/max(e.offDuty.Seconds(), 1))
	}
	return f
}

func peakFigure(name string, entrants []*entrant) (figure, error) {
	f := figure{name: name + ", peak memory", unit: mebibytes, target: atMost(512)}
	var err, baselineErr error
	f.ours, err = entrants[0].peakResidentMiB()
	if len(entrants) > 1 {
		f.peer = entrants[1].name
		f.theirs, baselineErr = entrants[1].peakResidentMiB()
	}
	return f, errors.Join(err, baselineErr)
}
