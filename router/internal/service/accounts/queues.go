package accounts

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"shortring/internal/access"
	"shortring/internal/wire"
)

// callerQueues lets each token, session or sign-in have one change at a time on its way from this router to the root.
// The root makes changes in the order in which they come, so a caller who sends a thousand at once would otherwise put
// all of them ahead of an admin's. The zero value is ready for use.
type callerQueues struct {
	mu     sync.Mutex
	queues map[callerKey]*callerQueue
}

type callerKey struct {
	user, token, session string
	login                access.Login
}

type callerQueue struct {
	turn *semaphore.Weighted
	// length counts the change that has the turn, and those that wait. Each is a request that the router has admitted.
	length int
}

// enter waits until the caller's earlier changes have ended. The caller must call leave when its own has.
func (q *callerQueues) enter(ctx context.Context, caller access.User) (leave func(), err error) {
	key := callerKey{user: caller.ID, token: caller.Via, session: caller.Session, login: caller.Login}
	turn := q.resize(key, 1)
	if err := turn.Acquire(ctx, 1); err != nil {
		q.resize(key, -1)
		return nil, fmt.Errorf("%w: %w", wire.ErrBusy, err)
	}
	return func() {
		turn.Release(1)
		q.resize(key, -1)
	}, nil
}

// resize changes the length of a caller's queue, and returns the queue's semaphore. It forgets a queue that is empty.
func (q *callerQueues) resize(key callerKey, by int) *semaphore.Weighted {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queues == nil {
		q.queues = map[callerKey]*callerQueue{}
	}
	queue := q.queues[key]
	if queue == nil {
		queue = &callerQueue{turn: semaphore.NewWeighted(1)}
		q.queues[key] = queue
	}
	queue.length += by
	if queue.length == 0 {
		delete(q.queues, key)
	}
	return queue.turn
}
