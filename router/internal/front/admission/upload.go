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

// chunked is the declared length of a body that has none.
const chunked = -1

var (
	errBodyLate    = api.FieldErrorf(http.StatusRequestTimeout, "body", "did not arrive in time")
	errBodyBroken  = api.FieldErrorf(http.StatusBadRequest, "body", "ends too early, or is not valid HTTP")
	errBodyStalled = api.FieldErrorf(http.StatusServiceUnavailable, "body", "came too slowly while this router was short of memory; send it again")
)

// upload is one body on its way in.
type upload struct {
	request *fasthttp.RequestCtx
	// lease is nil for a small request.
	lease *budget.Lease
	kind  *LargeBody
	// deadline and pause are set only for a large body. Any other must come within the server's own timeout.
	deadline time.Time
	pause    time.Duration
	// buffer is what the body is being read into.
	buffer buffer
}

// readAll returns the body, or else an *api.Problem.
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
		full = u.kind.MaxBytes + 1 // the last byte shows that the body is too large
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
	return slices.Clip(body), nil // the rest of the buffer is not this request's
}

func (u *upload) readSmall() ([]byte, error) {
	body := make([]byte, u.request.Request.Header.ContentLength())
	if _, err := io.ReadFull(u.request.RequestBodyStream(), body); err != nil {
		return nil, explainRead(err)
	}
	return body, nil
}

func (u *upload) grow(body []byte, full int) ([]byte, error) {
	size := nextBufferSize(cap(body), full)
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	if err := u.lease.Take(ctx, budget.Need{Bytes: size - cap(u.buffer.bytes), Lasting: u.kind != &usualBody}); err != nil {
		return nil, err
	}
	larger := newBuffer(size)
	body = append(larger.bytes[:0:min(size, full)], body...)
	u.buffer.recycle()
	u.buffer = larger
	return body, nil
}

// readMore adds what the client sends next. It passes io.EOF on.
func (u *upload) readMore(body []byte) ([]byte, error) {
	// The deadline is set before the wait begins, or it could undo a cut-off.
	if u.pause > 0 && u.request.SetReadDeadline(time.Now().Add(min(u.pause, time.Until(u.deadline)))) != nil {
		return nil, errBodyBroken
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

func explainRead(err error) error {
	switch {
	case errors.Is(err, connections.ErrCrowdedOut):
		return problems.Of(connections.ErrCrowdedOut)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errBodyLate
	}
	return errBodyBroken
}
