//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// hotRace holds the servers of a scenario of cached redirects. They all have the same core, and the load has another.
type hotRace struct {
	*bench
	loadCore []int
	entrants []*entrant
	// nginx has the links of the first entrant.
	nginx *webServer
}

// startHotRace starts nginx, and an entrant of each build with hotKeys links in its cache.
func (b *bench) startHotRace(ctx context.Context, accessLog string) (*hotRace, error) {
	b.Duration = b.LongDuration
	loadCore, serverCore, coresErr := b.machine.twoCores()
	builds, err := b.builds()
	if err := errors.Join(coresErr, err); err != nil {
		return nil, err
	}
	h := &hotRace{bench: b, loadCore: loadCore}
	for _, x := range builds {
		n, links, err := x.startWithHotLinks(ctx, serverCore)
		if err != nil {
			return nil, err
		}
		if h.nginx == nil {
			h.nginx, err = b.startNginx(ctx, nginxSettings{Links: links, AccessLog: accessLog}, serverCore)
			if err != nil {
				return nil, err
			}
			if err := checkRedirects(ctx, h.nginx, links); err != nil {
				return nil, err
			}
		}
		e := &entrant{node: n, name: x.name, keys: joinKeys(links)}
		// The check also fills the cache.
		if err := errors.Join(checkRedirects(ctx, n.webServer, links), e.rest(ctx)); err != nil {
			return nil, err
		}
		h.entrants = append(h.entrants, e)
	}
	return h, nil
}

// run alternates rounds of a load on all the servers. It returns the entrants' contenders, and nginx's.
func (h *hotRace) run(
	ctx context.Context, nginxName string, load func(target *webServer, keys []byte) (sample, error),
) (sides []*contender, nginx *contender, err error) {
	sides = h.contenders(ctx, h.entrants, func(e *entrant) (sample, error) {
		return e.verifiedRound(ctx, redirectsSeries, func() (sample, error) { return load(e.webServer, e.keys) })
	})
	// nginx needs no check by a metric, because the only status below 400 that it can send is the 302.
	nginx = &contender{name: nginxName, round: func() (sample, error) { return load(h.nginx, h.entrants[0].keys) }}
	// The measured binary goes in the middle, so that it is next to both of the servers that it is compared with.
	if err := h.alternate(slices.Concat([]*contender{nginx}, sides)...); err != nil {
		return nil, nil, err
	}
	for _, c := range sides {
		if missed := c.median(sample.missPercent); missed > 100-minMissPercent {
			return nil, nil, fmt.Errorf("%.0f%% of the visits to %s missed its cache", missed, c.name)
		}
	}
	return sides, nginx, nil
}

// saturate returns a load in which wrk visits the keys with a script, as fast as they are answered.
func (h *hotRace) saturate(ctx context.Context, script string) func(*webServer, []byte) (sample, error) {
	return func(target *webServer, keys []byte) (sample, error) {
		visits, err := visitsTo(keys, target.dir, h.loadCore)
		if err != nil {
			return sample{}, err
		}
		visits.script = script
		return h.wrk(ctx, target, visits)
	}
}

// ratesAgainstAll is like againstAll, for a rate that must also keep up with the baseline's.
func ratesAgainstAll(name string, sides []*contender, peer *contender, t target) []figure {
	figures := againstAll(name, perSecond, sample.perSecond, sides, peer, t)
	if len(figures) > 1 {
		figures[1].target = ratioAtLeast(shareOfBaselineRate)
	}
	return figures
}

// againstAll returns the figures that compare the measured binary with a peer, and with the baseline if there is one.
// The target applies to the first.
func againstAll(name string, u unit, of func(sample) float64, sides []*contender, peer *contender, t target) []figure {
	figures := []figure{compare(name, u, of, sides[0], peer, t)}
	if len(sides) > 1 {
		figures = append(figures, againstBaseline(name, u, of, sides, nil))
	}
	return figures
}
