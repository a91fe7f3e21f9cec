package router

import (
	"bytes"
	"net/http"
	"runtime/debug"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/service/problems"
	"shortring/router/internal/shards"
)

// handle is the one way in. Every request has its body read here and its reply
// settled here, so no route can get around the budget for either.
func (r *Router) handle(ctx *fasthttp.RequestCtx) {
	defer r.survivePanic(ctx)
	if r.intake.Receive(ctx) {
		r.dispatch(ctx)
	} else {
		r.otherMeter.Observe(ctx)
	}
	if err := r.budget.Settle(ctx); err != nil {
		ctx.Response.Reset()
		reply.Problem(ctx, problems.Of(err))
	}
}

// dispatch sends a request to what its host and its path's first segment name.
func (r *Router) dispatch(ctx *fasthttp.RequestCtx) {
	// Not ctx.Path, which would merge slashes and resolve dots.
	path := bytes.TrimPrefix(ctx.URI().PathOriginal(), []byte("/"))
	first, _, _ := bytes.Cut(path, []byte("/"))
	domain := r.hosts.Current().Visited(ctx.Host())
	switch front := r.frontOf(domain, first); {
	case string(path) == "healthz", string(path) == "readyz":
		r.serveHealth(ctx, string(path) == "readyz")
	case r.https != nil && r.https.Divert(ctx):
		r.otherMeter.Observe(ctx)
	case r.only != "" && (r.only == cluster.OnlyAPI) != (front != nil):
		reply.Problem(ctx, api.Errorf(http.StatusMisdirectedRequest, "this router runs with --only %s, and another serves that", r.only))
		r.otherMeter.Observe(ctx)
	case front != nil:
		r.serveFront(ctx, front)
	case string(first) == ".well-known", string(path) == "robots.txt", string(path) == "favicon.ico":
		r.files.wellKnown.Serve(ctx, r.budget, domain, path)
		r.otherMeter.Observe(ctx)
	case len(path) == 0 && (ctx.IsGet() || ctx.IsHead()):
		r.serveRoot(ctx, domain)
		r.otherMeter.Observe(ctx)
	default:
		r.serveVisit(ctx, domain, path)
		r.visitMeter.Observe(ctx)
	}
}

// frontOf returns what serves a first segment that is no visitor's, or nil. Only the default domain has such.
func (r *Router) frontOf(domain *hosts.Domain, first []byte) fasthttp.RequestHandler {
	if !domain.Default() {
		return nil
	}
	switch string(first) {
	case "api":
		return r.api
	case "yourls-api.php":
		return r.yourls
	case "admin", "login":
		return r.admin
	case "rest":
		return r.shlink
	case "v4":
		return r.bitly
	}
	return nil
}

func (r *Router) serveVisit(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) {
	if err := budget.HoldVisit(ctx); err != nil {
		reply.Problem(ctx, problems.Of(err))
		return
	}
	r.visits.Serve(ctx, domain, path)
}

// serveFront is for all that parses a query, which a visit never does.
func (r *Router) serveFront(ctx *fasthttp.RequestCtx, front fasthttp.RequestHandler) {
	if problem := admission.CheckQuery(ctx); problem != nil {
		reply.Problem(ctx, problem)
		r.otherMeter.Observe(ctx)
		return
	}
	front(ctx)
}

func (r *Router) serveRoot(ctx *fasthttp.RequestCtx, domain *hosts.Domain) {
	switch {
	case r.visits.Root(ctx, domain):
	case domain.Default() && r.rest.Gate.Public && r.only == "": // its form and its style are under /admin
		r.serveFront(ctx, r.console.Front)
	default:
		r.files.pages.Home(ctx)
	}
}

func (r *Router) serveHealth(ctx *fasthttp.RequestCtx, mustBeReady bool) {
	if mustBeReady && r.catalog.Current() == nil {
		reply.Problem(ctx, api.Errorf(http.StatusServiceUnavailable, "%v", shards.ErrNoCatalog))
	} else {
		reply.Bytes(ctx, http.StatusOK, "text/plain; charset=utf-8", []byte("ok\n"))
	}
	r.healthMeter.Observe(ctx)
}

func (r *Router) survivePanic(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		r.logger.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack()))
		ctx.Response.Reset()
		reply.Problem(ctx, api.Errorf(http.StatusInternalServerError, "the request met a bug in shortring; the server's log has the details"))
		r.otherMeter.Observe(ctx)
	}
}
