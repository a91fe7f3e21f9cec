// Package front hands the router's operations to whatever takes calls: the API, other products' APIs and the console.
//
// It holds no rule of its own, so none of them can be allowed more than another.
package front

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/meter"
	"shortring/router/internal/edge/visitor"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/sso"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/service/auditlog"
	"shortring/router/internal/service/blocklist"
	"shortring/router/internal/service/domains"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/prefixes"
	"shortring/router/internal/service/problems"
	"shortring/router/internal/service/ratelimits"
	"shortring/router/internal/service/stats"
)

// Services is every operation, and the gate through which callers reach them.
type Services struct {
	Gate     *admission.Gate
	Links    *links.Service
	Stats    *stats.Service
	Accounts *accounts.Service
	Domains  *domains.Service
	Blocks   *blocklist.Service
	Limits   *ratelimits.Service
	AuditLog *auditlog.Service
	Prefixes *prefixes.Service
	// Provider is nil if nobody signs in by OpenID Connect.
	Provider *sso.Provider

	// Agents names the browser of someone who signs in.
	Agents *visitor.Agents
	Meter  *meter.Meter
	Logger *slog.Logger
}

// Measured has refuse answer a handler's error, and records the request under a name that comes from no request.
func (a *Services) Measured(name string, serve func(*fasthttp.RequestCtx) error, refuse func(*fasthttp.RequestCtx, *api.Problem)) fasthttp.RequestHandler {
	route := a.Meter.Route(name)
	return func(ctx *fasthttp.RequestCtx) {
		if err := serve(ctx); err != nil {
			problem := problems.Of(err)
			if problem.Status == http.StatusServiceUnavailable && !errors.Is(err, admission.ErrShed) && !budget.Refused(err) { // a flood must not fill the log
				a.Logger.Warn("a request failed", "route", name, "cause", err)
			}
			refuse(ctx, problem)
		}
		route.Observe(ctx)
		a.Logger.Debug("request", "route", name, "status", ctx.Response.StatusCode())
	}
}
