package gate

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const (
	// largeBodies bounds the memory of those that are being read, or wait their turn.
	largeBodies = 8

	// largeReadTimeout lets the largest body come over a slow line.
	largeReadTimeout = 2 * time.Minute
)

// ErrViewer refuses a viewer before any operation would.
var ErrViewer = api.Errorf(http.StatusForbidden, "a viewer may read links, but not make or change them")

// LargeBody is a kind of POST whose body may be over the usual limit.
type LargeBody struct {
	Matches func(*fasthttp.RequestHeader) bool
	// Identify returns what a Request has under that name.
	Identify func(*fasthttp.RequestHeader) func(context.Context) (cluster.User, error)
	MaxBytes int
	TooLarge *api.Problem
	Refuse   func(*fasthttp.RequestCtx, *api.Problem)
}

// Allowances let a request send a large body, but only a writer's and only a few at a time: the body is in
// memory before any handler sees it. A request is known by its header, which is all that there is of it till then.
type Allowances struct {
	kinds []LargeBody
	slots chan struct{}
	mu    sync.Mutex
	held  map[*fasthttp.RequestHeader]*time.Timer
}

// NewAllowances returns those of one server.
func NewAllowances(kinds ...LargeBody) *Allowances {
	return &Allowances{kinds: kinds, slots: make(chan struct{}, largeBodies), held: map[*fasthttp.RequestHeader]*time.Timer{}}
}

// kindOf is nil for a request that needs no allowance, or can have none.
func (a *Allowances) kindOf(header *fasthttp.RequestHeader) *LargeBody {
	if !header.IsPost() || header.ContentLength() >= 0 && header.ContentLength() <= api.MaxBodyBytes {
		return nil
	}
	if i := slices.IndexFunc(a.kinds, func(kind LargeBody) bool { return kind.Matches(header) }); i >= 0 {
		return &a.kinds[i]
	}
	return nil
}

// Grant is the server's HeaderReceived. What it grants lasts until Release.
func (a *Allowances) Grant(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	kind := a.kindOf(header)
	if kind == nil {
		return fasthttp.RequestConfig{}
	}
	ctx, cancel := context.WithTimeout(context.Background(), CallTimeout/2)
	defer cancel()
	if kind.admit(ctx, header) != nil || !a.take(ctx, header) {
		return fasthttp.RequestConfig{}
	}
	return fasthttp.RequestConfig{MaxRequestBodySize: kind.MaxBytes, ReadTimeout: largeReadTimeout}
}

func (kind *LargeBody) admit(ctx context.Context, header *fasthttp.RequestHeader) error {
	identify := kind.Identify(header)
	if identify == nil {
		return ErrNoToken
	}
	user, err := identify(ctx)
	if err == nil && user.Role == cluster.Viewer {
		return ErrViewer
	}
	return err
}

func (a *Allowances) take(ctx context.Context, header *fasthttp.RequestHeader) bool {
	a.Release(header) // fasthttp reuses headers, and an earlier request may have ended unseen
	select {
	case a.slots <- struct{}{}:
	case <-ctx.Done():
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.held[header] = time.AfterFunc(largeReadTimeout+CallTimeout, func() { a.Release(header) })
	return true
}

// Release ends a request's allowance, if it has one.
func (a *Allowances) Release(header *fasthttp.RequestHeader) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if timer, held := a.held[header]; held {
		timer.Stop()
		delete(a.held, header)
		<-a.slots
	}
}

// Refuse says why a body was not read, which may be why it had no allowance. It reports false for a request of no such kind.
func (a *Allowances) Refuse(request *fasthttp.RequestCtx) bool {
	header := &request.Request.Header
	kind := a.kindOf(header)
	if kind == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), CallTimeout)
	defer cancel()
	switch err := kind.admit(ctx, header); {
	case err != nil:
		kind.Refuse(request, ProblemOf(err))
	case header.ContentLength() > 0 && header.ContentLength() <= kind.MaxBytes:
		kind.Refuse(request, ProblemOf(wire.ErrBusy))
	default:
		kind.Refuse(request, kind.TooLarge)
	}
	return true
}
