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

	// These bound the collector's setting. A small heap may triple between collections. A very large heap may always
	// grow by a third, so that collecting never takes most of the CPU.
	mostGCPercent, leastGCPercent = 200, 33

	paceInterval = 250 * time.Millisecond
)

// PaceCollector keeps adjusting the garbage collector so that a fixed amount of garbage gathers between collections,
// until the context ends. By default that amount grows with the live heap, which is mostly caches, and so the process
// would take twice what --cache-size asks for. If GOGC is set, PaceCollector does nothing.
func PaceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := 0; ; {
		metrics.Read(live)
		percent := int(min(mostGCPercent, max(leastGCPercent, 100*garbageBytes/max(1, live[0].Value.Uint64()))))
		if percent != current { // Setting the percentage pauses all goroutines.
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
