// Package redirect answers visits to short links.
//
// A visit to a plain link whose keys are cached does no I/O and allocates nothing.
// It gets 404 only if every key that it could mean is known never to have existed.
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
	// rest is the path under a link that forwards it.
	rest      []byte
	previewed bool
	// admitted says that the limit on unknown keys has let the visit pass.
	admitted bool
}

// Serve answers a visit to a path, which is as the client sent it, less the first slash.
func (h *Handler) Serve(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) {
	if !h.admit(ctx) {
		return
	}
	if domain.Removed {
		h.Pages.Send(ctx, reply.Retired)
		return
	}
	v := visit{ctx: ctx, domain: domain}
	switch err := h.resolve(&v, path); {
	case errors.Is(err, errRefused):
	case err != nil:
		h.Pages.Send(ctx, reply.Unavailable)
	case !ctx.IsGet() && !ctx.IsHead() && !v.takesMethod():
		ctx.Response.Header.Set("Allow", "GET, HEAD")
		h.Pages.Send(ctx, reply.WrongMethod)
	case v.entry == nil:
		h.answer(&v, &domain.NotFound, reply.NotFound)
	default:
		h.Limiter.WatchVisit(ctx)
		h.serveLink(&v)
	}
}

// takesMethod is asked of all but GET and HEAD.
func (v *visit) takesMethod() bool {
	if v.entry == nil || v.previewed {
		return false
	}
	plan := v.entry.Options
	return plan.KeepsMethod() || v.ctx.IsPost() && (v.entry.State != link.Active || plan.Password != "" || plan.MaxClicks > 0)
}

func (h *Handler) serveLink(v *visit) {
	switch entry, plan := v.entry, v.entry.Options; {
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
		h.Recorder.Record(v.ctx, entry.Key(), link.FullAnalytics, "")
	default:
		h.follow(v)
	}
}

func (h *Handler) serveExpired(v *visit) {
	if fallback := v.entry.Options.ExpiredURL; fallback != "" && !v.previewed {
		send(v.ctx, seeOtherAfterPost(v.ctx, http.StatusFound), fallback, "no-store")
	} else {
		h.answer(v, &v.domain.Expired, reply.Expired)
	}
}

// Root answers a visit that has no key, and reports false if the domain has no root_url.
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

// answer ends a visit in the domain's own way, or else with the notice. A page keeps the notice's status.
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

// seeOtherAfterPost keeps a body that was meant for us, or for the link's destination, from being sent on.
func seeOtherAfterPost(ctx *fasthttp.RequestCtx, status int) int {
	if !ctx.IsGet() && !ctx.IsHead() {
		return http.StatusSeeOther
	}
	return status
}

func send(ctx *fasthttp.RequestCtx, status int, location, cacheControl string) {
	// Not ctx.Redirect, which would rewrite the URL. The conversions copy nothing,
	// since SetCanonical neither keeps nor changes its arguments.
	ctx.SetStatusCode(status)
	ctx.Response.Header.SetCanonical([]byte("Location"), []byte(location))
	ctx.Response.Header.SetCanonical([]byte("Cache-Control"), []byte(cacheControl))
}
