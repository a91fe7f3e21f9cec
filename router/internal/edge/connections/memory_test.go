package connections

import (
	"runtime"
	"testing"

	"shortring/internal/testkit"
)

// BenchmarkIdleConnection reports the heap and the stacks that one idle connection holds, beside what the pool charges for it.
func BenchmarkIdleConnection(b *testing.B) {
	const count = 2000
	heldBytes := func() float64 {
		runtime.GC() // the first of two, since a sync.Pool outlasts one
		heap := testkit.LiveBytes()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return heap + float64(stats.StackInuse)
	}
	for name, secure := range map[string]bool{"http": false, "https": true} {
		b.Run(name, func(b *testing.B) {
			s := startSite(b, secure, count, defaultBounds)
			for b.Loop() {
				var clients []*client
				for range count {
					clients = append(clients, s.dial().visit("/"))
				}
				s.awaitIdle(count)
				with, charged := heldBytes(), s.usage().parkedBytes
				for range count {
					s.pool.mu.Lock()
					s.pool.evictParked()
					s.pool.mu.Unlock()
				}
				b.ReportMetric((with-heldBytes())/count, "bytes")
				b.ReportMetric(float64(charged)/count, "charged-bytes")
				runtime.KeepAlive(clients)
			}
		})
	}
}
