package shard

import (
	"sync"
	"time"
)

const (
	// gatherInterval is the least time between two batches while calls are being gathered. It is also the longest that
	// gathering delays a call.
	gatherInterval = 8 * time.Millisecond

	// A batch is large enough without a wait once it has this many calls, or this many bytes.
	enoughCalls = 16
	enoughBytes = 16 << 10

	// independentSpread is how far apart two calls of a batch must have come to count as independent. Callers that wait
	// for their answers come back together, since one batch has answered them all.
	independentSpread = gatherInterval / 4

	// maxGatherCredit is how many useless waits in a row end a long run of useful ones.
	maxGatherCredit = 8

	// gatherRest is how long no batch waits, after waiting has proved useless.
	gatherRest = 2 * time.Second
)

// gatherer decides whether a small batch of writes waits for more. Each batch costs a sync, so a steady stream of single
// writes takes less CPU if a few share one. But a wait would only slow callers that each wait for their last write. So
// the gatherer tries a wait, and goes on only while most waits collect calls that came independently.
type gatherer struct {
	// mu is held while a batch is gathered and taken. It guards the other fields.
	mu        sync.Mutex
	lastBatch time.Time
	// credit is the number of useful waits less the useless ones.
	credit    int
	restUntil time.Time
}

// next takes the next batch from a queue, after any wait for more calls.
func (g *gatherer) next(queue *putQueue) []*putCall {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls, bytes := queue.size()
	if calls == 0 {
		return nil
	}
	wait := g.waitFor(time.Now(), calls, bytes)
	time.Sleep(wait)
	batch := queue.take()
	g.noteBatch(time.Now(), batch, wait > 0)
	return batch
}

// waitFor returns how long the calls that are queued should wait for others.
func (g *gatherer) waitFor(now time.Time, calls, bytes int) time.Duration {
	if calls >= enoughCalls || bytes >= enoughBytes || now.Before(g.restUntil) {
		return 0
	}
	return max(0, g.lastBatch.Add(gatherInterval).Sub(now))
}

// noteBatch records that a batch was taken, and whether waiting for it was of use.
func (g *gatherer) noteBatch(now time.Time, batch []*putCall, waited bool) {
	g.lastBatch = now
	switch {
	case !waited || len(batch) == 0:
	case len(batch) < enoughCalls && batch[len(batch)-1].queued.Sub(batch[0].queued) >= independentSpread:
		g.credit = min(g.credit+1, maxGatherCredit)
	case g.credit > 0:
		g.credit--
	default:
		g.restUntil = now.Add(gatherRest)
	}
}
