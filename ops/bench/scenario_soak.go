//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	soakRounds = 20
	// soakSpan is how many rounds are taken together. The gauges of the last span are compared with those of the span
	// before the halfway point, by which time the caches have filled.
	soakSpan = 5

	logBytesSeries = `shortring_disk_bytes{part="log",prefix="a"}`
)

// gauge is a measure of the node's resources that must not grow under a steady load.
type gauge struct {
	name   string
	unit   unit
	series string
	// divisor turns the series' value into the unit.
	divisor float64
}

var soakGauges = []gauge{
	{"resident memory", mebibytes, "process_resident_memory_bytes", 1 << 20},
	{"goroutines", plainCount, "go_goroutines", 1},
	{"open files", plainCount, "process_open_fds", 1},
	{"the log's size", mebibytes, logBytesSeries, 1 << 20},
}

// measureSoak runs the mix for twenty rounds, as fast as the node answers. A fixed rate would hide any fall in the
// node's capacity that stayed above that rate.
func measureSoak(ctx context.Context, b *bench) ([]figure, error) {
	m, err := b.startMix(ctx)
	if err != nil {
		return nil, err
	}
	b.Duration = b.LongDuration
	if err := b.warmUp(m.sidesAt(ctx, asFastAsAnswered)); err != nil {
		return nil, err
	}
	b.Duration = b.Soak / soakRounds
	b.Rounds = soakRounds
	var figures []figure
	for i, e := range m.entrants {
		measured, err := m.soak(ctx, e)
		if err != nil {
			return figures, fmt.Errorf("%s: %w", e.name, err)
		}
		if i > 0 {
			measured = measured[:1]
			measured[0].name = "the same for " + e.name
			measured[0].target = nil
		}
		figures = append(figures, measured...)
	}
	memory, memoryErr := peakFigure("soak", m.entrants)
	stored, err := m.entrants[0].exactClicks(ctx, "soak")
	return append(figures, stored, memory), errors.Join(memoryErr, err)
}

// soak runs all the rounds on one node. They follow each other with no rest, in which the node could catch up. The
// first figure compares the last round's rate with the first's.
func (m *mix) soak(ctx context.Context, e *entrant) ([]figure, error) {
	readings := make([][]float64, len(soakGauges))
	rounds := &contender{name: e.name, round: func() (sample, error) {
		// Read the gauges halfway through the round, when all of its connections are open.
		read := make(chan error, 1)
		time.AfterFunc(m.Duration/2, func() { read <- m.readGauges(ctx, e, readings) })
		visited, err := m.load(ctx, e, asFastAsAnswered)
		if err != nil {
			return visited, err
		}
		return visited, <-read
	}}
	whole, err := e.round(ctx, func(*entrant) (sample, error) {
		err := m.alternate(rounds)
		return rounds.total(), err
	})
	if err != nil {
		return nil, err
	}
	first, last := rounds.samples[:soakSpan], rounds.samples[soakRounds-soakSpan:]
	figures := []figure{
		{
			name: "soak, visits a second in round 20", ours: last[soakSpan-1].rate,
			peer: "round 1", theirs: first[0].rate, target: ratioAtLeast(0.95),
		},
		{
			name: "soak, their median in rounds 16 to 20", ours: medianOf(last, sample.perSecond),
			peer: "rounds 1 to 5", theirs: medianOf(first, sample.perSecond),
		},
		{name: "soak, clicks dropped, or their detail", ours: float64(whole.dropped), target: atMost(0)},
	}
	for i, g := range soakGauges {
		figures = append(figures, figure{
			name: "soak, " + g.name + " at the end", unit: g.unit, target: ratioAtMost(1.1),
			ours: slices.Max(readings[i][soakRounds-soakSpan:]),
			peer: "halfway", theirs: slices.Max(readings[i][soakRounds/2-soakSpan : soakRounds/2]),
		})
	}
	return figures, nil
}

// readGauges appends the value of each of soakGauges to its list in readings.
func (b *bench) readGauges(ctx context.Context, e *entrant, readings [][]float64) error {
	var series []string
	for _, g := range soakGauges {
		series = append(series, g.series)
	}
	values, err := e.metrics(ctx, series...)
	if err != nil {
		return err
	}
	line := ""
	for i, g := range soakGauges {
		value := float64(values[i]) / g.divisor
		readings[i] = append(readings[i], value)
		line += fmt.Sprintf("%s %s; ", g.name, g.unit.format(value))
	}
	b.say(line)
	return nil
}
