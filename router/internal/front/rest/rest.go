// Package rest is the JSON API under /api/v1. It only reads requests and writes replies. The services that it calls
// decide what may be done, and by whom.
package rest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/edge/basepath"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
)

const basePath = "/api/v1"

// API serves the routes under /api/v1.
type API struct {
	*front.Services

	// dumps is a semaphore that holds one element for each dump under way.
	dumps chan struct{}
}

// route describes one operation of the API.
type route struct {
	method, path string
	serve        func(call) error
	// parameters lists the query parameters that the route accepts. Any other is refused.
	parameters []string
	// repeated names the one parameter that may be given more than once, if there is one.
	repeated string
	// maxBodyBytes limits the body of a bulk route. It is 0 for other routes, which have the usual limit.
	maxBodyBytes int
	// work says which rate limits apply. If it is 0, a GET counts as reading and any other method as writing.
	work admission.Work
	// cost says how much of the budget a call needs. If it is 0, admission derives the cost from the work.
	cost admission.Cost
	// unlimited exempts the route from rate limits. It is set on the routes that manage the rate limits, so that no
	// rule can keep an admin from changing the rules.
	unlimited bool
}

// routes returns all routes that go through admission, which are all but the OpenAPI document.
func (a *API) routes() []route {
	routes := []route{
		{method: "POST", path: "/links", serve: a.createLink, work: admission.Creating},
		{
			method: "GET", path: "/links", serve: a.listLinks,
			parameters: append(api.FilterParameters(), "tz", "sort", "limit", "cursor", "wait"), repeated: api.TagParameter,
		},
		{method: "POST", path: bulkPath, serve: a.createLinks, work: admission.Creating, maxBodyBytes: api.MaxBulkBytes},
		{method: "POST", path: bulkPath + "-edit", serve: a.editLinks, maxBodyBytes: api.MaxBulkBytes},
		{method: "POST", path: bulkPath + "-delete", serve: a.deleteLinks, maxBodyBytes: api.MaxBulkBytes},
		{
			method: "POST", path: bulkPath + "-import", serve: a.importLinks, work: admission.Creating,
			maxBodyBytes: api.MaxBulkBytes,
		},
		{
			method: "GET", path: "/export", serve: a.exportLinks,
			parameters: []string{"tag", "owner", "team", "domain", "tombstones", "cursor"},
		},
		{method: "GET", path: "/links/{key}", serve: a.getLink, cost: admission.Light},
		{method: "PATCH", path: "/links/{key}", serve: a.editLink},
		{method: "DELETE", path: "/links/{key}", serve: a.deleteLink},
		{method: "POST", path: "/links/{key}/restore", serve: a.restoreLink},
		{method: "POST", path: "/links/{key}/erase", serve: a.eraseLink},
		{method: "GET", path: "/links/{key}/stats", serve: a.linkStats, work: admission.Aggregating, parameters: statsParameters},
		{method: "GET", path: "/links/{key}/qr", serve: a.linkQR, parameters: []string{"format", "size"}},
		{
			method: "GET", path: "/stats", serve: a.allStats, work: admission.Aggregating,
			parameters: slices.Concat(api.FilterParameters(), statsParameters, []string{"group_by", "wait", "resume"}),
			repeated:   api.TagParameter,
		},
		{
			method: "GET", path: "/tags", serve: a.listTags, work: admission.Aggregating,
			parameters: []string{"prefix", "owner", "team", "limit", "cursor", "wait", "resume", "format"},
		},
		{method: "POST", path: "/tags/rename", serve: a.renameTags, cost: admission.Heavy},
		{method: "GET", path: "/domains", serve: a.listDomains},
		{method: "POST", path: "/domains", serve: a.addDomain},
		{method: "PATCH", path: "/domains/{name}", serve: a.editDomain},
		{method: "DELETE", path: "/domains/{name}", serve: a.removeDomain},
		{method: "POST", path: "/domains/{name}/loosen", serve: a.loosenDomain, cost: admission.Heavy},
		{method: "GET", path: "/blocks", serve: a.listBlocks},
		{method: "POST", path: "/blocks", serve: a.addBlock},
		{method: "PATCH", path: "/blocks", serve: a.setBlockMode},
		{method: "DELETE", path: "/blocks/{host}", serve: a.removeBlock},
		{method: "POST", path: "/takedowns", serve: a.takeDown, cost: admission.Heavy},
		{method: "GET", path: "/limits", serve: a.listLimits, unlimited: true},
		{method: "PATCH", path: "/limits/{name}", serve: a.setLimit, unlimited: true},
		{method: "DELETE", path: "/limits/{name}", serve: a.removeLimit, unlimited: true},
		{
			method: "GET", path: "/audit", serve: a.listAudit,
			parameters: []string{"user", "kind", "action", "subject", "from", "to", "limit", "cursor"},
		},
	}
	routes = slices.Concat(routes, a.historyRoutes(), a.goLinkRoutes(), a.teamRoutes(), a.accountRoutes(), a.clusterRoutes())
	for i, route := range routes {
		if api.TakesDomain(route.path[1:]) {
			routes[i].parameters = append(slices.Clip(route.parameters), "domain")
		}
	}
	return routes
}

