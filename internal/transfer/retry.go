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
	// maxWaiting outlasts a failover, a restart and a rate limit's minute.
	maxWaiting = 2 * time.Minute
)

// patience is how long a call has been put off.
type patience struct {
	waited time.Duration
}

// after pauses if a call may be tried again, and otherwise returns why not.
func (p *patience) after(ctx context.Context, cause error) error {
	switch {
	case !passing(cause):
		return cause
	case p.waited >= maxWaiting:
		return fmt.Errorf("gave up after %v: %w", maxWaiting, cause)
	}
	pause := min(firstPause+p.waited, longestPause)
	p.waited += pause
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func retry[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for wait := (patience{}); ; {
		result, err := call()
		if err == nil {
			return result, nil
		}
		if err := wait.after(ctx, err); err != nil {
			return result, err
		}
	}
}

// passing reports whether a failure may go away by itself.
func passing(err error) bool {
	_, unreachable := errors.AsType[net.Error](err)
	status := statusOf(err)
	return unreachable || errors.Is(err, io.ErrUnexpectedEOF) || status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

func statusOf(err error) int {
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return problem.Status
	}
	return 0
}
