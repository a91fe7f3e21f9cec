//go:build linux

package main

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
)

//go:embed scripts/browse.lua
var browseScript string

// measureClicks compares shortring's cached redirects with those of an nginx that writes its access log. The visits
// look like a browser's. The node's single core also classifies them, and stores their tallies.
func measureClicks(ctx context.Context, b *bench) ([]figure, error) {
	h, err := b.startHotRace(ctx, "access.log")
	if err != nil {
		return nil, err
	}
	sides, nginx, err := h.run(ctx, "nginx with its log", h.saturate(ctx, browseScript))
	if err != nil {
		return nil, err
	}
	ours := h.entrants[0]
	stored, err := ours.storedClicks(ctx)
	if err == nil && stored < ours.answered {
		err = fmt.Errorf("wrk counted %d redirects, but the stats show %d clicks", ours.answered, stored)
	}
	return append(slices.Concat(
		ratesAgainstAll("counted clicks a second", sides, nginx, ratioAtLeast(1)),
		againstAll("counted clicks, CPU each", microseconds, sample.cpuMicros, sides, nginx, nil)),
		figure{name: "clicks stored, past wrk's count", ours: float64(stored - ours.answered), target: atMost(float64(b.Rounds * clients))},
		droppedFigure("counted clicks", sides), offDutyFigure("counted clicks", h.entrants),
	), err
}
