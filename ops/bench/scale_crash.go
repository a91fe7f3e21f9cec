//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// Witnesses are checked from the newest, which a crash puts most at risk, and then from all ages.
const witnessesChecked = 1000

// measureCrash kills the node with bulk calls in flight, and times its return.
func (s *scale) measureCrash(ctx context.Context) error {
	enough := s.stored.count() + s.sideLoad()
	loadCtx, cancel := context.WithTimeout(ctx, longestJob)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- s.bulkLoad(loadCtx, s.node.token, math.MaxInt) }()
	for s.stored.count() < enough {
		select {
		case err := <-ended:
			return err
		case <-time.After(5 * time.Millisecond):
		}
	}
	err := errors.Join(s.node.notePeak(), s.node.kill())
	cancel()
	if <-ended; err != nil { // the load's own error is the expected one
		return err
	}
	if err := s.restart(ctx); err != nil {
		return err
	}
	took := time.Since(s.node.started)

	all, checked := s.stored.witnesses, 0
	for i, w := range all {
		if i >= len(all)-witnessesChecked || i%(1+len(all)/witnessesChecked) == 0 {
			if err := w.check(ctx, s.node.url); err != nil {
				return fmt.Errorf("an acknowledged link is lost: %w", err)
			}
			checked++
		}
	}
	have, err := s.node.links(ctx)
	if err != nil {
		return err
	}
	if have < s.stored.count() {
		return fmt.Errorf("%d links were acknowledged, but the node counts %d", s.stored.count(), have)
	}
	s.report.add(
		figure{name: "start after kill -9, to the first right redirect", unit: milliseconds, ours: took.Seconds() * 1e3, target: atMost(2000)},
		figure{name: "acknowledged links checked after it, all right", unit: plainCount, ours: float64(checked)},
	)
	return nil
}
