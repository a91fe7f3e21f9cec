//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
)

// measureStalls times counted clicks at a fixed rate, on one core. nginx gets the same load, and so shows how much of
// the latency is due to the generator and the machine.
func measureStalls(ctx context.Context, b *bench) ([]figure, error) {
	h, err := b.startHotRace(ctx, noAccessLog)
	if err != nil {
		return nil, err
	}
	sides, nginx, err := h.run(ctx, "nginx", func(target *webServer, keys []byte) (sample, error) {
		return b.offer(ctx, target, b.Pace, h.loadCore, browserVisits(target.address(), keys, inTurn()))
	})
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("counted clicks at %s a second", comma(b.Pace))
	stored, err := h.entrants[0].exactClicks(ctx, name)
	return append(slices.Concat(
		againstAll(name+", p99 from the due time", milliseconds, sample.p99Millis, sides, nginx, under(10)),
		againstAll(name+", CPU each", microseconds, sample.cpuMicros, sides, nginx, nil)),
		stored, droppedFigure(name, sides), offDutyFigure(name, h.entrants),
	), err
}
