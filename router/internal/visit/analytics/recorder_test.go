package analytics

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/valyala/fasthttp"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router/internal/edge/visitor"
)

// adder adds up what it is sent, unless it has a refusal.
type adder struct {
	mu      sync.Mutex
	total   clicks.Tally
	refusal error
}

func (a *adder) Tally(_ context.Context, batch clicks.Batch) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.refusal != nil {
		return a.refusal
	}
	return batch.Each(func(_ []byte, _ clicks.Hour, tally []byte) error {
		_, err := a.total.Merge(tally)
		return err
	})
}

func (a *adder) detailed() int64 {
	if browsers := a.total.Top(clicks.Browser, 1); len(browsers) > 0 {
		return browsers[0].Clicks
	}
	return 0
}

func start(t *testing.T, shards Shards, sink func([]clicks.Event)) *Recorder {
	t.Helper()
	catalog := &cluster.Copy{}
	catalog.Adopt(cluster.NewCatalog(testkit.NodeID, "", time.Now()))
	return Start(Config{
		Shards: shards, Catalog: catalog, Locator: &visitor.Locator{}, Agents: visitor.NewAgents(), Sink: sink,
		Clock: time.Now, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry(),
	})
}

func click(r *Recorder, key string, times int) {
	var ctx fasthttp.RequestCtx
	ctx.Request.Header.SetUserAgent("Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0")
	for range times {
		r.Record(&ctx, key, link.FullAnalytics, "")
	}
}

func value(counter prometheus.Counter) int64 {
	return int64(testutil.ToFloat64(counter))
}

func TestASlowWorkerCostsDetailAndThenCounts(t *testing.T) {
	const room = maxChunks * chunkVisits
	for sent, dropped := range map[int]int64{room * 3 / 4: 0, room + 1000: 1000} {
		var shards adder
		stuck, resume := make(chan struct{}), make(chan struct{})
		wait := sync.OnceFunc(func() { close(stuck); <-resume })
		r := start(t, &shards, func([]clicks.Event) { wait() })
		click(r, "a", 1)
		<-stuck // with one chunk in hand
		click(r, "a", sent-chunkVisits)
		close(resume)
		r.Close()

		testkit.Equal(t, "dropped counts", value(r.metrics.droppedCounts), dropped)
		testkit.Equal(t, "clicks", shards.total.Clicks, int64(1+sent-chunkVisits)-dropped)
		testkit.Equal(t, "dropped detail", value(r.metrics.droppedDetail), shards.total.Clicks-shards.detailed())
		testkit.Equal(t, "some detail is dropped", value(r.metrics.droppedDetail) > 0, true)
	}
}

func TestWaitingTalliesCostDetailAndThenCounts(t *testing.T) {
	var shards adder
	r := start(t, &shards, nil)
	for i, key := range []string{"a1", "a2", "a3"} {
		click(r, key, 10)
		testkit.Eventually(t, "they are classified", func() bool { return value(r.metrics.clicks) == int64(10*(i+1)) })
		r.lanes.bytes.Add(maxWaitingBytes/2 + 1) // as if other prefixes were down
	}
	r.lanes.bytes.Add(-3 * (maxWaitingBytes/2 + 1))
	r.Close()
	testkit.Equal(t, "clicks, and those with detail", [2]int64{shards.total.Clicks, shards.detailed()}, [2]int64{20, 10})
	testkit.Equal(t, "dropped detail and counts", [2]int64{value(r.metrics.droppedDetail), value(r.metrics.droppedCounts)}, [2]int64{10, 10})
	testkit.Equal(t, "bytes left", r.lanes.bytes.Load(), 0)
}

func TestAFullShardDropsClicksAndTheyAreCounted(t *testing.T) {
	r := start(t, &adder{refusal: wire.ErrFull}, nil)
	click(r, "a", 7)
	r.Close()
	testkit.Equal(t, "dropped counts", value(r.metrics.droppedCounts), 7)
}

func TestReferrersAreHostsAndNeverAddresses(t *testing.T) {
	var c classifier
	for referrer, want := range map[string]string{
		"":                                     clicks.Direct,
		"https://WWW.Example.com.:8443/a?b#c":  "example.com",
		"android-app://com.google.android.gm/": "com.google.android.gm",
		"example.org?a":                        "example.org",
		"http://203.0.113.9/":                  clicks.Other,
		"http://[2001:db8::1]/":                clicks.Other,
		"https://ann:secret@example.com/":      clicks.Other,
		"=1+1":                                 clicks.Other,
		"https://" + strings.Repeat("a", 101):  clicks.Other,
	} {
		testkit.Equal(t, referrer, c.referrerName([]byte(referrer)), want)
	}
}
