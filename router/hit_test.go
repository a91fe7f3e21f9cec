package router

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
)

// BenchmarkHit measures our share of a cached redirect.
func BenchmarkHit(b *testing.B) {
	for _, path := range hitPaths {
		b.Run(path[1:], func(b *testing.B) {
			visit := cachedVisit(b, path)
			b.ReportAllocs()
			for b.Loop() {
				visit()
			}
		})
	}
}

func TestHitAllocatesNothing(t *testing.T) {
	for _, path := range hitPaths {
		visit := cachedVisit(t, path)
		// The least of many, since the race detector empties pools at random.
		least := testing.AllocsPerRun(1, visit)
		for range 100 {
			least = min(least, testing.AllocsPerRun(1, visit))
		}
		testkit.Equal(t, "allocations for "+path, least, 0)
	}
}

var hitPaths = []string{"/aK3x9Qz", "/%F0%9F%8D%95", "/docs/", "/Docs."}

// cachedVisit returns a function that visits the path, which is by then cached.
func cachedVisit(tb testing.TB, path string) func() {
	tb.Helper()
	shard := shardtest.Start(tb)
	for _, key := range []string{"aK3x9Qz", "🍕", "docs"} {
		record := link.Record{Key: key, URL: "https://example.com/a/path/too/long/for/a/buffer/on/the/stack/é", Revision: 1, State: link.Active, Expires: time.Now().Add(time.Hour)}
		_, err := wire.Put(tb.Context(), shard, record)
		testkit.Must(tb, err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(tb, err)
	counted := &countedShard{Shard: shard}
	catalog := &cluster.Copy{}
	catalog.Adopt(cluster.NewCatalog(testkit.NodeID, "", time.Now()))
	nodes := &wire.Directory{Self: cluster.Member{ID: testkit.NodeID}, Local: counted}
	r, err := New(Config{Listener: listener, Nodes: nodes, Catalog: catalog, Logger: testkit.Logger(tb), Metrics: prometheus.NewRegistry()})
	testkit.Must(tb, err)
	tb.Cleanup(func() {
		r.close()
		testkit.Must(tb, listener.Close())
	})

	var ctx fasthttp.RequestCtx
	ctx.Request.SetRequestURI(path)
	visit := func() {
		ctx.Response.Reset()
		if r.handle(&ctx); ctx.Response.StatusCode() != http.StatusFound {
			panic(fmt.Sprint(path, " got ", ctx.Response.StatusCode()))
		}
	}
	testkit.Eventually(tb, path+" is cached", func() bool {
		counted.reads.Store(0)
		visit()
		return counted.reads.Load() == 0
	})
	return visit
}

type countedShard struct {
	wire.Shard
	reads atomic.Int32
}

func (s *countedShard) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	s.reads.Add(1)
	return s.Shard.Peek(ctx, keys)
}
