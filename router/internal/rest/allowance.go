package rest

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/wire"
	"shortring/router/internal/gate"
)

const (
	// largeBodies bounds the memory of bulk calls that are being read, or wait their turn.
	largeBodies = 8

	maxLargeBodyBytes = api.MaxBulkBytes + maxBodyBytes

	// bulkReadTimeout lets the largest body come over a slow line.
	bulkReadTimeout = 2 * time.Minute
)

// allowances are the requests that may hold a large body. A request is known by
// its header, which is all that there is of it before its body is read.
type allowances struct {
	slots chan struct{}
	mu    sync.Mutex
	held  map[*fasthttp.RequestHeader]*time.Timer
}

func newAllowances() *allowances {
	return &allowances{slots: make(chan struct{}, largeBodies), held: map[*fasthttp.RequestHeader]*time.Timer{}}
}

func (a *allowances) take(ctx context.Context, header *fasthttp.RequestHeader) bool {
	a.release(header) // fasthttp reuses headers, and an earlier request may have ended unseen
	select {
	case a.slots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held[header] = time.AfterFunc(bulkReadTimeout+gate.CallTimeout, func() { a.release(header) })
	return true
}

func (a *allowances) release(header *fasthttp.RequestHeader) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if timer, held := a.held[header]; held {
		timer.Stop()
		delete(a.held, header)
		<-a.slots
	}
}

func mayBeLarge(header *fasthttp.RequestHeader) bool {
	return header.IsPost() && bytes.HasPrefix(header.RequestURI(), []byte(basePath+bulkPath)) &&
		(header.ContentLength() < 0 || header.ContentLength() > maxBodyBytes)
}

// Allowance lets a bulk call send a large body, but only with a good token and
// only a few at a time: the body is in memory before any handler sees it.
func (a *API) Allowance(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	if !mayBeLarge(header) {
		return fasthttp.RequestConfig{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), gate.CallTimeout/2)
	defer cancel()
	if a.authenticate(ctx, header) != nil || !a.allowances.take(ctx, header) {
		return fasthttp.RequestConfig{}
	}
	return fasthttp.RequestConfig{MaxRequestBodySize: maxLargeBodyBytes, ReadTimeout: bulkReadTimeout}
}

func (a *API) authenticate(ctx context.Context, header *fasthttp.RequestHeader) error {
	identify := a.identify(header)
	if identify == nil {
		return gate.ErrNoToken
	}
	_, err := identify(ctx)
	return err
}

// Abandon ends the allowance of a request that will reach no handler.
func (a *API) Abandon(header *fasthttp.RequestHeader) {
	a.allowances.release(header)
}

// TooLarge says why a body was not read, which may be why it had no allowance.
func (a *API) TooLarge(header *fasthttp.RequestHeader) *api.Problem {
	if !mayBeLarge(header) {
		return bodyTooLarge
	}
	ctx, cancel := context.WithTimeout(context.Background(), gate.CallTimeout)
	defer cancel()
	switch err := a.authenticate(ctx, header); {
	case err != nil:
		return gate.ProblemOf(err)
	case header.ContentLength() > 0 && header.ContentLength() <= maxLargeBodyBytes:
		return gate.ProblemOf(wire.ErrBusy)
	}
	return bodyTooLarge
}
