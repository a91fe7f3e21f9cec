//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"
)

// sample is the result of one round of load on one server.
type sample struct {
	requests int
	refused  int     // how many of the requests were refused
	rate     float64 // requests a second
	p99      time.Duration
	cpu      time.Duration // the CPU time that the server used during the round
	cacheUsage
	dropped   int // how many clicks were dropped, or stored without their detail
	compacted int // how many of the pack's tables were replaced by compactions

	// each is the time of one query. It is set only for rounds of queries, which have no rate.
	each time.Duration
	// slowest is set by the generator, and by rounds of lists.
	slowest time.Duration

	// These fields are set only by the generator. beside holds the figures of its second stream.
	longestPass time.Duration
	beside      *sample

	// These fields are set only for rounds of imports.
	command     commandRun
	nodePeakMiB float64
}

// cacheUsage counts the hits and misses of a router's cache, and the CPU time that its shard used. It is set only for
// rounds of entrants, and for those that measure a separate router's misses.
type cacheUsage struct {
	hits, misses int
	shardCPU     time.Duration
}

func (s sample) perSecond() float64 { return s.rate }
func (s sample) p99Millis() float64 { return s.p99.Seconds() * 1e3 }
func (s sample) cpuMicros() float64 { return s.cpu.Seconds() * 1e6 / float64(s.requests) }

func (s sample) eachMillis() float64    { return s.each.Seconds() * 1e3 }
func (s sample) slowestMillis() float64 { return s.slowest.Seconds() * 1e3 }

func (s sample) shardMicros() float64 { return s.shardCPU.Seconds() * 1e6 / float64(s.requests) }
func (s sample) missPercent() float64 { return 100 * float64(s.misses) / float64(s.hits+s.misses) }

func (s sample) millis() float64        { return s.command.took.Seconds() * 1e3 }
func (s sample) commandMicros() float64 { return s.command.cpu.Seconds() * 1e6 / float64(s.requests) }
func (s sample) commandPeak() float64   { return s.command.peakMiB }
func (s sample) nodePeak() float64      { return s.nodePeakMiB }

// summary describes the round in a line of progress.
func (s sample) summary() string {
	if s.each > 0 {
		return milliseconds.format(s.eachMillis())
	}
	line := perSecond.format(s.rate) + " a second"
	if s.cpu > 0 {
		line += ", CPU each " + microseconds.format(s.cpuMicros())
	}
	if s.misses > 0 {
		line += ", misses " + percent.format(s.missPercent())
	}
	if s.slowest > 0 {
		line += fmt.Sprintf(", p99 %.1f ms, slowest %.1f ms, the generator's longest pause %.1f ms",
			s.p99Millis(), s.slowest.Seconds()*1e3, s.longestPass.Seconds()*1e3)
	}
	return line
}

// contender is one side of a comparison. round runs one round, and samples collects the results.
type contender struct {
	name    string
	round   func() (sample, error)
	samples []sample
}

func (c *contender) median(of func(sample) float64) float64 {
	return medianOf(c.samples, of)
}

// total adds up the rounds. Unlike a median, it includes work that falls in only a few of them.
func (c *contender) total() (sum sample) {
	var seconds float64
	for _, s := range c.samples {
		sum.requests += s.requests
		sum.cpu += s.cpu
		sum.dropped += s.dropped
		seconds += float64(s.requests) / s.rate
	}
	sum.rate = float64(sum.requests) / seconds
	return sum
}

func (c *contender) overallRate() float64      { return c.total().rate }
func (c *contender) overallCPUMicros() float64 { return c.total().cpuMicros() }
func (c *contender) dropped() float64          { return float64(c.total().dropped) }

func medianOf[Round any](rounds []Round, of func(Round) float64) float64 {
	values := make([]float64, len(rounds))
	for i, round := range rounds {
		values[i] = of(round)
	}
	return median(values)
}

// warmUp runs one round of each contender, and keeps no sample of it.
func (b *bench) warmUp(contenders []*contender) error {
	for _, c := range contenders {
		s, err := c.round()
		if err != nil {
			return fmt.Errorf("%s, warming up: %w", c.name, err)
		}
		b.say(fmt.Sprintf("warming up, %s: %s", c.name, s.summary()))
	}
	return nil
}

// alternate runs the contenders' rounds in turn. It reverses their order after each round, so that a gradual change in
// the machine's speed favours none of them.
func (b *bench) alternate(contenders ...*contender) error {
	order := slices.Clone(contenders)
	for round := 1; round <= b.Rounds; round++ {
		for _, c := range order {
			s, err := c.round()
			if err != nil {
				return fmt.Errorf("%s, round %d: %w", c.name, round, err)
			}
			c.samples = append(c.samples, s)
			b.say(fmt.Sprintf("round %d, %s: %s", round, c.name, s.summary()))
		}
		slices.Reverse(order)
	}
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
