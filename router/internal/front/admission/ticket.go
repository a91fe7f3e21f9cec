package admission

import (
	"context"
	"net"

	"shortring/internal/access"

	"github.com/valyala/fasthttp"
)

// Ticket lets the steps of a long request in one by one, each as a call of its own: so limits, turns and a
// revoked token hold all through it. Unlike a RequestCtx, it is safe for concurrent use and outlives its handler.
type Ticket struct {
	gate     *Gate
	identify func(context.Context) (access.User, error)
	head     fasthttp.Request
	remote   net.Addr
}

// Ticket returns one for a request.
func (g *Gate) Ticket(ctx *fasthttp.RequestCtx, identify func(context.Context) (access.User, error)) *Ticket {
	t := &Ticket{gate: g, identify: identify, remote: ctx.RemoteAddr()}
	ctx.Request.Header.CopyTo(&t.head.Header)
	t.head.Header.SetContentLength(0)
	return t
}

// Step runs one step, if the gate lets it in. The step ends early if ctx does.
// The ticket fills in the request's HTTP and Identify.
func Step[T any](ctx context.Context, t *Ticket, request Request, run func(Call) (T, error)) (result T, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	var own fasthttp.RequestCtx
	own.Init(&t.head, t.remote, nil)
	defer own.ResetUserValues() // closes the step's lease, as the server does for a request
	request.HTTP, request.Identify = &own, t.identify
	err = t.gate.Serve(request, func(call Call) (err error) {
		var cancel context.CancelFunc
		call.Ctx, cancel = context.WithCancel(call.Ctx)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		result, err = run(call)
		return err
	})
	return result, err
}
