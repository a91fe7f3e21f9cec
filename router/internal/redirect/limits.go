package redirect

import (
	"errors"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/limits"
	"shortring/router/internal/reply"
)

// errRefused ends a visit that has been answered with 429.
var errRefused = errors.New("refused by a rate limit")

func (h *Handler) who(ctx *fasthttp.RequestCtx) limits.Who {
	return limits.Who{Address: h.Locator.Address(ctx)}
}

// obey answers the visit if the verdict refuses it.
func (h *Handler) obey(ctx *fasthttp.RequestCtx, verdict limits.Verdict) error {
	if !verdict.Refused() {
		return nil
	}
	verdict.Announce(ctx)
	h.Pages.Send(ctx, reply.TooMany)
	return errRefused
}

// admit holds a visit to the rules on all redirects, of which there are none by default.
func (h *Handler) admit(ctx *fasthttp.RequestCtx) bool {
	if !h.Limiter.Covers(limits.Redirect) {
		return true
	}
	verdict := h.Limiter.Take(limits.Redirect, h.who(ctx), 1)
	verdict.Announce(ctx)
	return h.obey(ctx, verdict) == nil
}

// refuseGuesser comes before all but a public link from the cache, so that its answer tells a guesser nothing.
func (h *Handler) refuseGuesser(ctx *fasthttp.RequestCtx) error {
	return h.obey(ctx, h.Limiter.Check(limits.NotFound, h.who(ctx)))
}

// countGuess never refuses: the key has been looked up, and a 429 now would only be a 404 that cost nothing.
func (h *Handler) countGuess(ctx *fasthttp.RequestCtx) {
	h.Limiter.Owe(limits.NotFound, h.who(ctx))
}
