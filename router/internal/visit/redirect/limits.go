package redirect

import (
	"errors"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/reply"
	"shortring/router/internal/policy/limits"
)

// errRefused ends a visit that has been answered with 429.
var errRefused = errors.New("refused by a rate limit")

// enforce answers the visit with 429, and returns errRefused, if a rate limit has refused it.
func (h *Handler) enforce(ctx *fasthttp.RequestCtx, verdict limits.Verdict) error {
	if !verdict.Refused() {
		return nil
	}
	verdict.Announce(ctx)
	h.Pages.Send(ctx, reply.TooMany)
	return errRefused
}

// admit applies the rate limits on all redirects, of which there are none by default. It reports whether the visit may
// go on, and otherwise answers it.
func (h *Handler) admit(ctx *fasthttp.RequestCtx) bool {
	if !h.Limiter.Covers(limits.Redirect) {
		return true
	}
	verdict := h.Limiter.Take(limits.Redirect, h.Limiter.WhoSent(ctx), 1)
	verdict.Announce(ctx)
	return h.enforce(ctx, verdict) == nil
}

// refuseGuesser applies the limit on visits to unknown keys. It runs before every lookup except that of a cached public
// link, so that its answer tells a guesser nothing about the key. A visit is checked once, however many keys its path
// may mean.
func (h *Handler) refuseGuesser(v *visit) error {
	if v.admitted {
		return nil
	}
	v.admitted = true
	return h.enforce(v.ctx, h.Limiter.AdmitLookUp(v.ctx, h.Limiter.WhoSent(v.ctx)))
}

// countGuess counts a visit to a key that does not exist.
//
// It refuses only an address that many visitors share, which refuseGuesser lets pass. For any other address, a 429
// after the lookup would tell the guesser as much as a 404, and would cost them nothing.
func (h *Handler) countGuess(ctx *fasthttp.RequestCtx) error {
	who := h.Limiter.WhoSent(ctx)
	if who.Shared {
		return h.enforce(ctx, h.Limiter.Take(limits.NotFound, who, 1))
	}
	h.Limiter.Charge(limits.NotFound, who)
	return nil
}
