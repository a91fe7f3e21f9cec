//go:build linux

package main

import (
	"context"
	"slices"
)

// hotShareOfNginx is the share of nginx's rate that cached redirects should reach.
const hotShareOfNginx = 0.85

// measureRedirects compares cached redirects with nginx's, on one core each.
func measureRedirects(ctx context.Context, b *bench) ([]figure, error) {
	h, err := b.startHotRace(ctx, noAccessLog)
	if err != nil {
		return nil, err
	}
	sides, nginx, err := h.run(ctx, "nginx", h.saturate(ctx, visitScript))
	if err != nil {
		return nil, err
	}
	return slices.Concat(
		againstAll("hot redirects a second", perSecond, sample.perSecond, sides, nginx, ratioAtLeast(hotShareOfNginx)),
		againstAll("hot redirects, CPU each", microseconds, sample.cpuMicros, sides, nginx, nil),
		[]figure{offDutyFigure("hot redirects", h.entrants)},
	), nil
}
