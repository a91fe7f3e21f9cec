// Package compat holds what the translations of other shorteners' APIs share: routes, parameters and bodies.
//
// They decide nothing. Each call comes through the gate, and runs the operations that our own API runs.
// An option that they cannot honour is refused, never ignored.
package compat

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
)

// Call is a request that has been let in.
type Call struct {
	admission.Call
	Query Parameters
}

// Route is one call of an API.
type Route struct {
	// Method is empty for any.
	Method string
	// Path may have one {name}, which may hold slashes. So a route that goes on after its name must come first.
	Path string
	Work admission.Work
	// Cost is 0 for what the work implies.
	Cost admission.Cost
	// Parameters are those that the query may hold, as Parameters.Check takes them.
	Parameters []string
	// Serve is nil for a call that we do not support, and Lack says why.
	Serve func(Call) error
	Lack  string
}

// Dialect is how an API takes tokens and reports errors.
type Dialect struct {
	// Base begins the names of its routes in the metrics.
	Base   string
	Token  func(*fasthttp.RequestCtx, Route) string
	Refuse func(*fasthttp.RequestCtx, *api.Problem)
}

// ErrNoRoute answers a path that no route has.
var ErrNoRoute = api.Errorf(http.StatusNotFound, "shortring serves no such route of this API")

// Handler returns what serves a path, still escaped and without the API's base, by the first route that has it.
func (d Dialect) Handler(all *front.Services, routes []Route) func(ctx *fasthttp.RequestCtx, path string) {
	handlers := make([]fasthttp.RequestHandler, len(routes))
	for i, route := range routes {
		handlers[i] = all.Measured(strings.TrimSpace(route.Method+" "+d.Base+route.Path), func(ctx *fasthttp.RequestCtx) error {
			request := admission.Request{HTTP: ctx, Work: route.Work, Cost: route.Cost, Identify: all.Gate.Bearer(strings.TrimSpace(d.Token(ctx, route)))}
			return all.Gate.Serve(request, route.serve)
		}, d.Refuse)
	}
	other := all.Measured("other", func(ctx *fasthttp.RequestCtx) error {
		if allowed := ctx.Response.Header.Peek("Allow"); len(allowed) > 0 {
			return api.Errorf(http.StatusMethodNotAllowed, "this route takes %s", allowed)
		}
		return ErrNoRoute
	}, d.Refuse)

	return func(ctx *fasthttp.RequestCtx, path string) {
		first := slices.IndexFunc(routes, func(route Route) bool { _, matches := route.match(path); return matches })
		var allowed []string
		for i, route := range routes {
			// Only routes of the very same path, or a DELETE of a link's clicks would be one of a link.
			if first < 0 || route.Path != routes[first].Path {
				continue
			}
			if allowed = append(allowed, route.Method); route.Method == "" || route.Method == string(ctx.Method()) {
				name, _ := route.match(path)
				ctx.SetUserValue(nameKey{}, name)
				handlers[i](ctx)
				return
			}
		}
		if len(allowed) > 0 {
			ctx.Response.Header.Set("Allow", strings.Join(allowed, ", "))
		}
		other(ctx)
	}
}

type nameKey struct{}

// Name returns what stood for the {name} in the route's path.
func Name(ctx *fasthttp.RequestCtx) string {
	name, _ := ctx.UserValue(nameKey{}).(string)
	return name
}

// match leaves a bad escape as it is, to name nothing.
func (r Route) match(path string) (name string, matches bool) {
	before, rest, named := strings.Cut(r.Path, "{")
	if !named {
		return "", path == r.Path
	}
	_, after, _ := strings.Cut(rest, "}")
	name, begins := strings.CutPrefix(path, before)
	name, ends := strings.CutSuffix(name, after)
	if unescaped, err := url.PathUnescape(name); err == nil {
		name = unescaped
	}
	return name, begins && ends && name != ""
}

func (r Route) serve(admitted admission.Call) error {
	if r.Serve == nil {
		return api.Errorf(http.StatusNotImplemented, "%s", r.Lack)
	}
	call := Call{Call: admitted, Query: ParametersOf(admitted.HTTP.QueryArgs())}
	if err := call.Query.Check(r.Parameters); err != nil {
		return err
	}
	return r.Serve(call)
}

// Renamed returns a problem with the name that another API has for its field.
func Renamed(problem *api.Problem, names map[string]string) *api.Problem {
	name, differs := names[problem.Field]
	if !differs {
		return problem
	}
	return api.FieldErrorf(problem.Status, name, "%s", strings.TrimPrefix(problem.Detail, problem.Field+" "))
}
