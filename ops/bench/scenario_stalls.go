//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
)

// measureStalls times counted clicks at a fixed rate, on one core. nginx gets the same load, and so shows how much of
// the latency is due to the generator and the machine.
func measureStalls(ctx context.Context, b *bench) ([]figure, error) {
	b.Duration = max(b.Duration, minClicksRound)
	loadCore, serverCore, err := b.machine.twoCores()
	if err != nil {
		return nil, err
	}
	var contenders []*contender
	add := func(binary string) error {
		b.Binary = binary
		n, links, err := b.startWithHotLinks(ctx, serverCore)
		if err != nil {
			return err
		}
		answered := len(links)
		visits := browserVisits(n.address(), joinKeys(links), inTurn())
		contenders = append(contenders, &contender{name: "shortring", round: func() (sample, error) {
			s, err := b.offer(ctx, n.webServer, b.Pace, loadCore, visits)
			answered += s.requests
			if err == nil {
				_, err = awaitClicks(ctx, n, answered-len(links))
			}
			return s, err
		}})
		if len(contenders) == 1 {
			nginx, err := b.startNginx(ctx, links, serverCore, noAccessLog)
			if err != nil {
				return err
			}
			contenders = append(contenders, &contender{name: "nginx", round: func() (sample, error) {
				return b.offer(ctx, nginx, b.Pace, loadCore, visits)
			}})
		}
		return checkRedirects(ctx, n.webServer, links)
	}
	err = add(b.Binary)
	if err == nil && b.Baseline != "none" {
		err = add(b.Baseline)
		contenders[len(contenders)-1].name = "baseline"
	}
	if err != nil {
		return nil, err
	}
	err = errors.Join(err, b.alternate(contenders...))
	if err != nil {
		return nil, err
	}
	var figures []figure
	name := fmt.Sprintf("counted clicks at %s a second", comma(b.Pace))
	for _, peer := range contenders[1:] {
		figures = append(figures,
			compare(name+", p99", milliseconds, sample.p99Millis, contenders[0], peer, under(10)),
			compare(name+", CPU each", microseconds, sample.cpuMicros, contenders[0], peer, nil))
	}
	return figures, nil
}
