package redirect

import (
	"errors"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/cache"
	"shortring/router/internal/limits"
	"shortring/router/internal/password"
	"shortring/router/internal/reply"
)

// unlock reports whether the visitor has sent the link's password, and otherwise answers them.
func (h *Handler) unlock(ctx *fasthttp.RequestCtx, entry *cache.Entry) bool {
	if !ctx.IsPost() {
		h.Pages.AskPassword(ctx)
		return false
	}
	// Counted before it is known to fail, or attempts that come together would all get past.
	who := limits.Who{Address: h.Locator.Address(ctx), Link: entry.Key()}
	if h.obey(ctx, h.Limiter.Take(limits.FailedPassword, who, 1)) != nil {
		return false
	}
	typed, right := string(ctx.PostArgs().Peek("password")), false
	if typed != "" && link.CheckPassword(typed) == nil {
		var err error
		if right, err = h.Passwords.Matches(typed, entry.Options.Password); errors.Is(err, password.ErrBusy) {
			h.Limiter.Refund(limits.FailedPassword, who)
			h.Pages.Send(ctx, reply.TooManyPasswords)
			return false
		} else if err != nil {
			h.Pages.Send(ctx, reply.Unavailable)
			return false
		}
	}
	if right {
		h.Limiter.Refund(limits.FailedPassword, who)
	} else {
		h.Pages.RefusePassword(ctx)
	}
	return right
}

// preview shows where a link leads, unless that is its secret. It is no click.
func (h *Handler) preview(ctx *fasthttp.RequestCtx, entry *cache.Entry) {
	if entry.Options.Password != "" {
		h.Pages.Preview(ctx, api.Preview{PasswordProtected: true})
		return
	}
	var shown api.Preview
	if plan := entry.Options; plan.MaxClicks == 0 { // or it could be had without spending a click
		shown = api.Preview{LongURL: entry.Location, Host: link.HostOf(entry.Location), OtherURLs: plan.Others[:len(plan.Rules)]}
	}
	h.Pages.Preview(ctx, shown)
}
