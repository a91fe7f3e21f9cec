package redirect

import (
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/edge/visitor"
)

// maxLanguagesBytes limits the Accept-Language header that is parsed. It is several times what a browser sends.
const maxLanguagesBytes = 512

// redirectWithOptions answers a visit to a live link that has options.
func (h *Handler) redirectWithOptions(v *visit) {
	ctx, plan := v.ctx, v.entry.Options
	location, branch, err := h.destination(v)
	if err != nil {
		h.refuseText(ctx, err)
		return
	}
	if !h.passGuards(v) {
		return
	}
	status := cmp.Or(plan.RedirectCode, http.StatusFound)
	if !plan.KeepsMethod() || plan.HasButton() && confirmed(ctx) {
		status = seeOtherAfterPost(ctx, status)
	}
	send(ctx, status, location, plan.CacheControl(h.Clock(), v.entry.Expires))
	h.Recorder.Record(ctx, v.entry.ClickKey(), plan.Analytics, branch)
}

// destination returns where a visit leads, by the link's rules and with the visitor's path and query. It also returns
// the name under which stats count the matching rule.
func (h *Handler) destination(v *visit) (location, branch string, err error) {
	plan := v.entry.Options
	location = v.entry.Location
	if plan.BareURL != "" && plan.TakesPaths() && len(bytes.Trim(v.rest, "/")) == 0 {
		location = plan.BareURL
	}
	if len(plan.Rules) > 0 {
		branch = link.MainBranch
		if rule, found := link.Choose(plan.Rules, h.visitorOf(v.ctx), rand.IntN); found {
			location = rule.URL
			branch = rule.Name
		}
	}
	location, err = v.addText(location)
	return location, branch, err
}

// addText puts the visitor's path and query into a destination. Each goes where a placeholder asks for it, or else
// where the link forwards it, and never to both places.
func (v *visit) addText(location string) (_ string, err error) {
	plan := v.entry.Options
	forwardsPath := plan.ForwardPath && len(v.rest) > 0
	forwardsQuery := plan.ForwardQuery
	if plan.Template {
		forwardsPath = forwardsPath && !link.PlacesPath(location)
		forwardsQuery = forwardsQuery && !strings.Contains(location, link.QueryPlaceholder)
	}
	location, err = v.fill(location)
	if err == nil && forwardsPath {
		location, err = link.WithPath(location, string(v.rest))
	}
	if err == nil && forwardsQuery {
		location = link.WithQuery(location, string(v.ctx.URI().QueryString()))
	}
	return location, err
}

// fill fills in a destination's placeholders, if the link has template.
func (v *visit) fill(location string) (string, error) {
	if !v.entry.Options.Template {
		return location, nil
	}
	return link.Fill(location, string(v.rest), string(v.ctx.URI().QueryString()))
}

// refuseText answers a visit whose path or query could not be put into the destination.
func (h *Handler) refuseText(ctx *fasthttp.RequestCtx, err error) {
	if errors.Is(err, link.ErrOverfilled) {
		h.Pages.Send(ctx, reply.TooLong)
	} else {
		h.Pages.Send(ctx, reply.DotDotInPath)
	}
}

func (h *Handler) visitorOf(ctx *fasthttp.RequestCtx) link.Visitor {
	agent := h.Agents.Classify(visitor.AgentOf(&ctx.Request.Header))
	who := link.Visitor{Device: agent.Device, System: agent.System, Country: h.Locator.StatedCountry(ctx)}
	if who.Country == "" {
		who.Country = h.Locator.CountryOf(h.Locator.Address(ctx))
	}
	languages := ctx.Request.Header.Peek("Accept-Language")
	if len(languages) <= maxLanguagesBytes {
		who.Language = link.BestLanguage(string(languages))
	}
	return who
}
