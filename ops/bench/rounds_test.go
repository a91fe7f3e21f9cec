//go:build linux

package main

import (
	"io"
	"math"
	"slices"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func TestMedian(t *testing.T) {
	for want, values := range map[float64][]float64{7: {7}, 3: {900, 1, 3, 2, 4}, 2.5: {4, 1, 3, 2}} {
		before := slices.Clone(values)
		if got := median(values); got != want || !slices.Equal(values, before) {
			t.Errorf("median(%v) = %v and left %v, want %v", before, got, values, want)
		}
	}
}

func TestAlternateSwapsWhoGoesFirst(t *testing.T) {
	order := ""
	side := func(name string) *contender {
		return &contender{name: name, round: func() (sample, error) {
			order += name
			return sample{}, nil
		}}
	}
	b := &bench{options: options{Rounds: 3}, progress: io.Discard}
	if err := b.alternate(side("a"), side("b")); err != nil || order != "abbaab" {
		t.Errorf("ran %q, %v", order, err)
	}
}

func TestATotalCountsTheRoundThatAMedianHides(t *testing.T) {
	usual := sample{requests: 100, rate: 100, cpu: 100 * time.Microsecond}
	c := &contender{samples: []sample{usual, usual, {requests: 100, rate: 25, cpu: 700 * time.Microsecond}}}
	testkit.Equal(t, "rate", c.overallRate(), 50)
	testkit.Equal(t, "CPU each", math.Round(c.overallCPUMicros()), 3)
}

func TestARatioToNoBaselineIsNeitherMetNorMissed(t *testing.T) {
	ours := &contender{name: "shortring", samples: []sample{{rate: 1}}}
	baseline := &contender{name: "baseline", samples: []sample{{rate: 2}}}
	for want, sides := range map[string][]*contender{"": {ours}, "MISSED": {ours, baseline}} {
		_, _, _, result := againstBaseline("rate", perSecond, sample.perSecond, sides, ratioAtLeast(1)).comparisonCells()
		testkit.Equal(t, "result", result, want)
	}
}
