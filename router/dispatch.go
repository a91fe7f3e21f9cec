package router

import (
	"bytes"
	"net/http"
	"runtime/debug"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/edge/basepath"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/service/problems"
	"shortring/router/internal/shards"
	"shortring/router/internal/visit/wellknown"
)

// handle is the entry point of every request. It reads the body before the route runs, and charges the reply to the
// budget afterwards, so that no route can get around the budget for either.
func (r *Router) handle(ctx *fasthttp.RequestCtx) {
	defer r.survivePanic(ctx)
	if r.intake.Receive(ctx) {
		r.dispatch(ctx)
	} else {
		r.otherMeter.Observe(ctx)
	}
	if err := r.budget.ChargeReply(ctx); err != nil {
		ctx.Response.Reset()
		reply.Problem(ctx, problems.Of(err))
	}
}

// dispatch chooses a request's handler by its host and the first segment of its path, and calls that handler.
func (r *Router) dispatch(ctx *fasthttp.RequestCtx) {
	domain := r.hosts.Current().Visited(ctx.Host())
	path, ok := r.ownPath(ctx, domain)
	if !ok {
		r.visitMeter.Observe(ctx)
		return
	}
	first := firstSegment(path)
	front := r.frontOf(domain, first)
	switch {
	case isHealthPath(path):
		r.serveHealth(ctx, string(path) == "readyz")
	case r.https != nil && r.https.HandlePlainHTTP(ctx):
		r.otherMeter.Observe(ctx)
	case r.only != "" && (r.only == cluster.OnlyAPI) != (front != nil):
		reply.Problem(ctx, api.Errorf(http.StatusMisdirectedRequest,
			"this router runs with --only %s, and another serves that", r.only))
		r.otherMeter.Observe(ctx)
	case front != nil:
		r.serveFront(ctx, front, path)
	case wellknown.IsSearchPath(path):
		r.serveSearch(ctx, domain, path)
		r.otherMeter.Observe(ctx)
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

func firstSegment(path []byte) []byte {
	first, _, _ := bytes.Cut(path, []byte("/"))
	return first
}

func isHealthPath(path []byte) bool {
	return string(path) == "healthz" || string(path) == "readyz"
}

// frontOf returns the handler of the API or console that a path's first segment names, or nil if it names none. Only
// the default domain serves the APIs and the console.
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

// serveVisit charges a visit to the budget, and then answers it.
func (r *Router) serveVisit(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) {
	if err := budget.ChargeVisit(ctx); err != nil {
		reply.Problem(ctx, problems.Of(err))
		return
	}
	r.visits.Serve(ctx, domain, path, r.offerMissing)
}

// serveFront calls a handler of an API or the console, unless the query has too many parameters to be parsed safely.
// Visits need no such check, because they never parse the query. The path is the one that ownPath returned, and the
// handler sees it as the request's path.
func (r *Router) serveFront(ctx *fasthttp.RequestCtx, front fasthttp.RequestHandler, path []byte) {
	base := r.rest.Gate.Site.BasePath()
	if base != "" {
		basepath.Set(ctx, base)
		ctx.URI().SetPath("/" + string(path))
	}
	if problem := admission.CheckQuery(ctx); problem != nil {
		reply.Problem(ctx, problem)
		r.otherMeter.Observe(ctx)
		return
	}
	front(ctx)
}

// serveRoot answers a request for the path "/". The domain's own settings come first, then the form of a public router,
// and then the home page.
func (r *Router) serveRoot(ctx *fasthttp.RequestCtx, domain *hosts.Domain) {
	switch {
	case r.visits.Root(ctx, domain):
	case domain.Default() && r.rest.Gate.Public && r.only == "":
		// The form posts to /admin and loads its style from there, so a router with --only cannot show it.
		r.serveFront(ctx, r.console.Front, nil)
	default:
		r.files.pages.Home(ctx, r.rest.Gate.Site.BaseOf(domain).Path+"/"+wellknown.DescriptionPath)
	}
}

// serveHealth answers /healthz, or /readyz if mustBeReady is set. A router is ready from when it has a catalog until
// it announces its stop.
func (r *Router) serveHealth(ctx *fasthttp.RequestCtx, mustBeReady bool) {
	switch {
	case mustBeReady && r.stopping.Load():
		reply.Problem(ctx, api.Errorf(http.StatusServiceUnavailable, "%v", errStopping))
	case mustBeReady && r.catalog.Current() == nil:
		reply.Problem(ctx, api.Errorf(http.StatusServiceUnavailable, "%v", shards.ErrNoCatalog))
	default:
		reply.Bytes(ctx, http.StatusOK, "text/plain; charset=utf-8", []byte("ok\n"))
	}
	r.healthMeter.Observe(ctx)
}

// survivePanic, when it is deferred, logs a handler's panic and answers 500, so that a bug fails only one request.
func (r *Router) survivePanic(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		r.logger.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack()))
		ctx.Response.Reset()
		reply.Problem(ctx, api.Errorf(http.StatusInternalServerError,
			"the request met a bug in shortring; the server's log has the details"))
		r.otherMeter.Observe(ctx)
	}
}
