package cache

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// serveBytes is the size that the cache has in serve by default.
const serveBytes = 64 << 20

// sameRecord answers every read with one stored record.
type sameRecord []byte

func (sameRecord) StreamID(byte) uint64 { return 1 }

func (r sameRecord) Peek(context.Context, []string) ([]wire.Result, error) {
	return []wire.Result{{Data: r}}, nil
}

// cacheOfURLs returns a cache in which every key is a plain link, with a URL of this length.
func cacheOfURLs(tb testing.TB, maxBytes int64, urlBytes int) *Cache {
	tb.Helper()
	const site = "https://example.com/"
	data, err := link.Record{URL: site + strings.Repeat("a", urlBytes-len(site)), Revision: 1, State: link.Active}.Encode()
	testkit.Must(tb, err)
	c, err := New(sameRecord(data), maxBytes, prometheus.NewRegistry())
	testkit.Must(tb, err)
	tb.Cleanup(c.Close)
	return c
}

// visitNumber visits the 7-byte key that has this number, and reports whether it was a hit.
func visitNumber(tb testing.TB, c *Cache, number int) (hit bool) {
	tb.Helper()
	if peekNumber(c, number) {
		return true
	}
	_, err := c.Fetch(strconv.Itoa(1_000_000 + number))
	testkit.Must(tb, err)
	return false
}

func peekNumber(c *Cache, number int) (hit bool) {
	var buffer [8]byte
	return c.Peek(strconv.AppendInt(buffer[:0], int64(1_000_000+number), 10)) != nil
}

// heat visits the first count keys until they have been offered to ristretto.
func heat(tb testing.TB, c *Cache, count int) {
	tb.Helper()
	for number := range count {
		visitNumber(tb, c, number)
		for range hitsToBeHot {
			peekNumber(c, number)
		}
		if number%1000 == 0 {
			c.entries.Wait() // ristretto drops what its queue has no room for.
		}
	}
	c.entries.Wait()
}

// residentBytes returns the memory that the process holds once its garbage is freed, on Go's heap or outside it.
func residentBytes(b *testing.B) float64 {
	b.Helper()
	debug.FreeOSMemory()
	text, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		b.Skip("this system does not report a process's memory in /proc")
	}
	var total, resident, fromFiles int
	_, err = fmt.Sscan(string(text), &total, &resident, &fromFiles)
	testkit.Must(b, err)
	return float64((resident - fromFiles) * os.Getpagesize())
}

// BenchmarkFullCache fills both tiers with plain links, and counts the links that are then hits. It reports the memory
// in use, which is the growth of the live heap plus all of the flat tier. It also reports the growth of the resident
// memory, which includes the gaps that garbage has left between the objects on the heap.
func BenchmarkFullCache(b *testing.B) {
	for _, urlBytes := range []int{30, 100, 500} {
		b.Run(strconv.Itoa(urlBytes)+"-byte URLs", func(b *testing.B) {
			for b.Loop() {
				residentBefore := residentBytes(b)
				heapBefore := testkit.LiveBytes()
				c := cacheOfURLs(b, serveBytes, urlBytes)
				heat(b, c, 30_000)
				keys := 2 * serveBytes / (20 + urlBytes)
				for number := range keys {
					visitNumber(b, c, number)
				}
				inUse := testkit.LiveBytes() - heapBefore + float64(len(c.flat.memory))
				resident := residentBytes(b) - residentBefore
				links := 0.0
				for number := range keys {
					if peekNumber(c, number) {
						links++
					}
				}
				b.ReportMetric(links, "links")
				b.ReportMetric(inUse/serveBytes, "used/size")
				b.ReportMetric(inUse/links, "used-B/link")
				b.ReportMetric(resident/links, "resident-B/link")
			}
		})
	}
}

// BenchmarkZipf reports the share of misses in a warm cache, when the nth of a million links is visited about 1/n as
// often as the first.
func BenchmarkZipf(b *testing.B) {
	const links, visits = 1_000_000, 5_000_000
	for b.Loop() {
		c := cacheOfURLs(b, serveBytes, 100)
		random := rand.New(rand.NewPCG(1, 1))
		misses := 0
		for i := range 2 * visits {
			hit := visitNumber(b, c, int(math.Pow(links+1, random.Float64())))
			if !hit && i >= visits {
				misses++
			}
		}
		b.ReportMetric(100*float64(misses)/visits, "%misses")
	}
}

// BenchmarkLookUp measures a hit among 10,000 hot links, a hit in the flat tier, and a miss without the shard's work.
func BenchmarkLookUp(b *testing.B) {
	const hot, warm = 10_000, 400_000
	c := cacheOfURLs(b, serveBytes, 100)
	heat(b, c, hot)
	for number := range warm {
		visitNumber(b, c, number)
	}
	random := rand.New(rand.NewPCG(1, 1))
	measure := func(name string, lookUp func()) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				lookUp()
			}
		})
	}
	measure("hot", func() { peekNumber(c, random.IntN(hot)) })
	measure("flat", func() { peekNumber(c, hot+random.IntN(warm-hot)) })
	measure("miss", func() {
		key := strconv.Itoa(random.Int())
		if c.Peek([]byte(key)) == nil {
			_, _ = c.Fetch(key) // This source never fails.
		}
	})
}
