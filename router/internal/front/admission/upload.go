package admission

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/connections"
	"shortring/router/internal/service/problems"
)

// chunked is what fasthttp reports as the content length of a chunked body, whose length is not declared.
const chunked = -1

var (
	errBodyLate    = api.FieldErrorf(http.StatusRequestTimeout, "body", "did not arrive in time")
	errBodyBroken  = api.FieldErrorf(http.StatusBadRequest, "body", "ends too early, or is not valid HTTP")
	errBodyStalled = api.FieldErrorf(http.StatusServiceUnavailable, "body",
		"came too slowly while this router was short of memory; send it again")
)

// upload holds the state of one request body while it is being read.
type upload struct {
	request *fasthttp.RequestCtx
	// lease is nil for a small request.
	lease *budget.Lease
	kind  *LargeBody
	// deadline limits the time for the entire body, and idleTimeout limits each pause in it. They are set only for a
	// large body. Any other body must arrive within the server's read timeout.
	deadline    time.Time
	idleTimeout time.Duration
	// buffer is what the body is being read into.
	buffer buffer
}

// readAll reads and returns the body. Any error is an *api.Problem.
func (u *upload) readAll() ([]byte, error) {
	if u.lease == nil {
		return u.readSmall()
	}
	if !u.lease.Moved(0) {
		return nil, errBodyStalled
	}
	declared := u.request.Request.Header.ContentLength()
	full := declared
	if declared == chunked {
		full = u.kind.MaxBytes + 1 // If the extra byte arrives, the body is too large.
	}
	var body []byte
	for len(body) < full {
		var err error
		if len(body) == cap(body) {
			body, err = u.grow(body, full)
		}
		if err == nil {
			body, err = u.readMore(body)
		}
		if errors.Is(err, io.EOF) && declared != chunked && len(body) < declared {
			return nil, errBodyBroken
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	if len(body) > u.kind.MaxBytes {
		return nil, u.kind.TooLarge
	}
	return slices.Clip(body), nil // The rest of the buffer may hold another request's bytes.
}

func (u *upload) readSmall() ([]byte, error) {
	body := make([]byte, u.request.Request.Header.ContentLength())
	if _, err := io.ReadFull(u.request.RequestBodyStream(), body); err != nil {
		return nil, explainRead(err)
	}
	return body, nil
}

// grow charges the budget for the next size of buffer, and moves the body into a buffer of that size.
func (u *upload) grow(body []byte, full int) ([]byte, error) {
	size := nextBufferSize(cap(body), full)
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	need := budget.Need{Bytes: size - cap(u.buffer.bytes), LongLived: u.kind != &usualBody}
	if err := u.lease.Take(ctx, need); err != nil {
		return nil, err
	}
	larger := newBuffer(size)
	body = append(larger.bytes[:0:min(size, full)], body...)
	u.buffer.recycle()
	u.buffer = larger
	return body, nil
}

// readMore appends the next bytes that the client sends to body. It returns io.EOF at the end of the body.
func (u *upload) readMore(body []byte) ([]byte, error) {
	// The deadline must be set before AwaitBody. From then on the budget may cut the request off, and setting a
	// deadline afterwards could undo that.
	if u.idleTimeout > 0 {
		deadline := time.Now().Add(min(u.idleTimeout, time.Until(u.deadline)))
		if err := u.request.SetReadDeadline(deadline); err != nil {
			return nil, errBodyBroken
		}
	}
	if !u.lease.AwaitBody() {
		return nil, errBodyStalled
	}
	n, err := u.request.RequestBodyStream().Read(body[len(body):cap(body)])
	switch {
	case !u.lease.Moved(n):
		return nil, errBodyStalled
	case err == nil, errors.Is(err, io.EOF):
		return body[:len(body)+n], err
	}
	return nil, explainRead(err)
}

// explainRead turns an error from reading the connection into the problem that the client is sent.
func explainRead(err error) error {
	switch {
	case errors.Is(err, connections.ErrCrowdedOut):
		return problems.Of(connections.ErrCrowdedOut)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errBodyLate
	}
	return errBodyBroken
}
