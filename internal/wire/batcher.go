package wire

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"
)

// maxWaitingCalls bounds the callers that wait for one shard.
const maxWaitingCalls = 16_384

type batchLimits struct {
	// inFlight is how many batches may be under way at once.
	inFlight int
	// items is the number of items at which a batch takes no more calls.
	items   int
	timeout time.Duration
}

// batcher merges the calls that are waiting at the same time into one. It never waits for more calls to come, so a
// single call is not delayed. A call joins only a batch that has not been sent yet, so its answer is never older than
// the call.
type batcher[T any] struct {
	limits batchLimits
	send   func(context.Context, []T) ([]Result, error)

	mu       sync.Mutex
	waiting  []*batchedCall[T]
	inFlight int
}

type batchedCall[T any] struct {
	ctx     context.Context
	items   []T
	results []Result
	err     error
	done    chan struct{}
}

func (b *batcher[T]) do(ctx context.Context, items []T) ([]Result, error) {
	call := &batchedCall[T]{ctx: ctx, items: items, done: make(chan struct{})}
	b.mu.Lock()
	if len(b.waiting) >= maxWaitingCalls {
		b.mu.Unlock()
		return nil, ErrBusy
	}
	b.waiting = append(b.waiting, call)
	if b.inFlight < b.limits.inFlight {
		b.inFlight++
		go b.work()
	}
	b.mu.Unlock()

	select {
	case <-call.done:
		return call.results, call.err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: it did not answer in time", ErrUnavailable)
	}
}

// work sends batches until no call waits.
func (b *batcher[T]) work() {
	for {
		// Yielding lets the requests that are ready to run join this batch.
		runtime.Gosched()
		calls, items := b.take()
		if len(calls) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), b.limits.timeout)
		results, err := b.send(ctx, items)
		cancel()
		if err == nil && len(results) != len(items) {
			err = fmt.Errorf("%w: %w", ErrUnavailable, errCutShort)
		}
		for _, call := range calls {
			call.err = err
			if err == nil {
				call.results = results[:len(call.items):len(call.items)]
				results = results[len(call.items):]
			}
			close(call.done)
		}
	}
}

// take removes the calls of the next batch from the queue, and skips those whose callers have given up. If there are
// none, the worker must end, and no longer counts as in flight.
func (b *batcher[T]) take() (calls []*batchedCall[T], items []T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) > 0 && len(items) < b.limits.items {
		call := b.waiting[0]
		if call.ctx.Err() == nil {
			calls = append(calls, call)
			items = append(items, call.items...)
		}
		b.waiting[0] = nil
		b.waiting = b.waiting[1:]
	}
	if len(calls) == 0 {
		b.inFlight--
	}
	return calls, items
}
