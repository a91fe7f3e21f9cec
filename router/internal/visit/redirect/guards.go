package redirect

import (
	"errors"

	"github.com/valyala/fasthttp"

	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/edge/visitor"
)

// passGuards applies a link's password, confirm and max_clicks, and reports whether the visit may be redirected. If
// not, it has answered the visit. The form for a password also serves as the button, so a visitor sees only one page.
func (h *Handler) passGuards(v *visit) bool {
	plan := v.entry.Options
	if plan.Password != "" {
		if !h.unlock(v.ctx, v.entry) {
			return false
		}
	} else if plan.HasButton() && !deliberate(v.ctx, plan) && h.askToOpen(v) {
		return false
	}
	return plan.MaxClicks == 0 || h.grantClick(v)
}

// confirmed reports whether the visitor has pressed the button on the page that comes before the redirect.
func confirmed(ctx *fasthttp.RequestCtx) bool {
	return ctx.IsPost() && ctx.PostArgs().Has(reply.ConfirmField)
}

// deliberate reports whether a request is of a kind that no preview or scanner sends: the post of the button, or a
// write that the redirect passes on to the destination.
func deliberate(ctx *fasthttp.RequestCtx, plan *link.Plan) bool {
	isWrite := ctx.IsPost() || ctx.IsPut() || ctx.IsPatch() || ctx.IsDelete()
	return confirmed(ctx) || plan.KeepsMethod() && isWrite
}

// askToOpen answers with the page that has the button, and reports whether it did. A link with confirm shows the page
// to everyone. Any other link shows it to a request that may come from a bot. The page is never counted as a click, but
// a known bot is counted as a bot.
func (h *Handler) askToOpen(v *visit) bool {
	plan := v.entry.Options
	header := &v.ctx.Request.Header
	agent := h.Agents.Classify(visitor.AgentOf(header))
	bot := agent.Bot || visitor.IsAutomatic(header)
	if !plan.Confirm && !bot && !agent.Guessed && v.ctx.IsGet() {
		return false
	}
	h.Pages.AskToOpen(v.ctx)
	if bot {
		h.Recorder.Record(v.ctx, v.entry.ClickKey(), plan.Analytics, "")
	}
	return true
}

// grantClick consumes one of the link's max_clicks for a visit, and reports whether it did. If not, it has answered the
// visit.
func (h *Handler) grantClick(v *visit) bool {
	err := h.ConsumeClick(v.entry.Key())
	if errors.Is(err, errUsedUp) {
		h.serveExpired(v)
	} else if err != nil {
		h.Pages.Send(v.ctx, reply.Unavailable)
	}
	return err == nil
}
