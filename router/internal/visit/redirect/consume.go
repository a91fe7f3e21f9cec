package redirect

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// consumeTimeout bounds one round of reading a link and writing it back, with all its retries.
	consumeTimeout = 5 * time.Second
	// maxWaitingVisits bounds the visits that wait for a click of one link. Later ones are refused at once.
	maxWaitingVisits = 10_000
	// keptWriteIDs is how many ids of writes a record keeps. If the answer to a write is lost, its router finds its id
	// there. Once this many other writes have followed, the write can no longer be told from one that failed.
	keptWriteIDs = 16
	// retryPause is the wait before a write with an unknown outcome is sent again.
	retryPause = 20 * time.Millisecond
)

// errUsedUp means that a link has no clicks left, or has ended since the cache read it.
var errUsedUp = errors.New("the link has no clicks left")

// Store is where the clicks of a link with max_clicks are consumed. Its Put also invalidates the cache.
type Store interface {
	wire.Records
	// Invalidate makes the cache forget what it knew of a key before the key reached this revision.
	Invalidate(key string, revision uint64)
}

// clickQueues holds the visits that wait for a click, by the link's stored key. A key is in the map for as long as a
// goroutine is consuming clicks for it. The zero value is ready for use.
type clickQueues struct {
	mu      sync.Mutex
	waiting map[string][]chan<- error
}

// join adds a visit to a link's queue, and reports whether the caller must start the goroutine that serves the queue.
func (q *clickQueues) join(stored string, answer chan<- error) (first bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue, running := q.waiting[stored]
	if len(queue) >= maxWaitingVisits {
		return false, wire.ErrBusy
	}
	if q.waiting == nil {
		q.waiting = map[string][]chan<- error{}
	}
	q.waiting[stored] = append(queue, answer)
	return !running, nil
}

// take empties a link's queue and returns its visits. If there are none, the goroutine that serves the queue must end.
func (q *clickQueues) take(stored string) []chan<- error {
	q.mu.Lock()
	defer q.mu.Unlock()
	queue := q.waiting[stored]
	if len(queue) == 0 {
		delete(q.waiting, stored)
	} else {
		q.waiting[stored] = nil
	}
	return queue
}

// ConsumeClick durably takes one of a link's max_clicks. Visits that wait at the same time share one write.
// After any error but errUsedUp the click may be gone, but no click is ever given to two visits.
func (h *Handler) ConsumeClick(stored string) error {
	answer := make(chan error, 1)
	first, err := h.clickQueues.join(stored, answer)
	if err != nil {
		return err
	}
	if first {
		go h.serveQueue(stored)
	}
	return <-answer
}

// serveQueue answers the visits that wait for a link's clicks, in order, until none is left.
func (h *Handler) serveQueue(stored string) {
	for {
		queue := h.clickQueues.take(stored)
		if len(queue) == 0 {
			return
		}
		granted, err := h.consume(stored, int64(len(queue)))
		for i, answer := range queue {
			if err == nil && int64(i) == granted {
				err = errUsedUp
			}
			answer <- err
		}
	}
}

// consume takes up to the wanted number of a link's clicks in one write, and returns how many it got.
// If another writer was first, it starts again from that writer's record.
func (h *Handler) consume(stored string, wanted int64) (granted int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), consumeTimeout)
	defer cancel()
	record, err := wire.Get(ctx, h.Store, stored)
	for err == nil || errors.Is(err, wire.ErrConflict) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if !record.Live(h.Clock()) {
			h.Store.Invalidate(stored, record.Revision)
			return 0, nil
		}
		if record.Options.MaxClicks == 0 {
			return wanted, nil
		}
		granted = min(wanted, record.Options.MaxClicks-record.Spent)
		// A shard takes a record that equals the stored one for a retry. The id makes two routers' records differ.
		id := link.RequestID(rand.Uint64())
		record.Spenders = append(record.Spenders[max(0, len(record.Spenders)+1-keptWriteIDs):], id)
		record.Revision++
		record.Spends++
		record.Spent += granted
		record, err = h.putUntilKnown(ctx, record)
		if err == nil || errors.Is(err, wire.ErrConflict) && slices.Contains(record.Spenders, id) {
			return granted, nil
		}
	}
	return 0, err
}

// putUntilKnown stores a record, and repeats the write while its outcome is unknown. Otherwise a link's only click
// could be consumed and go to nobody. With wire.ErrConflict it returns the record that is stored.
func (h *Handler) putUntilKnown(ctx context.Context, record link.Record) (link.Record, error) {
	for retried := false; ; retried = true {
		stored, err := wire.PutOne(ctx, h.Store, wire.Write{Record: record, Bulk: true})
		// The refusal of a retry says nothing of the first try.
		if err == nil || errors.Is(err, wire.ErrConflict) || !retried && wire.Refused(err) {
			return stored, err
		}
		select {
		case <-ctx.Done():
			return link.Record{}, err
		case <-time.After(retryPause):
		}
	}
}
