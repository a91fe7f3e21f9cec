package budget

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// connectionBytes estimates the memory of a request in progress apart from its own data: the server's buffers and a
	// goroutine.
	connectionBytes = 56 << 10

	// fieldBytes estimates the server's memory for each header, query parameter or form field, apart from its text.
	fieldBytes = 96

	// growWait is how long Grow waits for more memory for work that has already begun.
	growWait = 2 * time.Second
)

type leaseKey struct{}

// Of returns a request's lease, and opens one if the request has none. The server closes the lease when it has finished
// with the request.
func (b *Budget) Of(request *fasthttp.RequestCtx) *Lease {
	lease := LeaseOf(request)
	if lease == nil {
		lease = b.Open(request.Conn())
		request.SetUserValue(leaseKey{}, lease)
	}
	return lease
}

// LeaseOf returns the lease of a request, or of a context that came from With. It is nil if there is none.
func LeaseOf(ctx context.Context) *Lease {
	lease, _ := ctx.Value(leaseKey{}).(*Lease)
	return lease
}

// With returns a context that carries the lease, for Grow and LeaseOf to find.
func With(ctx context.Context, lease *Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, lease)
}

// Grow charges the context's lease with size more bytes, for memory that a call finds it needs only while it works.
// Grow does nothing if the context has no lease.
func Grow(ctx context.Context, size int) error {
	lease := LeaseOf(ctx)
	if lease == nil || size <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, growWait)
	defer cancel()
	return lease.Take(ctx, Need{Bytes: size})
}

// IsSmall reports whether a request is so small that it needs no lease until its caller is authenticated. The limits on
// connections already bound the memory of such requests. As a result, ordinary creates and password submissions never
// compete for the anonymous pool, either with each other or with a flood of requests.
func IsSmall(header *fasthttp.RequestHeader) bool {
	declared := header.ContentLength()
	return declared >= 0 && declared <= smallBytes && Overhead(header) <= connectionBytes+smallBytes
}

// ChargeVisit replaces the charge of a visit whose body has arrived. From now on the visit may wait a long time, as it
// does for a password check, and cannot be cut off. Such visits may therefore use only half of the anonymous pool. A
// small visit is charged nothing.
func ChargeVisit(request *fasthttp.RequestCtx) error {
	lease := LeaseOf(request)
	if lease == nil {
		return nil
	}
	const bodyCopies = 2 // The body is held both as it came and parsed as a form.
	size := Overhead(&request.Request.Header) - connectionBytes + bodyCopies*len(request.PostBody())
	err := lease.Keep(0)
	if err != nil || size <= 2*smallBytes {
		return err
	}
	return lease.Take(context.Background(), Need{Bytes: size, LongLived: true})
}

// Refused reports whether an error is one of the budget's refusals.
func Refused(err error) bool {
	return errors.Is(err, ErrBusy) || errors.Is(err, ErrTooLarge)
}

// Overhead estimates the memory of a request apart from its body and its reply. It counts the headers and the URI
// several times, because the server keeps them in several forms.
func Overhead(header *fasthttp.RequestHeader) int {
	fields := header.Len() + bytes.Count(header.RequestURI(), []byte("&"))
	return connectionBytes + 2*len(header.RawHeaders()) + 4*len(header.RequestURI()) + fieldBytes*fields
}
