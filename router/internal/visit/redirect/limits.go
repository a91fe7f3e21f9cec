package redirect

import (
	"errors"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/limits"
)

// errRefused ends a visit that has been answered with 429.
var errRefused = errors.New("refused by a rate limit")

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
	verdict := h.Limiter.Take(limits.Redirect, h.Limiter.WhoSent(ctx), 1)
	verdict.Announce(ctx)
	return h.obey(ctx, verdict) == nil
}

// refuseGuesser comes before all but a public link from the cache, so that its answer tells a guesser nothing.
// A visit is judged once, however many keys its path may mean.
func (h *Handler) refuseGuesser(v *visit) error {
	if v.admitted {
		return nil
	}
	v.admitted = true
	return h.obey(v.ctx, h.Limiter.AdmitLookUp(v.ctx, h.Limiter.WhoSent(v.ctx)))
}

// countGuess counts a visit to a key that does not exist.
//
// It refuses only a shared address, which refuseGuesser has let pass. For any
// other, a 429 after the key has been looked up would be a 404 that cost nothing.
func (h *Handler) countGuess(ctx *fasthttp.RequestCtx) error {
	who := h.Limiter.WhoSent(ctx)
	if who.Shared {
		return h.obey(ctx, h.Limiter.Take(limits.NotFound, who, 1))
	}
	h.Limiter.Owe(limits.NotFound, who)
	return nil
}
