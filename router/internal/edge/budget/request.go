package budget

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// connectionBytes is what a request under way takes besides its own data: the server's buffers, and a goroutine.
	connectionBytes = 56 << 10

	// fieldBytes is what the server takes for each header, query parameter or form field besides its text.
	fieldBytes = 96

	// growWait is how long work that has begun waits for more memory.
	growWait = 2 * time.Second
)

type leaseKey struct{}

// Of returns a request's lease, and opens it if there is none. The server closes it when it is done with the request.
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

// With returns a context through which Grow finds the lease.
func With(ctx context.Context, lease *Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, lease)
}

// Grow charges a call with memory that it finds out about only as it works. It does nothing for work that is no call's.
func Grow(ctx context.Context, size int) error {
	lease := LeaseOf(ctx)
	if lease == nil || size <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, growWait)
	defer cancel()
	return lease.Take(ctx, Need{Bytes: size})
}

// IsSmall reports whether a request needs no lease until its caller is known. The bounds on connections cover such
// a one. So ordinary creates and passwords never compete for the anonymous pool, with each other or with a flood.
func IsSmall(header *fasthttp.RequestHeader) bool {
	declared := header.ContentLength()
	return declared >= 0 && declared <= smallBytes && Overhead(header) <= connectionBytes+smallBytes
}

// HoldVisit is for a visit whose body has arrived. It may now wait for long, as
// a password does, and cannot be cut off. So such visits share only half of the pool.
func HoldVisit(request *fasthttp.RequestCtx) error {
	lease := LeaseOf(request)
	if lease == nil {
		return nil
	}
	const bodyCopies = 2 // it is also parsed as a form
	size := Overhead(&request.Request.Header) - connectionBytes + bodyCopies*len(request.PostBody())
	if err := lease.Keep(0); err != nil || size <= 2*smallBytes {
		return err
	}
	return lease.Take(context.Background(), Need{Bytes: size, Lasting: true})
}

// Refused reports whether an error is one of the budget's refusals.
func Refused(err error) bool {
	return errors.Is(err, ErrBusy) || errors.Is(err, ErrTooLarge)
}

// Overhead returns what a request takes without its body and its reply. The server keeps the headers in several forms.
func Overhead(header *fasthttp.RequestHeader) int {
	fields := header.Len() + bytes.Count(header.RequestURI(), []byte("&"))
	return connectionBytes + 2*len(header.RawHeaders()) + 4*len(header.RequestURI()) + fieldBytes*fields
}
