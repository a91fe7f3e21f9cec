// Package redirect answers visits to short links.
//
// A visit to a cached link that has no options does no I/O and allocates nothing. A visit gets 404 only if every key
// that its path could mean is known never to have existed.
package redirect

import (
	"errors"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/link"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/edge/visitor"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/visit/analytics"
	"shortring/router/internal/visit/cache"
)

// Handler serves visits.
type Handler struct {
	Budget    *budget.Budget
	Cache     *cache.Cache
	Screen    *blocks.Screen
	Passwords *password.Hasher
	Recorder  *analytics.Recorder
	Limiter   *limits.Limiter
	Locator   *visitor.Locator
	Agents    *visitor.Agents
	Pages     *reply.Pages
	Store     Store
	Clock     link.Clock

	passwordLines password.Lines
	clickQueues   clickQueues
}

// visit is one request, and what its path turns out to mean.
type visit struct {
	ctx    *fasthttp.RequestCtx
	domain *hosts.Domain
	// entry is nil if there is no such link.
	entry *cache.Entry
	// peeked is the key that resolve has already looked for in the cache. Until resolve ends, entry is what it found.
	peeked []byte
	// rest is the part of the path after the key, for a link that forwards paths or has template.
	rest      []byte
	previewed bool
	// admitted says that the limit on unknown keys has let the visit pass.
	admitted bool
}

// Offer may answer a visit to a key that has never existed, in place of the usual answer. It reports whether it did.
type Offer func(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) bool

// Serve answers a visit. The path is as the client sent it, without the first slash.
func (h *Handler) Serve(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte, offer Offer) {
	if !h.admit(ctx) {
		return
	}
	if domain.Removed {
		h.Pages.Send(ctx, reply.Retired)
		return
	}
	v := visit{ctx: ctx, domain: domain}
	err := h.resolve(&v, path)
	switch {
	case errors.Is(err, errRefused):
	case err != nil:
		h.Pages.Send(ctx, reply.Unavailable)
	case !ctx.IsGet() && !ctx.IsHead() && !v.allowsMethod():
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		h.Pages.Send(ctx, reply.WrongMethod)
	case v.entry == nil:
		if v.previewed || !offer(ctx, domain, path) {
			h.answer(&v, &domain.NotFound, reply.NotFound)
		}
	default:
		h.Limiter.WatchVisit(ctx)
		h.serveLink(&v)
	}
}

// allowsMethod reports whether the link accepts the request's method, which is not GET or HEAD.
func (v *visit) allowsMethod() bool {
	if v.entry == nil || v.previewed {
		return false
	}
	plan := v.entry.Options
	return plan.KeepsMethod() || v.ctx.IsPost() && (v.entry.State != link.Active || plan.Password != "" || plan.HasButton())
}

// serveLink answers a visit to a key that exists, according to the link's state.
func (h *Handler) serveLink(v *visit) {
	entry := v.entry
	plan := entry.Options
	switch {
	case entry.State == link.Disabled:
		h.Pages.Send(v.ctx, reply.Disabled)
	case entry.State != link.Active:
		h.Pages.Send(v.ctx, reply.Deleted)
	case h.Screen.Blocked(entry.Location, &entry.Verdict, plan.Others...):
		h.Pages.Send(v.ctx, reply.Blocked)
	case plan.UsedUp || !entry.Expires.IsZero() && !h.Clock().Before(entry.Expires):
		h.serveExpired(v)
	case !plan.Starts.IsZero() && h.Clock().Before(plan.Starts):
		h.Pages.Send(v.ctx, reply.Early)
	case v.previewed:
		h.preview(v.ctx, entry)
	case plan == link.NoPlan:
		send(v.ctx, http.StatusFound, entry.Location, "no-store")
		h.Recorder.Record(v.ctx, entry.ClickKey(), link.FullAnalytics, "")
	default:
		h.redirectWithOptions(v)
	}
}

// serveExpired answers a visit to a link that has expired or is used up. The link's expired_url comes first, and then
// the domain's answer.
func (h *Handler) serveExpired(v *visit) {
	fallback := v.entry.Options.ExpiredURL
	if fallback == "" || v.previewed {
		h.answer(v, &v.domain.Expired, reply.Expired)
		return
	}
	fallback, err := v.fill(fallback)
	if err != nil {
		h.refuseText(v.ctx, err)
		return
	}
	send(v.ctx, seeOtherAfterPost(v.ctx, http.StatusFound), fallback, "no-store")
}

// Root answers a visit that has no key. If the domain has no root_url, it sends nothing and reports false.
func (h *Handler) Root(ctx *fasthttp.RequestCtx, domain *hosts.Domain) bool {
	switch {
	case domain.Removed:
		h.Pages.Send(ctx, reply.Retired)
	case domain.Root.Location == "":
		return false
	case h.admit(ctx):
		h.answer(&visit{ctx: ctx}, &domain.Root, reply.Blocked)
	}
	return true
}

// answer sends the page or the redirect that the domain has set for this case, or else the standard notice. A domain's
// page is sent with the notice's status.
func (h *Handler) answer(v *visit, own *hosts.Answer, notice reply.Notice) {
	switch {
	case len(own.Page) > 0:
		notice.SendAs(v.ctx, own.Page)
	case own.Location != "" && !v.previewed && !h.Screen.Blocked(own.Location, &own.Verdict):
		send(v.ctx, seeOtherAfterPost(v.ctx, http.StatusFound), own.Location, "no-store")
	default:
		h.Pages.Send(v.ctx, notice)
	}
}

// seeOtherAfterPost returns the status for a redirect: the given one after GET or HEAD, and otherwise 303. A 303 keeps
// the client from sending its body on to a URL that the body was not intended for.
func seeOtherAfterPost(ctx *fasthttp.RequestCtx, status int) int {
	if !ctx.IsGet() && !ctx.IsHead() {
		return http.StatusSeeOther
	}
	return status
}

func send(ctx *fasthttp.RequestCtx, status int, location, cacheControl string) {
	// ctx.Redirect would rewrite the URL, so the headers are set directly. The conversions copy nothing, because
	// SetCanonical neither keeps nor changes its arguments.
	ctx.SetStatusCode(status)
	ctx.Response.Header.SetCanonical([]byte("Location"), []byte(location))
	ctx.Response.Header.SetCanonical([]byte("Cache-Control"), []byte(cacheControl))
}
