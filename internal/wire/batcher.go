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
	inFlight int
	// items is the count past which a batch takes no more calls.
	items   int
	timeout time.Duration
}

// batcher merges the calls that wait at one time into one. It never waits for
// more to come, so a lone call loses no time. A call joins only a batch that has
// not been sent, so its answer is never older than the call.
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
		runtime.Gosched() // requests that are ready to run get to join this batch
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
			if call.err = err; err == nil {
				call.results, results = results[:len(call.items):len(call.items)], results[len(call.items):]
			}
			close(call.done)
		}
	}
}

// take removes the next batch. If there is none, the worker's slot is freed.
func (b *batcher[T]) take() (calls []*batchedCall[T], items []T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.waiting) > 0 && len(items) < b.limits.items {
		if call := b.waiting[0]; call.ctx.Err() == nil {
			calls, items = append(calls, call), append(items, call.items...)
		}
		b.waiting[0], b.waiting = nil, b.waiting[1:]
	}
	if len(calls) == 0 {
		b.inFlight--
	}
	return calls, items
}
