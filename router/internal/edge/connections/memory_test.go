package connections

import (
	"runtime"
	"testing"

	"shortring/internal/testkit"
)

// BenchmarkIdleConnection reports the heap and stack memory of one idle connection, and the pool's estimate of it.
func BenchmarkIdleConnection(b *testing.B) {
	const count = 2000
	heldBytes := func() float64 {
		// LiveBytes collects garbage too. Two collections are needed, because a sync.Pool's contents survive the first.
		runtime.GC()
		heap := testkit.LiveBytes()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return heap + float64(stats.StackInuse)
	}
	for name, secure := range map[string]bool{"http": false, "https": true} {
		b.Run(name, func(b *testing.B) {
			s := startServer(b, secure, count, defaultBounds)
			for b.Loop() {
				var clients []*client
				for range count {
					clients = append(clients, s.dial().visit("/"))
				}
				s.awaitIdle(count)
				with := heldBytes()
				charged := s.usage().parkedBytes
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