// Handler returns the handler of every path under /api/.
func (a *API) Handler() fasthttp.RequestHandler {
	a.dumps = make(chan struct{}, parallelDumps)
	mux := router.New()
	mux.RedirectTrailingSlash = false
	mux.RedirectFixedPath = false
	mux.HandleOPTIONS = false
	for _, route := range a.routes() {
		mux.Handle(route.method, basePath+route.path, a.measured(route.method+" "+basePath+route.path, a.authenticated(route)))
	}
	mux.GET(basePath+"/openapi.json", a.measured("GET "+basePath+"/openapi.json", func(ctx *fasthttp.RequestCtx) error {
		reply.Bytes(ctx, http.StatusOK, "application/json", withServer(openAPI(), basepath.Of(ctx)))
		return nil
	}))
	mux.NotFound = a.measured("other", func(ctx *fasthttp.RequestCtx) error {
		return api.Errorf(http.StatusNotFound,
			`there is no such route; see %s/openapi.json, and send a "/" in a key as %%2F or "!"`, basepath.Add(ctx, basePath))
	})
	mux.MethodNotAllowed = a.measured("other", func(ctx *fasthttp.RequestCtx) error {
		// The mux lists OPTIONS in the Allow header even though it does not answer that method, so remove it.
		methods := strings.Split(string(ctx.Response.Header.Peek("Allow")), ", ")
		allowed := strings.Join(slices.DeleteFunc(methods, func(method string) bool { return method == http.MethodOptions }), ", ")
		ctx.Response.Header.Set("Allow", allowed)
		return api.Errorf(http.StatusMethodNotAllowed, "this route takes %s", allowed)
	})
	return mux.Handler
}

// withServer returns the OpenAPI document with the router's base path, if there is one, as the URL of its server.
func withServer(document []byte, base string) []byte {
	if base == "" {
		return document
	}
	return bytes.Replace(document, []byte(`"url": "/"`), fmt.Appendf(nil, `"url": %q`, base), 1)
}

func (a *API) measured(name string, serve func(*fasthttp.RequestCtx) error) fasthttp.RequestHandler {
	return a.Measured(name, serve, reply.Problem)
}

// identify returns the function that authenticates the request's bearer token. It returns nil if the request has no
// Authorization header. If the header is malformed, the returned function fails.
func (a *API) identify(ctx *fasthttp.RequestCtx) func(context.Context) (access.User, error) {
	scheme, secret, _ := bytes.Cut(ctx.Request.Header.Peek("Authorization"), []byte(" "))
	secret = bytes.TrimSpace(secret)
	if len(scheme) > 0 && (!bytes.EqualFold(scheme, []byte("Bearer")) || len(secret) == 0) {
		return func(context.Context) (access.User, error) { return access.User{}, admission.ErrNoToken }
	}
	return a.Gate.Bearer(string(secret))
}

// authenticated returns a handler that passes a request through admission, validates it, and then calls the route.
func (a *API) authenticated(route route) func(*fasthttp.RequestCtx) error {
	work := cmp.Or(route.work, admission.Writing)
	if route.unlimited {
		work = admission.Exempt
	} else if route.method == http.MethodGet {
		work = cmp.Or(route.work, admission.Reading)
	}
	return func(ctx *fasthttp.RequestCtx) error {
		request := admission.Request{HTTP: ctx, Work: work, Cost: route.cost, Identify: a.identify(ctx), Bulk: route.maxBodyBytes > 0}
		return a.Gate.Serve(request, func(admitted admission.Call) error {
			if err := route.check(ctx); err != nil {
				return err
			}
			admitted.Caller = admitted.Caller.On(string(ctx.QueryArgs().Peek("domain")))
			return route.serve(call{admitted})
		})
	}
}

// check refuses a body that is too large for the route, and a query parameter that is unknown or repeated.
func (r route) check(ctx *fasthttp.RequestCtx) error {
	if len(ctx.PostBody()) > cmp.Or(r.maxBodyBytes, maxBodyBytes) {
		return admission.ErrBodyTooLarge
	}
	// An unknown parameter is refused, because a misspelt filter that was ignored would seem to match everything.
	for name := range ctx.QueryArgs().All() {
		if !slices.Contains(r.parameters, string(name)) {
			return unknownName(string(name), "parameter", r.parameters)
		}
		if string(name) != r.repeated && len(ctx.QueryArgs().PeekMultiBytes(name)) > 1 {
			return api.FieldErrorf(http.StatusBadRequest, string(name), "is given more than once")
		}
	}
	return nil
}
