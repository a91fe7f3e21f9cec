//go:build linux

package main

import (
	"io"
	"slices"
	"testing"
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
