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

// summingShard adds up all the tallies that it receives. If refusal is set, it returns that error instead.
type summingShard struct {
	mu      sync.Mutex
	total   clicks.Tally
	refusal error
}

func (s *summingShard) Tally(_ context.Context, batch clicks.Batch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refusal != nil {
		return s.refusal
	}
	return batch.Each(func(_ []byte, _ clicks.Hour, tally []byte) error {
		_, err := s.total.Merge(tally)
		return err
	})
}

// detailed returns how many clicks arrived with their detail. The tests' clicks all come from one browser.
func (s *summingShard) detailed() int64 {
	browsers := s.total.Top(clicks.Browser, 1)
	if len(browsers) > 0 {
		return browsers[0].Clicks
	}
	return 0
}

func start(t *testing.T, shards Shards, sink func([]clicks.Event)) *Recorder {
	t.Helper()
	catalog := &cluster.Copy{}
	catalog.Adopt(cluster.NewCatalog(testkit.NodeID))
	return Start(Config{
		Shards: shards, Catalog: catalog, Locator: &visitor.Locator{}, Agents: visitor.NewAgents(), Sink: sink,
		TimeOf: func(*fasthttp.RequestCtx) time.Time { return time.Now() },
		Clock:  time.Now, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry(),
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
		var shards summingShard
		stuck, resume := make(chan struct{}), make(chan struct{})
		wait := sync.OnceFunc(func() {
			close(stuck)
			<-resume
		})
		r := start(t, &shards, func([]clicks.Event) { wait() })
		click(r, "a", 1)
		<-stuck // The worker is now blocked in the sink, and holds one chunk.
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
	var shards summingShard
	r := start(t, &shards, nil)
	for i, key := range []string{"a1", "a2", "a3"} {
		click(r, key, 10)
		testkit.Eventually(t, "they are classified", func() bool { return value(r.metrics.clicks) == int64(10*(i+1)) })
		r.senders.bytes.Add(maxWaitingBytes/2 + 1) // Pretend that clicks for other prefixes pile up.
	}
	r.senders.bytes.Add(-3 * (maxWaitingBytes/2 + 1))
	r.Close()
	testkit.Equal(t, "clicks, and those with detail", [2]int64{shards.total.Clicks, shards.detailed()}, [2]int64{20, 10})
	dropped := [2]int64{value(r.metrics.droppedDetail), value(r.metrics.droppedCounts)}
	testkit.Equal(t, "dropped detail and counts", dropped, [2]int64{10, 10})
	testkit.Equal(t, "bytes left", r.senders.bytes.Load(), 0)
}

func TestAFullShardDropsClicksAndTheyAreCounted(t *testing.T) {
	r := start(t, &summingShard{refusal: wire.ErrFull}, nil)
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
