// Package redirect answers visits to short links.
//
// A visit whose keys are cached does no I/O and allocates nothing. It gets 404
// only if every key that it could mean is known never to have existed.
package redirect

import (
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/analytics"
	"shortring/router/internal/cache"
	"shortring/router/internal/reply"
)

var (
	notFound    = reply.NewNotice(api.Errorf(http.StatusNotFound, "There is no such link. Check it for typing mistakes."))
	expired     = reply.NewNotice(api.Errorf(http.StatusGone, "This link has expired."))
	disabled    = reply.NewNotice(api.Errorf(http.StatusGone, "This link has been disabled."))
	deleted     = reply.NewNotice(api.Errorf(http.StatusGone, "This link has been deleted."))
	unavailable = reply.NewNotice(api.Errorf(http.StatusServiceUnavailable, "This link cannot be looked up just now. Try again in a moment."))
	wrongMethod = reply.NewNotice(api.Errorf(http.StatusMethodNotAllowed, "A short link takes GET and HEAD. The API is under /api/v1/."))
)

// Handler serves visits.
type Handler struct {
	Cache    *cache.Cache
	Recorder *analytics.Recorder
	Clock    link.Clock
}

// Serve answers a visit to a path, which is as the client sent it, less the first slash.
func (h *Handler) Serve(ctx *fasthttp.RequestCtx, path []byte) {
	if !ctx.IsGet() && !ctx.IsHead() {
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		wrongMethod.Send(ctx)
		return
	}
	entry, err := h.resolve(path)
	switch {
	case err != nil:
		unavailable.Send(ctx)
	case entry == nil:
		notFound.Send(ctx)
	case entry.State == link.Disabled:
		disabled.Send(ctx)
	case entry.State != link.Active:
		deleted.Send(ctx)
	case !entry.Expires.IsZero() && !h.Clock().Before(entry.Expires):
		expired.Send(ctx)
	default:
		// Not ctx.Redirect, which would rewrite the URL. The conversions copy nothing,
		// since SetCanonical neither keeps nor changes its arguments.
		ctx.SetStatusCode(http.StatusFound)
		ctx.Response.Header.SetCanonical([]byte("Location"), []byte(entry.Location))
		ctx.Response.Header.SetCanonical([]byte("Cache-Control"), []byte("no-store"))
		h.Recorder.Record(ctx, entry.Key(), entry.Options.Analytics)
	}
}

// resolve returns the entry of the first key that the path can mean and that
// exists, or nil. A key that cannot be looked up ends the search, since a later
// one might lead somewhere else.
func (h *Handler) resolve(path []byte) (*cache.Entry, error) {
	// Only valid keys are cached, so a path that is one needs no reading.
	if entry := h.Cache.Hot(path); entry != nil {
		return entry, nil
	}
	typed := newTypedKey(path)
	defer typed.release()
	for key := range typed.readings {
		entry := h.Cache.Peek(key)
		if entry == nil {
			if link.CheckKey(string(key)) != nil {
				continue
			}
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
