// Package rest is the JSON API under /api/v1. It reads requests and writes
// replies; what may be done, and by whom, is decided by the packages it calls.
package rest

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fasthttp/router"
	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/router/internal/accounts"
	"shortring/router/internal/links"
	"shortring/router/internal/meter"
	"shortring/router/internal/prefixes"
	"shortring/router/internal/reply"
	"shortring/router/internal/stats"
)

const (
	basePath = "/api/v1"

	// callTimeout bounds a call's wait for shards.
	callTimeout = 10 * time.Second
)

//go:embed openapi.json
var openAPI []byte

// API serves the routes.
type API struct {
	Links    *links.Service
	Stats    *stats.Service
	Accounts *accounts.Service
	Prefixes *prefixes.Service
	Site     links.Site
	Meter    *meter.Meter
	// Visits is the meter of redirects, for which bulk calls make way.
	Visits *meter.Route
	Logger *slog.Logger

	bulkTurns  *bulkTurns
	dumpTurns  chan struct{}
	allowances *allowances
}

type route struct {
	method, path string
	serve        func(call) error
	// parameters are those that the query may hold.
	parameters []string
	// maxBodyBytes is 0 for the usual limit.
	maxBodyBytes int
}

func (a *API) routes() []route {
	return []route{
		{method: "POST", path: "/links", serve: a.createLink},
		{method: "GET", path: "/links", serve: a.listLinks, parameters: []string{"q", "tag", "owner", "host", "state", "sort", "limit", "cursor"}},
		{method: "POST", path: bulkPath, serve: a.inTurn(a.createLinks), maxBodyBytes: api.MaxBulkBytes},
		{method: "POST", path: bulkPath + "-edit", serve: a.inTurn(a.editLinks), maxBodyBytes: api.MaxBulkBytes},
		{method: "POST", path: bulkPath + "-delete", serve: a.inTurn(a.deleteLinks), maxBodyBytes: api.MaxBulkBytes},
		{method: "GET", path: "/links/{key}", serve: a.getLink},
		{method: "PATCH", path: "/links/{key}", serve: a.editLink},
		{method: "DELETE", path: "/links/{key}", serve: a.deleteLink},
		{method: "POST", path: "/links/{key}/restore", serve: a.restoreLink},
		{method: "POST", path: "/links/{key}/erase", serve: a.eraseLink},
		{method: "GET", path: "/links/{key}/stats", serve: a.linkStats, parameters: statsParameters},
		{method: "GET", path: "/stats", serve: a.allStats, parameters: append([]string{"tag", "owner"}, statsParameters...)},
		{method: "GET", path: "/links/{key}/location", serve: forAdmins(a.locate)},
		{method: "GET", path: "/status", serve: forAdmins(a.status)},
		{method: "GET", path: "/prefixes", serve: forAdmins(a.listPrefixes)},
		{method: "POST", path: "/prefixes", serve: forAdmins(a.addPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/open", serve: forAdmins(a.openPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/seal", serve: forAdmins(a.sealPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/cancel", serve: forAdmins(a.cancelPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/pack", serve: forAdmins(a.packPrefix)},
		{method: "POST", path: "/prefixes/{prefix}/replicas", serve: forAdmins(a.addReplica)},
		{method: "DELETE", path: "/prefixes/{prefix}/replicas/{node}", serve: forAdmins(a.removeReplica)},
		{method: "GET", path: "/prefixes/{prefix}/dump", serve: forAdmins(a.dumpPrefix)},
		{method: "POST", path: "/backups", serve: forAdmins(a.recordBackup)},
		{method: "GET", path: "/me", serve: a.me},
		{method: "POST", path: "/users", serve: a.addUser},
		{method: "GET", path: "/users", serve: a.listUsers},
		{method: "PATCH", path: "/users/{user}", serve: a.editUser},
		{method: "DELETE", path: "/users/{user}", serve: a.removeUser},
		{method: "POST", path: "/tokens", serve: a.createToken},
		{method: "GET", path: "/tokens", serve: a.listTokens},
		{method: "DELETE", path: "/tokens/{id}", serve: a.revokeToken},
	}
}

// Handler returns the handler of every path under /api/.
func (a *API) Handler() fasthttp.RequestHandler {
	a.bulkTurns, a.allowances = newBulkTurns(a.Visits.Count), newAllowances()
	a.dumpTurns = make(chan struct{}, parallelDumps)
	mux := router.New()
	mux.RedirectTrailingSlash, mux.RedirectFixedPath, mux.HandleOPTIONS = false, false, false
	for _, route := range a.routes() {
		mux.Handle(route.method, basePath+route.path, a.measured(route.method+" "+basePath+route.path, a.authenticated(route)))
	}
	mux.GET(basePath+"/openapi.json", a.measured("GET "+basePath+"/openapi.json", func(ctx *fasthttp.RequestCtx) error {
		reply.Bytes(ctx, http.StatusOK, "application/json", openAPI)
		return nil
	}))
	mux.NotFound = a.measured("other", func(*fasthttp.RequestCtx) error {
		return api.Errorf(http.StatusNotFound, `there is no such route; see %s/openapi.json, and send a "/" in a key as %%2F or "!"`, basePath)
	})
	mux.MethodNotAllowed = a.measured("other", func(ctx *fasthttp.RequestCtx) error {
		// The mux lists OPTIONS even though it does not answer it.
		methods := strings.Split(string(ctx.Response.Header.Peek("Allow")), ", ")
		allowed := strings.Join(slices.DeleteFunc(methods, func(method string) bool { return method == http.MethodOptions }), ", ")
		ctx.Response.Header.Set("Allow", allowed)
		return api.Errorf(http.StatusMethodNotAllowed, "this route takes %s", allowed)
	})
	return func(ctx *fasthttp.RequestCtx) {
		defer a.allowances.release(&ctx.Request.Header)
		mux.Handler(ctx)
	}
}

// measured answers a handler's error, and records the request under a name.
func (a *API) measured(name string, serve func(*fasthttp.RequestCtx) error) fasthttp.RequestHandler {
	meter := a.Meter.Route(name)
	return func(ctx *fasthttp.RequestCtx) {
		if err := serve(ctx); err != nil {
			problem := problemOf(err)
			if problem.Status == http.StatusServiceUnavailable {
				a.Logger.Warn("a request failed", "route", name, "cause", err)
			}
			reply.Problem(ctx, problem)
		}
		meter.Observe(ctx)
		a.Logger.Debug("request", "route", name, "status", ctx.Response.StatusCode())
	}
}

// problemOf returns a refusal as it is, and makes one of a shard's failure.
func problemOf(err error) *api.Problem {
	if problem, refused := errors.AsType[*api.Problem](err); refused {
		return problem
	}
	if errors.Is(err, wire.ErrFull) {
		return api.Errorf(http.StatusInsufficientStorage, "%v", err)
	}
	return api.Errorf(http.StatusServiceUnavailable, "%v", err)
}

func (a *API) authenticate(ctx context.Context, header *fasthttp.RequestHeader) (cluster.User, error) {
	scheme, secret, _ := bytes.Cut(header.Peek("Authorization"), []byte(" "))
	if !bytes.EqualFold(scheme, []byte("Bearer")) || len(secret) == 0 {
		return cluster.User{}, api.FieldErrorf(http.StatusUnauthorized, "Authorization", `must be "Bearer" and a token`)
	}
	return a.Accounts.Authenticate(ctx, strings.TrimSpace(string(secret)))
}

func (a *API) authenticated(route route) func(*fasthttp.RequestCtx) error {
	return func(ctx *fasthttp.RequestCtx) error {
		deadline, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		user, err := a.authenticate(deadline, &ctx.Request.Header)
		if err != nil {
			return err
		}
		if len(ctx.PostBody()) > cmp.Or(route.maxBodyBytes, maxBodyBytes) {
			return bodyTooLarge
		}
		// A misspelt filter that was ignored would look like one that matched everything.
		for name := range ctx.QueryArgs().All() {
			if !slices.Contains(route.parameters, string(name)) {
				return unknownName(string(name), "parameter", route.parameters)
			}
			if len(ctx.QueryArgs().PeekMultiBytes(name)) > 1 {
				return api.FieldErrorf(http.StatusBadRequest, string(name), "is given more than once")
			}
		}
		return route.serve(call{ctx: deadline, http: ctx, caller: links.Caller{User: user, Site: a.Site.ReachedAt(string(ctx.Host()))}})
	}
}
