// Package service hands the router's operations to whatever takes requests: the API, other products' APIs and the console.
//
// It holds no rule of its own, so none of them can be allowed more than another.
package service

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/accounts"
	"shortring/router/internal/blocks"
	"shortring/router/internal/budget"
	"shortring/router/internal/domains"
	"shortring/router/internal/gate"
	"shortring/router/internal/history"
	"shortring/router/internal/limits"
	"shortring/router/internal/links"
	"shortring/router/internal/meter"
	"shortring/router/internal/prefixes"
	"shortring/router/internal/sso"
	"shortring/router/internal/stats"
)

// All is every operation, and the gate through which callers reach them.
type All struct {
	Gate     *gate.Gate
	Links    *links.Service
	Stats    *stats.Service
	Accounts *accounts.Service
	Domains  *domains.Service
	Blocks   *blocks.Service
	Limits   *limits.Service
	History  *history.Service
	Prefixes *prefixes.Service
	// Provider is nil if nobody signs in by OpenID Connect.
	Provider *sso.Provider

	Meter  *meter.Meter
	Logger *slog.Logger
}

// Measured has refuse answer a handler's error, and records the request under a name that comes from no request.
func (a *All) Measured(name string, serve func(*fasthttp.RequestCtx) error, refuse func(*fasthttp.RequestCtx, *api.Problem)) fasthttp.RequestHandler {
	route := a.Meter.Route(name)
	return func(ctx *fasthttp.RequestCtx) {
		if err := serve(ctx); err != nil {
			problem := gate.ProblemOf(err)
			if problem.Status == http.StatusServiceUnavailable && !errors.Is(err, gate.ErrShed) && !budget.Refused(err) { // a flood must not fill the log
				a.Logger.Warn("a request failed", "route", name, "cause", err)
			}
			refuse(ctx, problem)
		}
		route.Observe(ctx)
		a.Logger.Debug("request", "route", name, "status", ctx.Response.StatusCode())
	}
}

// Import stores rows, and says of each what became of it.
func (a *All) Import(c gate.Call, rows []links.Row, mode api.ImportMode) (api.ImportResults, error) {
	imported, err := a.Links.Import(c.Ctx, c.Caller, rows, mode)
	results := make([]api.ImportResult, len(imported))
	for i, one := range imported {
		if results[i] = (api.ImportResult{Outcome: one.Outcome, ShortURL: one.ShortURL}); one.Err != nil {
			results[i] = api.ImportResult{Outcome: api.ImportRejected, Error: gate.ProblemOf(one.Err)}
		}
	}
	return api.ImportResults{Results: results}, err
}
