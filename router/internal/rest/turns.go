package rest

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shortring/internal/wire"
)

const (
	// parallelBulkCalls bounds their memory.
	parallelBulkCalls = 2

	// busyVisits a second are enough for bulk calls to make way.
	busyVisits = 1000

	// visitWindow is the least time over which that rate is taken.
	visitWindow = 50 * time.Millisecond
)

// bulkTurns leaves redirects their share of the cores. While there are many, bulk
// calls run one at a time, and each is followed by a rest as long as itself.
type bulkTurns struct {
	turns *semaphore.Weighted
	// visits counts all that have been answered.
	visits func() float64

	mu        sync.Mutex
	counted   float64
	countedAt time.Time
	busy      bool
}

func newBulkTurns(visits func() float64) *bulkTurns {
	return &bulkTurns{turns: semaphore.NewWeighted(parallelBulkCalls), visits: visits, countedAt: time.Now()}
}

func (b *bulkTurns) visitsAreMany() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if since := time.Since(b.countedAt); since >= visitWindow {
		count := b.visits()
		b.busy, b.counted, b.countedAt = (count-b.counted)/since.Seconds() >= busyVisits, count, time.Now()
	}
	return b.busy
}

// take waits for a turn, which release ends.
func (b *bulkTurns) take(ctx context.Context) (release func(), err error) {
	weight, busy := int64(1), b.visitsAreMany()
	if busy {
		weight = parallelBulkCalls
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout/2) // the rest is for the work
	defer cancel()
	if b.turns.Acquire(ctx, weight) != nil {
		return nil, wire.ErrBusy
	}
	began := time.Now()
	return func() {
		if busy {
			time.AfterFunc(min(time.Since(began), callTimeout/20), func() { b.turns.Release(weight) })
		} else {
			b.turns.Release(weight)
		}
	}, nil
}

// inTurn has a bulk call wait until few others are running.
func (a *API) inTurn(serve func(call) error) func(call) error {
	return func(c call) error {
		release, err := a.bulkTurns.take(c.ctx)
		if err != nil {
			return err
		}
		defer release()
		return serve(c)
	}
}
