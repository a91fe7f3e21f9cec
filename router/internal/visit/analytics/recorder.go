// Package analytics counts redirects without making them wait.
//
// A redirect appends a visit to a bounded buffer. One worker classifies visits and
// tallies them by link and hour, and each prefix's lane sends its tallies in numbered
// batches, again and again until they are answered. Batches that are kept waiting are
// saved in the spool, so a crash loses 5 s of clicks at most. Under overload detail is dropped
// first and then counts, and each drop is counted. An address lives only in the buffer.
package analytics

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/edge/visitor"
)

const (
	// collectInterval is how long a visit may sit in a chunk that is not full.
	collectInterval = 100 * time.Millisecond

	// Tallies are sent less often when they are many, since each costs a shard the same however many clicks it holds.
	minSendInterval = 500 * time.Millisecond
	maxSendInterval = 3 * time.Second
	sendTimeEach    = 250 * time.Microsecond

	// visitsUnwatched are few, since one with a new agent takes as long as a thousand others.
	visitsUnwatched = 8

	// lastSendTimeout is how long a stop waits for shards before it saves their batches.
	lastSendTimeout = 3 * time.Second
)

// Shards is where tallies go.
type Shards interface {
	// Tally counts a batch durably. Sending the very same one again is harmless.
	Tally(ctx context.Context, batch clicks.Batch) error
}

// Config is what a recorder needs.
type Config struct {
	Shards  Shards
	Catalog *cluster.Copy
	Locator *visitor.Locator
	Agents  *visitor.Agents
	Level   link.Analytics
	// Spool, with ".d" added, names the folder that keeps waiting batches through a crash or a stop. Without it they are dropped then.
	// A file of that very name is one that an earlier release has saved.
	Spool string
	// AnnounceSpool, if set, is told of each change in what is wrong with the spool.
	AnnounceSpool func(SpoolTrouble)
	// Sink, if set, is given every event. It must not wait, nor keep the slice.
	Sink    func([]clicks.Event)
	Clock   link.Clock
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Recorder is safe for concurrent use.
type Recorder struct {
	config  Config
	buffer  *buffer
	metrics metrics

	// These are the worker's own.
	classifier classifier
	lanes      lanes
	events     []clicks.Event

	stop   chan struct{}
	worker sync.WaitGroup
}

// Start returns a recorder that runs until Close.
func Start(config Config) *Recorder {
	r := &Recorder{config: config, buffer: newBuffer(), stop: make(chan struct{})}
	sender := clicks.Sender(rand.Uint64())
	r.metrics = newMetrics(config.Metrics, &r.lanes)
	r.classifier = classifier{config: config, source: sender}
	r.lanes.start(config, sender, r.metrics)
	r.worker.Go(r.work)
	return r
}

// Record notes a redirect to a key, whose link asks for a level of analytics. It neither waits nor allocates.
func (r *Recorder) Record(ctx *fasthttp.RequestCtx, key string, level link.Analytics, branch string) {
	if level == link.NoAnalytics || r.config.Level == link.NoAnalytics {
		return
	}
	var agent, referrer []byte
	header := &ctx.Request.Header
	v := visit{key: key, branch: branch, millis: r.config.Clock().UnixMilli(), unattended: visitor.Unattended(header)}
	if !v.unattended {
		agent = visitor.AgentOf(header)
		v.detailed = level == link.FullAnalytics && r.config.Level == link.FullAnalytics
	}
	if v.detailed {
		v.address, v.country, referrer = r.config.Locator.Address(ctx), r.config.Locator.StatedCountry(ctx), header.Referer()
	}
	if !r.buffer.add(ctx.ConnID(), &v, agent, referrer[:min(len(referrer), maxReferrerBytes)]) {
		r.metrics.droppedCounts.Inc()
	}
}

func (r *Recorder) work() {
	ticker := time.NewTicker(collectInterval)
	defer ticker.Stop()
	for sent := time.Now(); ; {
		select {
		case full := <-r.buffer.full:
			r.count(full)
		case now := <-ticker.C:
			r.buffer.collect()
			if now.Sub(sent) >= min(maxSendInterval, max(minSendInterval, sendTimeEach*time.Duration(r.lanes.openTallies()))) {
				r.countWaiting()
				r.lanes.send()
				sent = now
			}
		case <-r.stop:
			r.buffer.collect()
			r.countWaiting()
			return
		}
	}
}

func (r *Recorder) countWaiting() {
	for range len(r.buffer.full) {
		r.count(<-r.buffer.full)
	}
}

func (r *Recorder) count(c *chunk) {
	defer r.buffer.release(c)
	var bots, guessed, dropped float64
	hurried := r.buffer.crowded()
	r.events = r.events[:0]
	pacer, behind := newPacer(), len(r.buffer.full) > maxChunks/8
	c.each(func(v *visit, agent, referrer []byte) {
		to := r.lanes.of(v.key)
		shed := v.detailed && (hurried || r.lanes.crowded(to))
		v.detailed = v.detailed && !shed
		event, sure := r.classifier.classify(v, agent, referrer)
		r.events = append(r.events, event)
		switch {
		case !r.lanes.add(to, &r.events[len(r.events)-1]):
			dropped++
		case shed && !event.Bot || !sure:
			guessed++
		}
		if event.Bot {
			bots++
		}
		if !behind && len(r.events)%visitsUnwatched == 0 {
			pacer.Step()
		}
	})
	r.metrics.clicks.Add(float64(len(r.events)) - bots)
	r.metrics.bots.Add(bots)
	r.metrics.droppedDetail.Add(guessed)
	r.metrics.droppedCounts.Add(dropped)
	if r.config.Sink != nil {
		r.config.Sink(r.events)
	}
}

// Close sends what is left, and saves what cannot be sent. No Record may be under way.
func (r *Recorder) Close() {
	close(r.stop)
	r.worker.Wait()
	r.lanes.close(lastSendTimeout)
}
