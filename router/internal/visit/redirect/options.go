package redirect

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/edge/visitor"
)

// maxLanguagesBytes is several times what a browser sends.
const maxLanguagesBytes = 512

// follow redirects to a live link that has options.
func (h *Handler) follow(v *visit) {
	ctx, plan := v.ctx, v.entry.Options
	location, branch, err := h.destination(v)
	if err != nil {
		h.Pages.Send(ctx, reply.Climbing)
		return
	}
	status := cmp.Or(plan.RedirectCode, http.StatusFound)
	if plan.Password != "" && !h.unlock(ctx, v.entry) || plan.MaxClicks > 0 && !h.spend(v) {
		return
	}
	if !plan.KeepsMethod() || plan.MaxClicks > 0 && confirmed(ctx) {
		status = seeOtherAfterPost(ctx, status)
	}
	send(ctx, status, location, plan.CacheControl(h.Clock(), v.entry.Expires))
	h.Recorder.Record(ctx, v.entry.Key(), plan.Analytics, branch)
}

func (h *Handler) destination(v *visit) (location, branch string, err error) {
	plan := v.entry.Options
	if location = v.entry.Location; len(plan.Rules) > 0 {
		branch = link.MainBranch
		if rule, found := link.Choose(plan.Rules, h.visitorOf(v.ctx), rand.IntN); found {
			location, branch = rule.URL, rule.Name
		}
	}
	if len(v.rest) > 0 {
		location, err = link.WithPath(location, string(v.rest))
	}
	if plan.ForwardQuery {
		location = link.WithQuery(location, string(v.ctx.URI().QueryString()))
	}
	return location, branch, err
}

func (h *Handler) visitorOf(ctx *fasthttp.RequestCtx) link.Visitor {
	agent := h.Agents.Judge(visitor.AgentOf(&ctx.Request.Header))
	who := link.Visitor{Device: agent.Device, System: agent.System, Country: h.Locator.StatedCountry(ctx)}
	if who.Country == "" {
		who.Country = h.Locator.CountryOf(h.Locator.Address(ctx))
	}
	if wishes := ctx.Request.Header.Peek("Accept-Language"); len(wishes) <= maxLanguagesBytes {
		who.Language = link.BestLanguage(string(wishes))
	}
	return who
}

// confirmed reports whether the visitor has pressed the button of the page that bots get.
func confirmed(ctx *fasthttp.RequestCtx) bool {
	return ctx.IsPost() && ctx.PostArgs().Has(reply.ConfirmField)
}

// meant reports whether a request is one that no preview or scanner sends: one of our forms, or a write for the destination.
func meant(ctx *fasthttp.RequestCtx, plan *link.Plan) bool {
	return confirmed(ctx) || plan.Password != "" || plan.KeepsMethod() && (ctx.IsPost() || ctx.IsPut() || ctx.IsPatch() || ctx.IsDelete())
}

// spend reports whether the visit has been given one of the link's clicks, and otherwise answers it.
func (h *Handler) spend(v *visit) bool {
	if header := &v.ctx.Request.Header; !meant(v.ctx, v.entry.Options) {
		agent := h.Agents.Judge(visitor.AgentOf(header))
		if bot := agent.Bot || visitor.Unattended(header); bot || agent.Guessed || !v.ctx.IsGet() {
			if h.Pages.AskToOpen(v.ctx); bot {
				h.Recorder.Record(v.ctx, v.entry.Key(), v.entry.Options.Analytics, "")
			}
			return false
		}
	}
	err := h.ConsumeClick(v.entry.Key())
	if errors.Is(err, errUsedUp) {
		h.serveExpired(v)
	} else if err != nil {
		h.Pages.Send(v.ctx, reply.Unavailable)
	}
	return err == nil
}
