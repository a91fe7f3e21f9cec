package gate

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"shortring/internal/api"
)

const (
	// parallelBulkCalls bounds their memory.
	parallelBulkCalls = 2
	// Other writes run so many at a time, and as many again may wait; or fewer, while redirects are many.
	parallelWrites     = 1024
	parallelBusyWrites = 32
	maxBusyWaiting     = 256
	// shedPause keeps a client that tries again at once from taking a core with its refusals.
	shedPause = 100 * time.Millisecond
	// busyVisits a second are enough for writes to make way.
	busyVisits = 1000
	// visitWindow is the least time over which that rate is taken.
	visitWindow = 50 * time.Millisecond
)

// ErrShed refuses a write that has stored nothing, and may be sent again.
var ErrShed = api.Errorf(http.StatusServiceUnavailable, "too many writes are waiting; try again in a moment")

// turns leaves redirects their share of the cores. While there are many, few writes run at
// a time, and bulk calls only one, each followed by a rest as long as itself.
type turns struct {
	bulk, single *semaphore.Weighted
	waiting      atomic.Int32
	// visits counts all that have been answered.
	visits func() float64

	mu        sync.Mutex
	counted   float64
	countedAt time.Time
	busy      bool
}

func newTurns(visits func() float64) *turns {
	return &turns{bulk: semaphore.NewWeighted(parallelBulkCalls), single: semaphore.NewWeighted(parallelWrites), visits: visits, countedAt: time.Now()}
}

func (t *turns) visitsAreMany() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if since := time.Since(t.countedAt); since >= visitWindow {
		count := t.visits()
		t.busy, t.counted, t.countedAt = (count-t.counted)/since.Seconds() >= busyVisits, count, time.Now()
	}
	return t.busy
}

// take waits for a turn, which release ends.
func (t *turns) take(ctx context.Context, bulk bool) (release func(), err error) {
	queue, weight, mayWait, busy := t.single, int64(1), int32(parallelWrites), t.visitsAreMany()
	if busy {
		weight, mayWait = parallelWrites/parallelBusyWrites, maxBusyWaiting
	}
	if bulk {
		queue, weight = t.bulk, min(weight, parallelBulkCalls)
	}
	if !queue.TryAcquire(weight) && !t.await(ctx, queue, weight, mayWait) {
		time.Sleep(shedPause)
		return nil, ErrShed
	}
	began := time.Now()
	return func() {
		if busy && bulk {
			time.AfterFunc(min(time.Since(began), CallTimeout/20), func() { queue.Release(weight) })
		} else {
			queue.Release(weight)
		}
	}, nil
}

func (t *turns) await(ctx context.Context, queue *semaphore.Weighted, weight int64, mayWait int32) bool {
	defer t.waiting.Add(-1)
	if t.waiting.Add(1) > mayWait {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, CallTimeout/2) // the rest is for the work
	defer cancel()
	return queue.Acquire(ctx, weight) == nil
}
