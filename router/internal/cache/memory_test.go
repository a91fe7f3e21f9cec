package cache

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// sameRecord answers every read with itself.
type sameRecord []byte

func (r sameRecord) Peek(context.Context, []string) ([]wire.Result, error) {
	return []wire.Result{{Data: r}}, nil
}

func (sameRecord) Epoch(byte) uint64 { return 1 }

// BenchmarkFullCache gives the heap that a cache holds after five times as many
// keys as fit, over the size that it was given.
func BenchmarkFullCache(b *testing.B) {
	const size = 64 << 20
	for _, urlBytes := range []int{30, 60, 100, 200, 500} {
		b.Run(strconv.Itoa(urlBytes)+"-byte URLs", func(b *testing.B) {
			const site = "https://example.com/"
			record, err := link.Record{URL: site + strings.Repeat("a", urlBytes-len(site)), Revision: 1, State: link.Active}.Encode()
			testkit.Must(b, err)
			for b.Loop() {
				before := liveHeap()
				c, err := New(sameRecord(record), size, prometheus.NewRegistry())
				testkit.Must(b, err)
				for i := range 5 * size / (entryOverheadBytes + urlBytes) {
					_, err := c.Fetch(strconv.Itoa(1_000_000 + i))
					testkit.Must(b, err)
				}
				c.entries.Wait()
				b.ReportMetric((liveHeap()-before)/size, "heap/size")
				c.Close()
			}
		})
	}
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
