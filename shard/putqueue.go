package shard

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"shortring/internal/bell"
	"shortring/internal/wire"
)

const (
	// maxWaitingBytes bounds the records that wait to be decided. Further calls get wire.ErrBusy.
	maxWaitingBytes = 64 << 20

	// fullBatchBytes is the size at which a batch takes no more calls. It is that of about a thousand usual links.
	fullBatchBytes = 256 << 10
)

var errQueueFull = fmt.Errorf("%w to be decided", wire.ErrBusy)

// putCall is one call of Put, from when it has locked its keys until its outcome is known.
type putCall struct {
	writes []encodedWrite
	// bytes is the size of the writes' records.
	bytes int
	// queued is when the call was added to the queue.
	queued time.Time
	// unlock releases the call's keys. Whoever takes the call out of the queue must call it.
	unlock func()

	// results and err may be read once done is closed.
	results []wire.Result
	err     error
	done    chan struct{}
}

// putQueue holds the calls of Put that wait to be decided, in their order of arrival. Each has locked its keys, so no
// two of them write the same key.
type putQueue struct {
	// waiting is rung while there are calls.
	waiting bell.Bell

	mu    sync.Mutex
	calls []*putCall
	bytes int
}

// add queues a call, unless too much is waiting already.
func (q *putQueue) add(call *putCall) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes+call.bytes > maxWaitingBytes {
		return errQueueFull
	}
	call.queued = time.Now()
	q.calls = append(q.calls, call)
	q.bytes += call.bytes
	q.waiting.Ring()
	return nil
}

// size returns how many calls are waiting, and the size of their records.
func (q *putQueue) size() (calls, bytes int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.calls), q.bytes
}

// withdraw removes a call, and reports whether it was still waiting. If it was not, a batch has taken it.
func (q *putQueue) withdraw(call *putCall) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.calls, call)
	if i < 0 {
		return false
	}
	q.calls = slices.Delete(q.calls, i, i+1)
	q.bytes -= call.bytes
	return true
}

// take removes and returns the oldest calls, until they fill a batch. It never splits a call.
func (q *putQueue) take() (batch []*putCall) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count, bytes := 0, 0
	for count < len(q.calls) && bytes < fullBatchBytes {
		bytes += q.calls[count].bytes
		count++
	}
	batch = slices.Clone(q.calls[:count])
	q.calls = slices.Delete(q.calls, 0, count)
	q.bytes -= bytes
	if len(q.calls) > 0 {
		q.waiting.Ring()
	}
	return batch
}
