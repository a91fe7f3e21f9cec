package events

import (
	"bytes"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

// password is as hosted services make them, and as their users paste them.
const password = "s3cr/t+p@ss?#"

var quick = limits{
	queueBytes: 1 << 20, batchBytes: 64 << 10, linger: 5 * time.Millisecond,
	attempt: time.Minute, minPause: 5 * time.Millisecond, maxPause: 20 * time.Millisecond, flush: 30 * time.Second,
}

// rig is a stream with its metrics and its log.
type rig struct {
	*Stream
	t        *testing.T
	registry *prometheus.Registry
	stop     func()

	mu  sync.Mutex
	log bytes.Buffer
}

func startRig(t *testing.T, config Config) *rig {
	t.Helper()
	r := &rig{t: t, registry: prometheus.NewRegistry()}
	config.Metrics, config.Logger = r.registry, slog.New(slog.NewTextHandler(r, nil))
	var err error
	r.Stream, err = Start(config)
	testkit.Must(t, err)
	r.stop = sync.OnceFunc(r.Close)
	t.Cleanup(func() {
		for _, q := range r.queues {
			q.giveUp()
		}
		r.stop()
		if testkit.Equal(t, "the log shows the password", r.logged(password), false); t.Failed() {
			t.Log(r.log.String())
		}
	})
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) logged(text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Contains(r.log.String(), text)
}

func (r *rig) awaitLog(text string) {
	r.t.Helper()
	testkit.Eventually(r.t, "the log says "+text, func() bool { return r.logged(text) })
}

func (r *rig) metric(name, sink string) int {
	families, err := r.registry.Gather()
	testkit.Must(r.t, err)
	for _, family := range families {
		for _, m := range family.GetMetric() {
			if family.GetName() == "shortring_events_"+name && m.GetLabel()[0].GetValue() == sink {
				return int(m.GetCounter().GetValue() + m.GetGauge().GetValue())
			}
		}
	}
	r.t.Fatalf("there is no metric %s of %s", name, sink)
	return 0
}

func (r *rig) awaitSent(sink string, count int) {
	r.t.Helper()
	testkit.Eventually(r.t, sink+" has taken every event", func() bool { return r.metric("sent_total", sink) == count })
}

// someEvents are clicks on one link, numbered from first.
func someEvents(first, count int) (events []clicks.Event) {
	for i := range count {
		events = append(events, clicks.Event{
			Source: 0xabc, Number: uint64(first + i), Time: time.Now(), Key: "blog", Visitor: uint64(1 + i%3),
			Names: [clicks.Dimensions]string{"DE", "example.org", "mobile", "Firefox", "Android", "B"},
		})
	}
	return events
}
