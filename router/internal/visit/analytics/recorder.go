// Package analytics counts redirects without making them wait.
//
// A redirect appends a visit to a bounded buffer. One worker goroutine classifies the visits and aggregates them into
// tallies by link and hour. For each prefix, a prefixSender sends the tallies to the shard in numbered batches, and
// retries each batch until the shard answers. Batches that have to wait are saved in the spool, so a crash loses at
// most 5 s of clicks.
//
// Under overload the package first drops the detail of clicks, such as country and referrer, and then entire clicks.
// Metrics count both kinds of drop. A visitor's IP address is kept only in the buffer.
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
	"shortring/internal/pace"
	"shortring/router/internal/edge/visitor"
)

const (
	// collectInterval is how long a visit may sit in a chunk that is not full.
	collectInterval = 100 * time.Millisecond

	// The time between sends is sendIntervalPerTally for each waiting tally, but at least minSendInterval and at most
	// maxSendInterval. Many tallies are sent less often because each tally costs a shard the same work, however many
	// clicks it holds.
	minSendInterval      = 500 * time.Millisecond
	maxSendInterval      = 3 * time.Second
	sendIntervalPerTally = 250 * time.Microsecond

	// visitsPerYield is how many visits the worker classifies before it checks whether to let requests run. The number
	// is small because a visit with a new user agent takes as long as a thousand other visits.
	visitsPerYield = 8

	// lastSendTimeout is how long Close waits for the shards before it saves the unsent batches in the spool.
	lastSendTimeout = 3 * time.Second
)

// Shards receives the batches of tallies.
type Shards interface {
	// Tally durably adds a batch to the stored tallies. A batch that is sent again is not counted twice.
	Tally(ctx context.Context, batch clicks.Batch) error
}

// Config is what a recorder needs.
type Config struct {
	Shards  Shards
	Catalog *cluster.Copy
	Locator *visitor.Locator
	Agents  *visitor.Agents
	Level   link.Analytics
	// Spool plus the suffix ".d" is the path of the folder that keeps unsent batches through a crash or a stop. If
	// Spool is empty, those batches are lost at a crash or a stop. A file at the path Spool itself holds batches that
	// an earlier release saved.
	Spool string
	// AnnounceSpool, if set, is called whenever the spool's SpoolTrouble changes.
	AnnounceSpool func(SpoolTrouble)
	// Sink, if set, is called with every event. It must not block, and must not keep the slice.
	Sink func([]clicks.Event)
	// TimeOf returns the time of a visit, by Clock.
	TimeOf  func(*fasthttp.RequestCtx) time.Time
	Clock   link.Clock
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

// Recorder counts visits and sends the counts to the shards. It is safe for concurrent use.
type Recorder struct {
	config  Config
	buffer  *buffer
	metrics metrics

	// The following fields belong to the worker goroutine.
	classifier classifier
	senders    prefixSenders
	events     []clicks.Event

	stop   chan struct{}
	worker sync.WaitGroup
}

// Start returns a recorder that runs until Close.
func Start(config Config) *Recorder {
	r := &Recorder{config: config, buffer: newBuffer(), stop: make(chan struct{})}
	senderID := clicks.Sender(rand.Uint64())
	r.metrics = newMetrics(config.Metrics, &r.senders)
	r.classifier = classifier{config: config, source: senderID}
	r.senders.start(config, senderID, r.metrics)
	r.worker.Go(r.work)
	return r
}

// Record queues one redirect for counting. key is what clicks.Start.Key gives for the link, level is the link's
// analytics setting, and branch names the destination that was chosen. Record does not block or allocate. If the buffer
// is full, it drops the visit and counts the drop.
func (r *Recorder) Record(ctx *fasthttp.RequestCtx, key string, level link.Analytics, branch string) {
	if level == link.NoAnalytics || r.config.Level == link.NoAnalytics {
		return
	}
	var agent, referrer []byte
	header := &ctx.Request.Header
	v := visit{key: key, branch: branch, millis: r.config.TimeOf(ctx).UnixMilli(), unattended: visitor.IsAutomatic(header)}
	if !v.unattended {
		agent = visitor.AgentOf(header)
		v.detailed = level == link.FullAnalytics && r.config.Level == link.FullAnalytics
	}
	if v.detailed {
		v.address = r.config.Locator.Address(ctx)
		v.country = r.config.Locator.StatedCountry(ctx)
		referrer = header.Referer()
	}
	if !r.buffer.add(ctx.ConnID(), &v, agent, referrer[:min(len(referrer), maxReferrerBytes)]) {
		r.metrics.droppedCounts.Inc()
	}
}

// work is the worker goroutine. It counts chunks of visits as they arrive, and starts a send at intervals.
func (r *Recorder) work() {
	ticker := time.NewTicker(collectInterval)
	defer ticker.Stop()
	for sent := time.Now(); ; {
		select {
		case full := <-r.buffer.full:
			r.count(full)
		case now := <-ticker.C:
			r.buffer.collect()
			interval := sendIntervalPerTally * time.Duration(r.senders.pendingTallies())
			if now.Sub(sent) >= min(maxSendInterval, max(minSendInterval, interval)) {
				r.countWaiting()
				r.senders.send()
				sent = now
			}
		case <-r.stop:
			r.buffer.collect()
			r.countWaiting()
			return
		}
	}
}

// countWaiting counts the chunks that are queued at the time of the call.
func (r *Recorder) countWaiting() {
	for range len(r.buffer.full) {
		r.count(<-r.buffer.full)
	}
}

// count classifies the visits of a chunk, adds them to their prefixes' aggregators, and passes the events to the sink.
// It drops a visit's detail if the buffer or the prefix's sender is more than half full.
func (r *Recorder) count(c *chunk) {
	defer r.buffer.release(c)
	var bots, lostDetail, dropped float64
	bufferHalfFull := r.buffer.halfFull()
	r.events = r.events[:0]
	// The worker does not yield while many chunks are queued.
	behind := len(r.buffer.full) > maxChunks/8
	c.each(func(v *visit, agent, referrer []byte) {
		target := r.senders.forKey(v.key)
		dropDetail := v.detailed && (bufferHalfFull || r.senders.halfFull(target))
		v.detailed = v.detailed && !dropDetail
		event, certain := r.classifier.classify(v, agent, referrer)
		r.events = append(r.events, event)
		switch {
		case !r.senders.add(target, &r.events[len(r.events)-1]):
			dropped++
		case dropDetail && !event.Bot || !certain:
			lostDetail++
		}
		if event.Bot {
			bots++
		}
		if !behind && len(r.events)%visitsPerYield == 0 {
			pace.Yield()
		}
	})
	r.metrics.clicks.Add(float64(len(r.events)) - bots)
	r.metrics.bots.Add(bots)
	r.metrics.droppedDetail.Add(lostDetail)
	r.metrics.droppedCounts.Add(dropped)
	if r.config.Sink != nil {
		for i := range r.events {
			r.events[i].Key = clicks.WithoutStart(r.events[i].Key)
		}
		r.config.Sink(r.events)
	}
}

// Close sends the remaining clicks, and saves in the spool those that cannot be sent in time. No call of Record may be
// in progress.
func (r *Recorder) Close() {
	close(r.stop)
	r.worker.Wait()
	r.senders.close(lastSendTimeout)
}
