package shard

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"shortring/internal/wire"
)

const (
	// turnLasts limits how long one writer may hold the turn to change the catalog, and so how long a writer that dies
	// holds up the rest. It is far longer than a change takes.
	turnLasts = 2 * time.Second

	// maxWaitingForTurn limits how many writers may wait to change the catalog. More changes than that could not be
	// made before their callers gave up.
	maxWaitingForTurn = 1000
)

// catalogQueue lets the writers of the catalog take turns, one at a time. It implements wire.CatalogTurns, and lives in
// the memory of the root's leader.
type catalogQueue struct {
	mayAnswer func() error
	// turn is held by the writer whose turn it is. The semaphore serves those who wait in order.
	turn    *semaphore.Weighted
	waiting atomic.Int64
	// current is the id of the turn in progress, or 0 between turns.
	current atomic.Uint64
}

// TakeCatalogTurn implements wire.Shard.
func (q *catalogQueue) TakeCatalogTurn(ctx context.Context) (wire.Turn, error) {
	if err := q.mayAnswer(); err != nil {
		return 0, err
	}
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > maxWaitingForTurn {
		return 0, fmt.Errorf("%w to change the catalog", wire.ErrBusy)
	}
	if err := q.turn.Acquire(ctx, 1); err != nil {
		return 0, fmt.Errorf("%w to change the catalog: %w", wire.ErrBusy, err)
	}
	turn := wire.Turn(rand.Uint64() | 1)
	q.current.Store(uint64(turn))
	time.AfterFunc(turnLasts, func() { q.end(turn) })
	return turn, nil
}

// EndCatalogTurn implements wire.Shard.
func (q *catalogQueue) EndCatalogTurn(_ context.Context, turn wire.Turn) error {
	q.end(turn)
	return nil
}

// end ends a turn, so that the next writer can begin. It does nothing if the turn has ended already.
func (q *catalogQueue) end(turn wire.Turn) {
	if turn != 0 && q.current.CompareAndSwap(uint64(turn), 0) {
		q.turn.Release(1)
	}
}
