package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// garbageBytes is how much garbage may gather between two collections.
	garbageBytes = 96 << 20

	// A small heap may triple; a very large one grows by a third, so that collecting never takes over.
	mostGCPercent, leastGCPercent = 200, 33

	paceInterval = 250 * time.Millisecond
)

// PaceCollector lets garbage grow by a fixed amount, until the context ends. By
// default it grows with the live heap, which is mostly caches, and so doubles
// what --cache-size asks for. GOGC, if set, is left to decide.
func PaceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := 0; ; {
		metrics.Read(live)
		percent := int(min(mostGCPercent, max(leastGCPercent, 100*garbageBytes/max(1, live[0].Value.Uint64()))))
		if percent != current { // setting it stops the world
			debug.SetGCPercent(percent)
			current = percent
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(paceInterval):
		}
	}
}
