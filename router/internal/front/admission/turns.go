package admission

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
)

const (
	parallelBulkCalls = budget.BulkTurns
	// Other writes run so many at a time, and as many again may wait; or fewer, while redirects are many.
	parallelWrites     = 1024
	parallelBusyWrites = 32
	maxBusyWaiting     = 256
	// A user who has fewer than fairWaiting writes waiting may add one, however many the others have.
	fairWaiting = 8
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
	// visits counts all that have been answered.
	visits func() float64

	mu        sync.Mutex
	counted   float64
	countedAt time.Time
	busy      bool
	// waiting counts the writes that wait, and waitingOf those of each user.
	waiting   int
	waitingOf map[string]int
}

func newTurns(visits func() float64) *turns {
	return &turns{
		bulk: semaphore.NewWeighted(parallelBulkCalls), single: semaphore.NewWeighted(parallelWrites),
		visits: visits, countedAt: time.Now(), waitingOf: map[string]int{},
	}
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
func (t *turns) take(ctx context.Context, user string, bulk bool) (release func(), err error) {
	queue, weight, mayWait, busy := t.single, int64(1), parallelWrites, t.visitsAreMany()
	if busy {
		weight, mayWait = parallelWrites/parallelBusyWrites, maxBusyWaiting
	}
	if bulk {
		queue, weight = t.bulk, min(weight, parallelBulkCalls)
	}
	if !queue.TryAcquire(weight) && !t.await(ctx, user, queue, weight, mayWait) {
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

func (t *turns) await(ctx context.Context, user string, queue *semaphore.Weighted, weight int64, mayWait int) bool {
	all, own := t.countWaiting(user, 1)
	defer t.countWaiting(user, -1)
	if all > mayWait && own > fairWaiting {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	return queue.Acquire(ctx, weight) == nil
}

// countWaiting adds to the writes that wait, and returns how many there are in all and of that user.
func (t *turns) countWaiting(user string, change int) (all, own int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting += change
	own = t.waitingOf[user] + change
	if own == 0 {
		delete(t.waitingOf, user)
	} else {
		t.waitingOf[user] = own
	}
	return t.waiting, own
}
