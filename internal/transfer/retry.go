package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"shortring/internal/api"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
	// maxWaiting limits the total pause between the tries of one call. It is longer than a failover, a restart, or the
	// minute of a rate limit.
	maxWaiting = 2 * time.Minute
)

// backoff tracks how long the retries of one call have paused so far.
type backoff struct {
	waited time.Duration
}

// pauseAfter waits and returns nil if a call that failed with cause should be retried. Otherwise it returns the error
// to give up with. Each pause is about twice the last, up to longestPause.
func (b *backoff) pauseAfter(ctx context.Context, cause error) error {
	switch {
	case !retryable(cause):
		return cause
	case b.waited >= maxWaiting:
		return fmt.Errorf("gave up after %v: %w", maxWaiting, cause)
	}
	pause := min(firstPause+b.waited, longestPause)
	b.waited += pause
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retry repeats a call until it succeeds, fails with an error that is not retryable, or has paused for maxWaiting.
func retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var wait backoff
	for {
		result, err := call()
		if err == nil {
			return result, nil
		}
		if err := wait.pauseAfter(ctx, err); err != nil {
			return result, err
		}
	}
}

// retryable reports whether an error may go away by itself, so that the call is worth repeating.
func retryable(err error) bool {
	_, unreachable := errors.AsType[net.Error](err)
	status := statusOf(err)
	return unreachable || errors.Is(err, io.ErrUnexpectedEOF) ||
		status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

func statusOf(err error) int {
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return problem.Status
	}
	return 0
}
