//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// measureStartup times the founding of a cluster, then weighs the node after a
// round's length of rest.
func measureStartup(ctx context.Context, b *bench) ([]figure, error) {
	var millis, resident []float64
	for round := 1; round <= b.Rounds; round++ {
		if err := flush(b.Dir); err != nil {
			return nil, err
		}
		n, err := b.startNode(ctx, b.Dir, nil)
		if err != nil {
			return nil, err
		}
		took := time.Since(n.started)
		select {
		case <-time.After(b.Duration):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		mib, err := n.residentMiB()
		if err != nil {
			return nil, err
		}
		n.stop()
		millis, resident = append(millis, took.Seconds()*1e3), append(resident, mib)
		b.say(fmt.Sprintf("round %d: %v, %s", round, took.Round(time.Millisecond), mebibytes.format(mib)))
	}
	return []figure{
		{name: "empty node, first answer", unit: milliseconds, ours: median(millis), target: atMost(1000)},
		{name: "empty node, idle memory", unit: mebibytes, ours: median(resident), target: under(64)},
	}, nil
}
