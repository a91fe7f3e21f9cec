// Package redirect answers visits to short links.
//
// A visit whose keys are cached does no I/O and allocates nothing. It gets 404
// only if every key that it could mean is known never to have existed.
package redirect

import (
	"errors"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/analytics"
	"shortring/router/internal/blocks"
	"shortring/router/internal/cache"
	"shortring/router/internal/limits"
	"shortring/router/internal/password"
	"shortring/router/internal/reply"
	"shortring/router/internal/visitor"
)

var (
	notFound    = reply.NewNotice(api.Errorf(http.StatusNotFound, "There is no such link. Check it for typing mistakes."))
	expired     = reply.NewNotice(api.Errorf(http.StatusGone, "This link has expired."))
	disabled    = reply.NewNotice(api.Errorf(http.StatusGone, "This link has been disabled."))
	deleted     = reply.NewNotice(api.Errorf(http.StatusGone, "This link has been deleted."))
	blocked     = reply.NewNotice(api.Errorf(http.StatusGone, "This link leads to a site that is blocked here, and may be harmful.")).Titled("Warning: link blocked")
	unavailable = reply.NewNotice(api.Errorf(http.StatusServiceUnavailable, "This link cannot be looked up just now. Try again in a moment."))
	wrongMethod = reply.NewNotice(api.Errorf(http.StatusMethodNotAllowed, "A short link takes GET and HEAD. The API is under /api/v1/."))
)

// Handler serves visits.
type Handler struct {
	Cache     *cache.Cache
	Screen    *blocks.Screen
	Passwords *password.Hasher
	Recorder  *analytics.Recorder
	Limiter   *limits.Limiter
	Locator   *visitor.Locator
	Clock     link.Clock
}

// Serve answers a visit to a path, which is as the client sent it, less the first slash.
func (h *Handler) Serve(ctx *fasthttp.RequestCtx, path []byte) {
	reading := ctx.IsGet() || ctx.IsHead()
	if !reading && !ctx.IsPost() {
		refuseMethod(ctx)
		return
	}
	if !h.admit(ctx) {
		return
	}
	entry, previewed, err := h.resolve(ctx, path)
	switch {
	case errors.Is(err, errRefused):
	case err != nil:
		unavailable.Send(ctx)
	case !reading && (entry == nil || previewed || entry.State == link.Active && entry.Options.Password == ""):
		refuseMethod(ctx)
	case entry == nil:
		notFound.Send(ctx)
	case entry.State == link.Disabled:
		disabled.Send(ctx)
	case entry.State != link.Active:
		deleted.Send(ctx)
	case !entry.Expires.IsZero() && !h.Clock().Before(entry.Expires):
		expired.Send(ctx)
	case h.Screen.Blocked(entry.Location, &entry.Verdict):
		blocked.Send(ctx)
	case previewed:
		preview(ctx, entry)
	case entry.Options.Password == "":
		h.send(ctx, http.StatusFound, entry)
	case h.unlock(ctx, entry):
		h.send(ctx, http.StatusSeeOther, entry) // so that the password is not posted on
	}
}

func refuseMethod(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set("Allow", "GET, HEAD")
	wrongMethod.Send(ctx)
}

func (h *Handler) send(ctx *fasthttp.RequestCtx, status int, entry *cache.Entry) {
	// Not ctx.Redirect, which would rewrite the URL. The conversions copy nothing,
	// since SetCanonical neither keeps nor changes its arguments.
	ctx.SetStatusCode(status)
	ctx.Response.Header.SetCanonical([]byte("Location"), []byte(entry.Location))
	ctx.Response.Header.SetCanonical([]byte("Cache-Control"), []byte("no-store"))
	h.Recorder.Record(ctx, entry.Key(), entry.Options.Analytics)
}

// resolve returns the entry that a path means, or nil, and whether the path asks for its preview.
func (h *Handler) resolve(ctx *fasthttp.RequestCtx, path []byte) (entry *cache.Entry, previewed bool, err error) {
	// Only valid keys are cached, so a path that is one needs no reading.
	if entry := h.Cache.Hot(path); entry != nil && !entry.Options.Private() {
		return entry, false, nil
	}
	typed := newTypedKey(path)
	defer typed.release()
	if entry, err = h.find(ctx, typed); entry == nil && err == nil && typed.cutPreviewMark() {
		entry, err = h.find(ctx, typed)
		previewed = true
	}
	if entry == nil && err == nil && typed.mayBeKey { // a browser's wish for a favicon is no guess
		h.countGuess(ctx)
	}
	return entry, previewed, err
}

// find returns the entry of the first reading that exists, or nil. A key that cannot
// be looked up ends the search, since a later one might lead somewhere else.
func (h *Handler) find(ctx *fasthttp.RequestCtx, typed *typedKey) (*cache.Entry, error) {
	for key := range typed.readings {
		entry := h.Cache.Peek(key)
		if entry == nil && link.CheckKey(string(key)) != nil {
			continue
		}
		if typed.mayBeKey = true; entry == nil || entry.Absent() || entry.Options.Private() {
			if err := h.refuseGuesser(ctx); err != nil {
				return nil, err
			}
		}
		if entry == nil {
			var err error
			if entry, err = h.Cache.Fetch(string(key)); err != nil {
				return nil, err
			}
		}
		if !entry.Absent() {
			return entry, nil
		}
	}
	return nil, nil
}
