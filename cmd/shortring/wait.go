package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
)

// pollInterval is the pause between two requests of a command that waits for the cluster.
const pollInterval = 200 * time.Millisecond

type waitFlag struct {
	Wait timeout `default:"5m" help:"How long to wait for a node to appear. The work itself is waited for however long it takes."`
}

// waiter polls the cluster for a command, and prints what the command is waiting for whenever that changes.
type waiter struct {
	out        *output
	lastReason string
}

// pause prints the reason for waiting if it is new, and sleeps for pollInterval. It returns an error if ctx is
// cancelled.
func (w *waiter) pause(ctx context.Context, reason string) error {
	if reason != w.lastReason && !w.out.json {
		w.out.note("%s", reason)
	}
	w.lastReason = reason
	select {
	case <-ctx.Done():
		return errors.New("interrupted")
	case <-time.After(pollInterval):
		return nil
	}
}

// retryRequest calls request, which asks for a change to a prefix. It repeats the call for up to limit, while a node
// that the request names has not appeared yet, or while the answer is 503 because the root is unavailable.
func (w *waiter) retryRequest(
	ctx context.Context, limit timeout, request func() (api.Prefix, error),
) (api.Prefix, error) {
	deadline := time.Now().Add(time.Duration(limit))
	for {
		prefix, err := request()
		problem, refused := errors.AsType[*api.Problem](err)
		if !refused || time.Now().After(deadline) {
			return prefix, err
		}
		nodeMissing := strings.HasPrefix(problem.Field, "node") && problem.Status == http.StatusNotFound
		if !nodeMissing && problem.Status != http.StatusServiceUnavailable {
			return prefix, err
		}
		if err := w.pause(ctx, "Waiting: "+problem.Detail); err != nil {
			return prefix, err
		}
	}
}

// pollPrefix fetches a prefix repeatedly, and returns it once the work on it is done. pending returns the reason to go
// on waiting, or "" when the work is done, or an error to give up. If the prefix no longer exists, pending gets the
// zero value.
func (w *waiter) pollPrefix(
	ctx context.Context, client *api.Client, prefix api.Prefix, pending func(api.Prefix) (string, error),
) (api.Prefix, error) {
	name := prefix.Prefix
	reason, err := pending(prefix)
	for reason != "" && err == nil {
		if err := w.pause(ctx, reason); err != nil {
			return prefix, fmt.Errorf("the work goes on; follow it with: shortring prefix list (%w)", err)
		}
		var all api.List[api.Prefix]
		all, err = client.Prefixes(ctx)
		if _, unreachable := errors.AsType[*url.Error](err); unreachable {
			reason = "Waiting: the router does not answer."
			err = nil
		} else if err == nil {
			prefix = api.Prefix{}
			i := slices.IndexFunc(all.Items, func(other api.Prefix) bool { return other.Prefix == name })
			if i >= 0 {
				prefix = all.Items[i]
			}
			reason, err = pending(prefix)
		}
	}
	return prefix, err
}
