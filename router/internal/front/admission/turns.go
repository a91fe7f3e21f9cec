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
	// parallelBulkCalls is how many bulk calls may run at a time.
	parallelBulkCalls = budget.BulkTurns
	// parallelWrites is how many other writes may run at a time. The same number may wait.
	parallelWrites = 1024
	// parallelBusyWrites and maxBusyWaiting are how many writes may run and wait while the router is busy with visits.
	parallelBusyWrites = 32
	maxBusyWaiting     = 256
	// fairWaiting is how many writes each user may have waiting even if other users have filled the queue.
	fairWaiting = 8
	// shedPause delays each refusal, so that a client which retries at once cannot occupy a core.
	shedPause = 100 * time.Millisecond
	// busyVisits is the number of visits a second from which the router counts as busy, and slows writes down.
	busyVisits = 1000
	// visitWindow is the shortest time over which the rate of visits is measured.
	visitWindow = 50 * time.Millisecond
)

// ErrShed refuses a write because too many are waiting. Nothing was stored, so the client may retry.
var ErrShed = api.Errorf(http.StatusServiceUnavailable, "too many writes are waiting; try again in a moment")

// turns limits the writes that run at a time, so that redirects keep their share of the cores. While the router is busy
// with visits, only a few single writes run at a time. Bulk calls then run one at a time, and each is followed by a
// pause as long as the call took, up to half a second.
type turns struct {
	bulk, single *semaphore.Weighted
	// visits returns the total number of visits that have been answered.
	visits func() float64

	mu sync.Mutex
	// counted is the value that visits returned at the time countedAt.
	counted   float64
	countedAt time.Time
	// busy is true if the rate of visits in the last window was at least busyVisits.
	busy bool
	// waiting counts all writes that wait, and waitingOf counts them by user id.
	waiting   int
	waitingOf map[string]int
}

func newTurns(visits func() float64) *turns {
	return &turns{
		bulk: semaphore.NewWeighted(parallelBulkCalls), single: semaphore.NewWeighted(parallelWrites),
		visits: visits, countedAt: time.Now(), waitingOf: map[string]int{},
	}
}

// busyWithVisits reports whether visits arrive at a rate of at least busyVisits. It measures the rate at most once in
// each visitWindow.
func (t *turns) busyWithVisits() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	since := time.Since(t.countedAt)
	if since >= visitWindow {
		count := t.visits()
		t.busy = (count-t.counted)/since.Seconds() >= busyVisits
		t.counted = count
		t.countedAt = time.Now()
	}
	return t.busy
}

// take waits until a write may run, and returns a function that ends the write's turn. It returns ErrShed if too many
// writes are waiting, or if the wait is too long.
func (t *turns) take(ctx context.Context, user string, bulk bool) (release func(), err error) {
	queue := t.single
	weight := int64(1)
	mayWait := parallelWrites
	busy := t.busyWithVisits()
	if busy {
		// Each write takes a larger part of the semaphore, so fewer writes run at a time.
		weight = parallelWrites / parallelBusyWrites
		mayWait = maxBusyWaiting
	}
	if bulk {
		queue = t.bulk
		weight = min(weight, parallelBulkCalls)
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

// await waits for the semaphore, and reports whether it was acquired. It gives up at once if more than mayWait writes
// are waiting and the user has more than fairWaiting of them.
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

// countWaiting adds change to the number of the user's waiting writes. It returns the new total for all users, and the
// new number for this user.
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
