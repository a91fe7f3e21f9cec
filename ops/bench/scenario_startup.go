//go:build linux

package main

import (
	"context"
	"fmt"
	"time"
)

// measureStartup times how long a new node takes to found a cluster and answer. It then measures the node's memory
// after it has been idle for the length of a round.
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
		millis = append(millis, took.Seconds()*1e3)
		resident = append(resident, mib)
		b.say(fmt.Sprintf("round %d: %v, %s", round, took.Round(time.Millisecond), mebibytes.format(mib)))
	}
	return []figure{
		{name: "empty node, first answer", unit: milliseconds, ours: median(millis), target: atMost(1000)},
		{name: "empty node, idle memory", unit: mebibytes, ours: median(resident), target: under(64)},
	}, nil
}
