package admission

import (
	"context"
	"net"

	"shortring/internal/access"

	"github.com/valyala/fasthttp"
)

// Ticket admits each step of a long request as a separate call, so that rate limits, turns and the revocation of a
// token apply throughout the request. Unlike a RequestCtx, a Ticket is safe for concurrent use, and stays valid after
// the handler has returned.
type Ticket struct {
	gate     *Gate
	identify func(context.Context) (access.User, error)
	head     fasthttp.Request
	remote   net.Addr
}

// Ticket returns a Ticket with a copy of the request's header and remote address.
func (g *Gate) Ticket(ctx *fasthttp.RequestCtx, identify func(context.Context) (access.User, error)) *Ticket {
	t := &Ticket{gate: g, identify: identify, remote: ctx.RemoteAddr()}
	ctx.Request.Header.CopyTo(&t.head.Header)
	t.head.Header.SetContentLength(0)
	return t
}

// Step runs one step of a long request, if the gate admits it. The step is cancelled if ctx is. Step sets the fields
// HTTP and Identify of the request from the ticket.
func Step[T any](ctx context.Context, t *Ticket, request Request, run func(Call) (T, error)) (result T, err error) {
	if err := ctx.Err(); err != nil {
		return result, err
	}
	var own fasthttp.RequestCtx
	own.Init(&t.head, t.remote, nil)
	defer own.ResetUserValues() // This closes the step's lease, as the server does at the end of a request.
	request.HTTP = &own
	request.Identify = t.identify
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
