//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
)

// After a crash, the newest knownLinksChecked known links are checked, because they are most at risk. About as many
// again are checked from all ages.
const knownLinksChecked = 1000

// measureCrash kills the node while bulk calls are in flight, and measures how long it takes to redirect again.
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
	<-ended // The load is expected to fail, so its error is ignored.
	if err != nil {
		return err
	}
	if err := s.restart(ctx); err != nil {
		return err
	}
	took := time.Since(s.node.started)

	all := s.stored.knownLinks
	checked := 0
	for i, w := range all {
		if i >= len(all)-knownLinksChecked || i%(1+len(all)/knownLinksChecked) == 0 {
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
		figure{
			name: "start after kill -9, to the first right redirect", unit: milliseconds,
			ours: took.Seconds() * 1e3, target: atMost(2000),
		},
		figure{name: "acknowledged links checked after it, all right", unit: plainCount, ours: float64(checked)},
	)
	return nil
}
