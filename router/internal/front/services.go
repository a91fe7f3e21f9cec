// Package front holds the services that are shared by the API, the APIs that imitate other products, and the console.
//
// These three only translate requests to calls of the services. They have no rules of their own, so none of them can
// allow more than another.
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

// Services holds all of the router's operations, and the Gate, which admits the calls to them.
type Services struct {
	Gate      *admission.Gate
	Links     *links.Service
	Imports   links.Importer
	Histories links.Historian
	Steps     links.Stepper
	Stats     *stats.Service
	Accounts  *accounts.Service
	Domains   *domains.Service
	Blocks    *blocklist.Service
	Limits    *ratelimits.Service
	AuditLog  *auditlog.Service
	Prefixes  *prefixes.Service
	// Provider is nil if nobody signs in by OpenID Connect.
	Provider *sso.Provider

	// Agents identifies the browser of a person who signs in, from the User-Agent header.
	Agents *visitor.Agents
	Meter  *meter.Meter
	Logger *slog.Logger
}

// Measured returns a handler that calls serve, passes any error to refuse to be answered, and records the request in
// the metrics under name. The name becomes a metric's label, so it must never be taken from a request.
func (a *Services) Measured(
	name string, serve func(*fasthttp.RequestCtx) error, refuse func(*fasthttp.RequestCtx, *api.Problem),
) fasthttp.RequestHandler {
	route := a.Meter.Route(name)
	return func(ctx *fasthttp.RequestCtx) {
		if err := serve(ctx); err != nil {
			problem := problems.Of(err)
			// Refusals that are due to overload are not logged, so that a flood of requests cannot fill the log.
			if problem.Status == http.StatusServiceUnavailable && !errors.Is(err, admission.ErrShed) && !budget.Refused(err) {
				a.Logger.Warn("a request failed", "route", name, "cause", err)
			}
			refuse(ctx, problem)
		}
		route.Observe(ctx)
		a.Logger.Debug("request", "route", name, "status", ctx.Response.StatusCode())
	}
}
