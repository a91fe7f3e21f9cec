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
	"shortring/router/internal/edge/basepath"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/connections"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/problems"
)

const (
	// UsualBodyBytes is the most that is read of a body, unless its route accepts a LargeBody. It is above the limit of
	// all those routes, so that a body which is slightly too large is read before it is refused. A client that is
	// disconnected while it is still writing may never see the reason.
	UsualBodyBytes = 128 << 10

	// largeReadTimeout limits the time to receive a large body. It is enough for the largest on a slow connection.
	largeReadTimeout = 2 * time.Minute

	// maxFields limits the parameters of a query or a form, because each parsed parameter takes far more memory than
	// its text.
	maxFields = 1000
)

// ErrBodyTooLarge refuses a request whose body is too large.
var ErrBodyTooLarge = api.FieldErrorf(http.StatusRequestEntityTooLarge, "body",
	"is over the limit of %d KiB, or of %d MiB for a bulk call", api.MaxBodyBytes>>10, api.MaxBulkBytes>>20)

var errTooManyFields = api.Errorf(http.StatusBadRequest, "the query has more than %d parameters", maxFields)

// LargeBody describes a kind of POST request whose body may be over the usual limit.
type LargeBody struct {
	// Matches reports whether a request is of this kind. The path has no base path and no query. The declared length
	// is negative for a chunked body.
	Matches func(path string, declaredBytes int) bool
	// Identify returns the function that authenticates the caller, as in Request.Identify. It is called before the body
	// is read, so it can use only the request's header.
	Identify func(*fasthttp.RequestCtx) func(context.Context) (access.User, error)
	// MaxBytes limits the body, and TooLarge is the refusal of a larger one.
	MaxBytes int
	TooLarge *api.Problem
	// Refuse sends a refusal in the form that the route's clients expect.
	Refuse func(*fasthttp.RequestCtx, *api.Problem)
}

var usualBody = LargeBody{MaxBytes: UsualBodyBytes, TooLarge: ErrBodyTooLarge, Refuse: reply.Problem}

// Intake reads the body of every request, before any route sees it, into memory that the budget has granted. Only a
// user who may write can send a large body. The server must be set to stream bodies, and to read no more than one byte
// of a body ahead.
type Intake struct {
	gate  *Gate
	kinds []LargeBody
	// idleTimeout is the longest that a client may pause while it sends a large body.
	idleTimeout time.Duration
}

// NewIntake returns an Intake for one server, which accepts the given kinds of large body.
func (g *Gate) NewIntake(idleTimeout time.Duration, kinds ...LargeBody) *Intake {
	return &Intake{gate: g, kinds: kinds, idleTimeout: idleTimeout}
}

// headerDecision holds what Begin decided from a request's header, for Receive to act on.
type headerDecision struct {
	kind    *LargeBody
	refusal error
}

type headerDecisionKey struct{}

// Begin is the server's HeaderReceived hook. If the request has more than a small body, Begin either charges it to the
// budget, or decides to refuse it without reading the body.
func (in *Intake) Begin(header *fasthttp.RequestHeader) fasthttp.RequestConfig {
	declared := header.ContentLength()
	if declared <= 0 && declared != chunked {
		return fasthttp.RequestConfig{}
	}
	request := requestOf(header)
	decided := &headerDecision{kind: in.kindOf(header)}
	request.SetUserValue(headerDecisionKey{}, decided)
	if budget.IsSmall(header) {
		return fasthttp.RequestConfig{}
	}
	decided.refusal = in.admit(request, decided.kind)
	if decided.refusal != nil {
		// These changes make the server call the handler at once, and then close the connection with the body unread.
		header.SetContentLength(0)
		header.Del("Expect")
		header.SetConnectionClose()
	}
	return fasthttp.RequestConfig{}
}

