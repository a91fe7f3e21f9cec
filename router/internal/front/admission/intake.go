package admission

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"
	"unsafe"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/connections"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/problems"
)

const (
	// UsualBodyBytes is above the limit of any route that takes no large body. A body up to here is
	// read before it is refused, since a client that is cut off while it writes may never see why.
	UsualBodyBytes = 128 << 10

	// largeReadTimeout lets the largest body come over a slow line.
	largeReadTimeout = 2 * time.Minute

	// maxFields bounds the parameters of a query or a form, each of which takes far more memory than its text.
	maxFields = 1000
)

// ErrBodyTooLarge refuses a body for its size.
var ErrBodyTooLarge = api.FieldErrorf(http.StatusRequestEntityTooLarge, "body",
	"is over the limit of %d KiB, or of %d MiB for a bulk call", api.MaxBodyBytes>>10, api.MaxBulkBytes>>20)

var errTooManyFields = api.Errorf(http.StatusBadRequest, "the query has more than %d parameters", maxFields)

// LargeBody is a kind of POST whose body may be over the usual limit.
type LargeBody struct {
	Matches func(*fasthttp.RequestHeader) bool
	// Identify returns what a Request has under that name. It sees only the request's header.
	Identify func(*fasthttp.RequestCtx) func(context.Context) (access.User, error)
	MaxBytes int
	TooLarge *api.Problem
	Refuse   func(*fasthttp.RequestCtx, *api.Problem)
}

var usualBody = LargeBody{MaxBytes: UsualBodyBytes, TooLarge: ErrBodyTooLarge, Refuse: reply.Problem}

// Intake reads the body of every request, before any route sees it, into memory that the budget has granted.
// Only a user who may write can send a large one. The server must stream bodies, and read no more than a byte ahead.
type Intake struct {
	gate  *Gate
	kinds []LargeBody
	// patience is how long a large body may pause.
	patience time.Duration
}

// NewIntake returns the intake of one server.
func (g *Gate) NewIntake(patience time.Duration, kinds ...LargeBody) *Intake {
	return &Intake{gate: g, kinds: kinds, patience: patience}
}

// arrival is what Begin has decided about a request, for Receive.
type arrival struct {
	kind    *LargeBody
	refusal error
}

type arrivalKey struct{}

// Begin is the server's HeaderReceived. It charges a request that has more than a small body, or decides to refuse it unread.
func (in *Intake) Begin(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	declared := header.ContentLength()
	if declared <= 0 && declared != chunked {
		return fasthttp.RequestConfig{}
	}
	request := requestOf(header)
	decided := &arrival{kind: in.kindOf(header)}
	request.SetUserValue(arrivalKey{}, decided)
	if budget.IsSmall(header) {
		return fasthttp.RequestConfig{}
	}
	decided.refusal = in.admit(request, decided.kind)
	if decided.refusal != nil {
		// The server now goes straight to the handler, and then hangs up on the body.
		header.SetContentLength(0)
		header.Del("Expect")
		header.SetConnectionClose()
	}
	return fasthttp.RequestConfig{}
}

// requestOf returns the request that a header is part of. The server hands HeaderReceived only the
// header, but the rate limits need the caller's address, and the budget needs the connection.
func requestOf(header *fasthttp.RequestHeader) *fasthttp.RequestCtx {
	var request *fasthttp.RequestCtx
	offset := unsafe.Offsetof(request.Request) + unsafe.Offsetof(request.Request.Header)
	return (*fasthttp.RequestCtx)(unsafe.Add(unsafe.Pointer(header), -int(offset))) //nolint:gosec // both are fields held by value
}

func (in *Intake) kindOf(header *fasthttp.RequestHeader) *LargeBody {
	declared := header.ContentLength()
	if !header.IsPost() || declared != chunked && declared <= api.MaxBodyBytes {
		return &usualBody
	}
	for i := range in.kinds {
		if in.kinds[i].Matches(header) {
			return &in.kinds[i]
		}
	}
	return &usualBody
}

func (in *Intake) admit(request *fasthttp.RequestCtx, kind *LargeBody) error {
	lease, overhead := in.gate.Budget.Of(request), budget.Overhead(&request.Request.Header)
	if err := lease.Keep(overhead); err != nil {
		return err
	}
	if kind != &usualBody {
		user, err := in.gate.identifyWriter(request, kind.Identify(request))
		if err != nil {
			return err
		}
		if err := lease.Assign(user, overhead); err != nil {
			return err
		}
	}
	if request.Request.Header.ContentLength() > kind.MaxBytes {
		return kind.TooLarge
	}
	lease.AwaitBody()
	return nil
}

// identifyWriter holds the token of a large body to the same limit on failed logins as any other.
func (g *Gate) identifyWriter(request *fasthttp.RequestCtx, identify func(context.Context) (access.User, error)) (access.User, error) {
	if identify == nil {
		return access.User{}, ErrNoToken
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	user, err := g.identify(ctx, Request{HTTP: request, Identify: identify}, g.Limiter.WhoSent(request))
	if err != nil {
		return user, err
	}
	return user, permit.Check(user, access.CreateLink, access.OwnedBy(user.ID))
}

// Receive reads the request's body, if it has one. It reports false if it has refused the request instead.
func (in *Intake) Receive(request *fasthttp.RequestCtx) bool {
	decided, _ := request.UserValue(arrivalKey{}).(*arrival)
	if decided == nil {
		request.Request.CloseBodyStream() //nolint:errcheck,gosec // it is empty, and the server's own
		return true
	}
	err := decided.refusal
	if err == nil {
		err = in.read(request, decided.kind)
	}
	if err == nil {
		return true
	}
	request.Request.ResetBody()
	request.SetConnectionClose()
	if decided.refusal != nil || errors.Is(err, budget.ErrBusy) || errors.Is(err, decided.kind.TooLarge) {
		connections.DrainBeforeClose(request.Conn())
	}
	decided.kind.Refuse(request, problems.Of(err))
	return false
}

func (in *Intake) read(request *fasthttp.RequestCtx, kind *LargeBody) error {
	from := upload{request: request, lease: budget.LeaseOf(request), kind: kind}
	if kind != &usualBody {
		from.deadline, from.pause = time.Now().Add(largeReadTimeout), in.patience
	}
	body, err := from.readAll()
	if err != nil {
		from.buffer.recycle()
		return err
	}
	request.Request.SetBodyRaw(body)
	request.Request.Header.SetContentLength(len(body))
	// No form of ours has so many fields, so this is not parsed as one. It is
	// not refused either, because "curl -d" calls JSON a form, whose URLs hold "&".
	if hasTooManyFields(body) && len(request.Request.Header.MultipartFormBoundary()) == 0 {
		request.Request.Header.SetContentType("application/octet-stream")
	}
	return nil
}

// CheckQuery refuses a query that must not be parsed.
func CheckQuery(request *fasthttp.RequestCtx) *api.Problem {
	if hasTooManyFields(request.URI().QueryString()) {
		return errTooManyFields
	}
	return nil
}

func hasTooManyFields(encoded []byte) bool {
	return bytes.Count(encoded, []byte("&")) >= maxFields
}
