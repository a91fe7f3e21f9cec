package cache

import (
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/testkit"
)

// BenchmarkFullCache fetches five times as many keys as fit, and reports the heap in use divided by the cache's size.
func BenchmarkFullCache(b *testing.B) {
	const size = 64 << 20
	for _, urlBytes := range []int{30, 60, 100, 200, 500} {
		b.Run(strconv.Itoa(urlBytes)+"-byte URLs", func(b *testing.B) {
			const site = "https://example.com/"
			source := oneLink{url: site + strings.Repeat("a", urlBytes-len(site))}
			for b.Loop() {
				before := testkit.LiveBytes()
				c, err := New(source, size, prometheus.NewRegistry())
				testkit.Must(b, err)
				for i := range 5 * size / (entryOverheadBytes + urlBytes) {
					_, err := c.Fetch(strconv.Itoa(1_000_000 + i))
					testkit.Must(b, err)
				}
				c.entries.Wait()
				b.ReportMetric((testkit.LiveBytes()-before)/size, "heap/size")
				c.Close()
			}
		})
	}
}