// requestOf returns the request that contains a header. The server passes only the header to HeaderReceived, but the
// rate limits need the caller's address, and the budget needs the connection.
func requestOf(header *fasthttp.RequestHeader) *fasthttp.RequestCtx {
	var request *fasthttp.RequestCtx
	offset := unsafe.Offsetof(request.Request) + unsafe.Offsetof(request.Request.Header)
	//nolint:gosec // RequestCtx holds Request by value, and Request holds Header by value.
	return (*fasthttp.RequestCtx)(unsafe.Add(unsafe.Pointer(header), -int(offset)))
}

// kindOf returns the kind of large body that a request matches, or &usualBody if it matches none or is not large.
func (in *Intake) kindOf(header *fasthttp.RequestHeader) *LargeBody {
	declared := header.ContentLength()
	if !header.IsPost() || declared != chunked && declared <= api.MaxBodyBytes {
		return &usualBody
	}
	path, _, _ := bytes.Cut(header.RequestURI(), []byte("?"))
	stripped, _ := basepath.Cut(path, in.gate.Site.BasePath())
	// The path is also tried as it was sent, because the base path may be one of the router's own, such as /api.
	for _, tried := range []string{string(stripped), string(path)} {
		for i := range in.kinds {
			if in.kinds[i].Matches(tried, declared) {
				return &in.kinds[i]
			}
		}
	}
	return &usualBody
}

// admit decides whether a request's body may be read. It charges the request's overhead to the budget, authenticates
// the sender of a large body, and checks the declared length.
func (in *Intake) admit(request *fasthttp.RequestCtx, kind *LargeBody) error {
	lease := in.gate.Budget.Of(request)
	overhead := budget.Overhead(&request.Request.Header)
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

// identifyWriter authenticates the sender of a large body, and checks that the user may create links. The rate limit on
// failed logins applies as it does to any other call.
func (g *Gate) identifyWriter(
	request *fasthttp.RequestCtx, identify func(context.Context) (access.User, error),
) (access.User, error) {
	if identify == nil {
		return access.User{}, ErrNoToken
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxWait)
	defer cancel()
	user, err := g.identify(ctx, Request{HTTP: request, Identify: identify}, g.Limiter.WhoSent(request))
	if err != nil {
		return user, err
	}
	return user, permit.CheckAny(user, access.CreateLink)
}

// Receive reads the request's body, if it has one, and returns true. It returns false if it has sent a refusal instead.
func (in *Intake) Receive(request *fasthttp.RequestCtx) bool {
	decided, _ := request.UserValue(headerDecisionKey{}).(*headerDecision)
	if decided == nil {
		request.Request.CloseBodyStream() //nolint:errcheck,gosec // The stream is empty, and belongs to the server.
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
	basepath.Set(request, in.gate.Site.BasePath())
	decided.kind.Refuse(request, problems.Of(err))
	return false
}

func (in *Intake) read(request *fasthttp.RequestCtx, kind *LargeBody) error {
	from := upload{request: request, lease: budget.LeaseOf(request), kind: kind}
	if kind != &usualBody {
		from.deadline = time.Now().Add(largeReadTimeout)
		from.idleTimeout = in.idleTimeout
	}
	body, err := from.readAll()
	if err != nil {
		from.buffer.recycle()
		return err
	}
	request.Request.SetBodyRaw(body)
	request.Request.Header.SetContentLength(len(body))
	// None of our forms has this many fields, so the content type is changed to keep the body from being parsed as a
	// form. The body is not refused, because "curl -d" labels JSON as a form, and the URLs in JSON can hold many "&".
	if hasTooManyFields(body) && len(request.Request.Header.MultipartFormBoundary()) == 0 {
		request.Request.Header.SetContentType("application/octet-stream")
	}
	return nil
}

// CheckQuery refuses a query that has too many parameters to be parsed safely.
func CheckQuery(request *fasthttp.RequestCtx) *api.Problem {
	if hasTooManyFields(request.URI().QueryString()) {
		return errTooManyFields
	}
	return nil
}

func hasTooManyFields(encoded []byte) bool {
	return bytes.Count(encoded, []byte("&")) >= maxFields
}
