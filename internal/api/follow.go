package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Watching returns a client that calls watch about once a second during a long report or search, with the share of the
// work that is done.
func (c *Client) Watching(watch func(progress float64)) *Client {
	watched := *c
	watched.watch = watch
	return &watched
}

// waitSeconds returns how long the client lets a call work before the router answers with its progress.
func (c *Client) waitSeconds() int {
	if c.watch != nil {
		return 1
	}
	return MaxWaitSeconds
}

func (c *Client) report(progress float64) {
	if c.watch != nil {
		c.watch(progress)
	}
}

// follow gets a reply that may take long. If the caller has set no Wait, it resumes the work until that is done. It
// still sends a wait of its own, so that no single call runs into the timeout of the client or of a proxy.
func follow[Reply any](ctx context.Context, c *Client, path string, values url.Values, patience Patience) (Reply, error) {
	goesOn := patience.Wait == 0
	if goesOn {
		patience.Wait = c.waitSeconds()
	}
	for begun := false; ; begun = true {
		values.Set("resume", patience.Resume)
		reply, err := outlastLimit(ctx, begun, func() (Reply, error) { return getWithin[Reply](ctx, c, path, values, patience.Wait) })
		unfinished, isUnfinished := errors.AsType[*Unfinished](err)
		if !isUnfinished || !goesOn {
			return reply, err
		}
		c.report(unfinished.Progress)
		patience.Resume = unfinished.Resume
	}
}

// SearchLinks is Links, but goes on with an unfinished search until it has a page.
func (c *Client) SearchLinks(ctx context.Context, query LinkQuery) (LinkPage, error) {
	query.Wait = c.waitSeconds()
	for begun := false; ; begun = true {
		page, err := outlastLimit(ctx, begun, func() (LinkPage, error) { return c.Links(ctx, query) })
		if err != nil || page.Progress == nil || page.NextCursor == nil {
			return page, err
		}
		c.report(*page.Progress)
		query.Cursor = *page.NextCursor
	}
}

// outlastLimit makes a call. If the call goes on with work that has begun, it is repeated each second while a rate limit
// refuses it, for up to MaxResumePause.
func outlastLimit[Reply any](ctx context.Context, begun bool, get func() (Reply, error)) (Reply, error) {
	giveUp := time.Now().Add(MaxResumePause)
	for {
		reply, err := get()
		problem, refused := errors.AsType[*Problem](err)
		if !begun || !refused || problem.Status != http.StatusTooManyRequests || time.Now().After(giveUp) {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return reply, ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// getWithin makes one call with the parameter wait. A router of the first release does not know that parameter, and is
// asked again without it.
func getWithin[Reply any](ctx context.Context, c *Client, path string, values url.Values, seconds int) (Reply, error) {
	values.Set("wait", positive(seconds))
	reply, err := call[Reply](ctx, c, request{method: http.MethodGet, path: withQuery(path, values)})
	problem, refused := errors.AsType[*Problem](err)
	if refused && problem.Field == "wait" && strings.Contains(problem.Detail, "is not a parameter") {
		values.Del("wait")
		return call[Reply](ctx, c, request{method: http.MethodGet, path: withQuery(path, values)})
	}
	return reply, err
}

// readUnfinished returns the *Unfinished that the body of a 202 holds.
func (c *Client) readUnfinished(body io.Reader) error {
	var unfinished Unfinished
	if json.NewDecoder(io.LimitReader(body, maxReplyBytes)).Decode(&unfinished) != nil || unfinished.Resume == "" {
		return fmt.Errorf("%s answered 202 Accepted, and not as shortring does", c.server)
	}
	return &unfinished
}
