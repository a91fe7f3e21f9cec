//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
)

const (
	visitsPerCreate = 100

	// fullTree is the default of --loose-limit on a large volume.
	fullTree = 100_000

	// asFastAsAnswered is the rate of an offer that keeps all of its connections busy.
	asFastAsAnswered = 0
)

// mix holds nodes with a full tree, for the peak load of visits and creates that shortring is designed for.
type mix struct {
	*bench
	entrants []*entrant
	// batch numbers the rounds, so that their URLs differ.
	batch int
}

// measureMix measures the peak's creates alone, and then the mix at three rates.
func measureMix(ctx context.Context, b *bench) ([]figure, error) {
	b.Duration = b.LongDuration
	m, err := b.startMix(ctx)
	if err != nil {
		return nil, err
	}
	figures, err := m.measureCreates(ctx)
	if err != nil {
		return figures, err
	}
	if err := b.warmUp(m.sidesAt(ctx, asFastAsAnswered)); err != nil {
		return figures, err
	}
	saturated := m.sidesAt(ctx, asFastAsAnswered)
	if err := b.alternate(saturated...); err != nil {
		return figures, err
	}
	sustained := "mix, visits a second sustained"
	figures = append(figures,
		againstBaseline(sustained, perSecond, sample.perSecond, saturated, nil),
		figure{name: sustained, ours: saturated[0].median(sample.perSecond), peer: "the design", theirs: float64(b.Pace)},
		againstBaseline("mix at that rate, CPU for each visit", microseconds, sample.cpuMicros, saturated, nil),
		droppedFigure("mix at that rate", saturated),
	)
	// The last side is the baseline, if there is one.
	halfRate := max(int(saturated[len(saturated)-1].median(sample.perSecond))/2, visitsPerCreate)
	peak, err := m.measureAt(ctx, b.Pace, ratioAtMost(0.6), nil)
	figures = append(figures, peak...)
	if err != nil {
		return figures, err
	}
	half, err := m.measureAt(ctx, halfRate, nil, under(10))
	figures = append(figures, half...)
	if err != nil {
		return figures, err
	}
	memory, memoryErr := peakFigure("mix", m.entrants)
	stored, err := m.entrants[0].exactClicks(ctx, "mix")
	return append(figures, stored, memory, offDutyFigure("mix", m.entrants)), errors.Join(memoryErr, err)
}

func (b *bench) startMix(ctx context.Context) (*mix, error) {
	entrants, err := b.startFilled(ctx, filling{links: b.Links, files: min(fullTree, b.Links/10)})
	return &mix{bench: b, entrants: entrants}, err
}

// measureCreates offers the peak's creates with no visits, so that all of a node's CPU time is theirs.
func (m *mix) measureCreates(ctx context.Context) ([]figure, error) {
	rate := m.Pace / visitsPerCreate
	sides := m.contenders(ctx, m.entrants, func(e *entrant) (sample, error) {
		m.batch++
		return e.verifiedRound(ctx, linksSeries, func() (sample, error) {
			return m.offer(ctx, e.webServer, rate, nil, e.creates(m.batch, 1))
		})
	})
	if err := m.alternate(sides...); err != nil {
		return nil, err
	}
	for _, e := range m.entrants {
		e.answered = 0 // These requests made no clicks.
	}
	name := fmt.Sprintf("a create at %s a second with a full tree", comma(rate))
	// Packing falls in only some of the rounds, and the median leaves it out. So the mean must meet the target too.
	return []figure{
		againstBaseline(name+", CPU", microseconds, sample.cpuMicros, sides, ratioAtMost(0.5)),
		compareSides(name+", CPU over all rounds", microseconds, (*contender).overallCPUMicros, sides, ratioAtMost(0.5)),
		againstBaseline(name+", p99 from the due time", milliseconds, sample.p99Millis, sides, nil),
	}, nil
}

// measureAt offers the mix at a fixed rate. The targets are those of a visit's CPU time and of the visits' p99.
func (m *mix) measureAt(ctx context.Context, rate int, cpu, p99 target) ([]figure, error) {
	sides := m.sidesAt(ctx, rate)
	if err := m.alternate(sides...); err != nil {
		return nil, err
	}
	name := "mix at " + comma(rate)
	createsP99 := func(s sample) float64 { return s.beside.p99Millis() }
	return []figure{
		againstBaseline(name+", visits answered a second", perSecond, sample.perSecond, sides, nil),
		againstBaseline(name+", CPU for each visit", microseconds, sample.cpuMicros, sides, cpu),
		compareSides(name+", the same over all rounds", microseconds, (*contender).overallCPUMicros, sides, cpu),
		againstBaseline(name+", visits' p99 from the due time", milliseconds, sample.p99Millis, sides, p99),
		againstBaseline(name+", creates' p99 from the due time", milliseconds, createsP99, sides, nil),
		againstBaseline(name+", cache misses", percent, sample.missPercent, sides, nil),
		droppedFigure(name, sides),
	}, nil
}

func (m *mix) sidesAt(ctx context.Context, rate int) []*contender {
	return m.contenders(ctx, m.entrants, func(e *entrant) (sample, error) { return m.load(ctx, e, rate) })
}

// load runs visits and creates side by side for one round. It fails unless every visit gets a 302 and every create is
// stored.
func (m *mix) load(ctx context.Context, e *entrant, rate int) (sample, error) {
	m.batch++
	before, err := e.metric(ctx, linksSeries)
	if err != nil {
		return sample{}, err
	}
	s, err := m.offer(ctx, e.webServer, rate, nil, browserVisits(e.address(), e.keys, byZipf), e.creates(m.batch, visitsPerCreate))
	if err != nil {
		return sample{}, err
	}
	return s, e.checkCount(ctx, before+s.beside.requests)
}
