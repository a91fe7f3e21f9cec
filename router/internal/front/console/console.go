// Package console is the web console under /admin. Its pages are rendered on the server and work without JavaScript.
// A small script adds conveniences.
//
// The package only parses forms and renders pages. The operations that it shares with the API decide who may do what.
// Only a POST changes anything, and a POST is accepted only from one of the console's own pages.
//
// Code and templates write paths without the base path. The functions send and redirect add it.
package console

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/bucket"
	"shortring/router/internal/edge/basepath"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/session"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/shards"
)

const (
	linksPath   = "/admin/links"
	signInPath  = "/admin/sign-in"
	signOutPath = "/admin/sign-out"
	// zoneCookie names the cookie in which the script stores the browser's time zone, so that pages show local times.
	zoneCookie = "shortring-zone"
)

// Console serves the pages of the web console. It is safe for concurrent use.
type Console struct {
	*front.Services
	sessions session.Cookie[session.Session]
	attempts session.Cookie[attempt]
	changes  session.Cookie[bool]
	codes    codes
	// signIns has a bucket for each user who has signed in lately.
	signIns  *bucket.Table
	handlers map[string]fasthttp.RequestHandler
	missing  fasthttp.RequestHandler
}

// route is a method and path that need a session, with the function that serves them.
type route struct {
	method, path string
	serve        func(*call) error
	// work is the kind of work that the request is admitted as. If it is 0, a GET is a read and a POST is a write.
	work admission.Work
	// needs is an action that the caller must be allowed to do. It is set only for routes whose operations do not check
	// the permission themselves.
	needs access.Action
}

func (k *Console) routes() []route {
	tags := tagPages{k.Services}
	return slices.Concat(k.accountRoutes(), k.teamRoutes(), domainPages{k.Services}.routes(), k.historyRoutes(), k.goLinkRoutes(), []route{
		{method: "GET", path: linksPath, serve: k.showLinks},
		{method: "POST", path: linksPath, serve: k.createLink, work: admission.Creating},
		{method: "POST", path: "/admin/links/change", serve: k.changeLinks},
		{method: "GET", path: "/admin/link", serve: k.showLink, work: admission.Aggregating},
		{method: "POST", path: "/admin/link", serve: k.editLink},
		{method: "POST", path: "/admin/link/change", serve: k.changeLink},
		{method: "GET", path: "/admin/qr", serve: k.sendQR},
		{method: "GET", path: overviewPath, serve: k.showOverview, work: admission.Aggregating},
		{method: "GET", path: "/admin/clicks.csv", serve: k.sendClicks, work: admission.Aggregating},
		{method: "GET", path: tagsPath, serve: tags.showTags, work: admission.Aggregating},
		{method: "GET", path: "/admin/tags.csv", serve: tags.sendTags, work: admission.Aggregating},
		// Suggestions are admitted as reads, so that typing does not use up a limit on reports.
		{method: "GET", path: "/admin/tags/complete", serve: tags.completeTags, work: admission.Reading},
		// The form is admitted as a read, because each step of the rename is admitted separately as a write.
		{method: "POST", path: "/admin/tags/rename", serve: tags.renameTags, work: admission.Reading},
		{method: "GET", path: importPath, serve: k.showTransfer},
		// The upload is admitted as a read, because each batch of the import is admitted separately as a write.
		{method: "POST", path: importPath, serve: k.importFile, work: admission.Reading},
		{method: "GET", path: "/admin/export", serve: k.sendExport},
		{method: "GET", path: "/admin/users", serve: k.showUsers},
		{method: "POST", path: "/admin/users", serve: k.addUser},
		{method: "GET", path: "/admin/user", serve: k.showUser},
		{method: "POST", path: "/admin/user", serve: k.editUser},
		{method: "POST", path: "/admin/user/remove", serve: k.removeUser},
		{method: "GET", path: "/admin/blocks", serve: k.showBlocks},
		{method: "POST", path: "/admin/blocks", serve: k.addBlock},
		{method: "POST", path: "/admin/blocks/remove", serve: k.removeBlock},
		{method: "POST", path: "/admin/blocks/mode", serve: k.setBlockMode},
		{method: "GET", path: "/admin/audit", serve: k.showAudit},
		{method: "GET", path: "/admin/cluster", serve: k.showCluster, needs: access.ManageCluster},
		{method: "POST", path: "/admin/cluster", serve: k.changePrefix, needs: access.ManageCluster},
	})
}

// openRoutes returns the routes that need no session, keyed by method and path.
func (k *Console) openRoutes() map[string]func(*fasthttp.RequestCtx) error {
	home := func(ctx *fasthttp.RequestCtx) error { return redirect(ctx, linksPath) }
	routes := map[string]func(*fasthttp.RequestCtx) error{
		"GET /admin": home, "GET /login": home,
		"GET " + providerPath: k.goToProvider, "GET " + callbackPath: k.returnFromProvider,
		"POST /admin/shorten": k.shortenInPublic, "GET " + suggestPath: goLinkPages{k}.suggest,
	}
	maps.Copy(routes, k.signInRoutes())
	for path, file := range staticFiles {
		routes["GET "+path] = file.send
	}
	return routes
}

// New returns a console that works through the given services of a router.
func New(all *front.Services) *Console {
	k := &Console{
		Services: all, handlers: map[string]fasthttp.RequestHandler{}, signIns: bucket.NewTable(signInBuckets),
		sessions: session.Cookie[session.Session]{
			Name: "shortring", Lifetime: accounts.TokenSessionLifetime, Marked: true,
			Catalog: all.Accounts.Catalog, Clock: all.Gate.Clock,
		},
		attempts: session.Cookie[attempt]{
			Name: "shortring-oidc", Lifetime: attemptLifetime,
			Catalog: all.Accounts.Catalog, Clock: all.Gate.Clock,
		},
		changes: session.Cookie[bool]{
			Name: "shortring-changed", Lifetime: time.Minute,
			Catalog: all.Accounts.Catalog, Clock: all.Gate.Clock,
		},
	}
	for _, route := range k.routes() {
		k.handle(route.method, route.path, k.signedIn(route))
	}
	for route, serve := range k.openRoutes() {
		method, path, _ := strings.Cut(route, " ")
		k.handle(method, path, serve)
	}
	k.missing = k.Measured("other", func(*fasthttp.RequestCtx) error { return errNoPage }, k.refuse)
	return k
}

var errNoPage = api.Errorf(http.StatusNotFound, "there is no such page")

// handle registers a route, and makes it refuse a POST from another site. All routes share the metric label "console",
// because a label for each would double the number of the router's time series.
func (k *Console) handle(method, path string, serve func(*fasthttp.RequestCtx) error) {
	k.handlers[method+" "+path] = k.Measured("console", func(ctx *fasthttp.RequestCtx) error {
		if ctx.IsPost() && k.crossSite(ctx) {
			return errCrossSite
		}
		return serve(ctx)
	}, k.refuse)
}

// Serve answers every path under /admin, and /login.
func (k *Console) Serve(ctx *fasthttp.RequestCtx) {
	setSecurityHeaders(ctx)
	method := strings.Replace(string(ctx.Method()), http.MethodHead, http.MethodGet, 1)
	if handler := k.handlers[method+" "+strings.TrimSuffix(string(ctx.URI().PathOriginal()), "/")]; handler != nil {
		handler(ctx)
	} else {
		k.missing(ctx)
	}
}

// call is one request from a signed-in user.
type call struct {
	admission.Call
	session session.Session
	// query holds the parameters of the URL, and form holds the posted fields.
	query, form *form
	zone        *time.Location
	// warnings are shown at the top of every page. Only admins get them.
	warnings []string
}

// signedIn returns the handler for a route that needs a session. The handler has the request admitted, and checks the
// CSRF token and the route's permission before it serves the route.
func (k *Console) signedIn(route route) func(*fasthttp.RequestCtx) error {
	work := route.work
	if work == 0 {
		work = admission.Writing
		if route.method == http.MethodGet {
			work = admission.Reading
		}
	}
	return func(ctx *fasthttp.RequestCtx) error {
		// Without the catalog's key, a valid cookie would look invalid and be cleared.
		if k.Accounts.Catalog.Current() == nil {
			return shards.ErrNoCatalog
		}
		current, found := k.sessions.Get(ctx)
		if !found || current.Secret == "" {
			return admission.ErrNoToken
		}
		request := admission.Request{HTTP: ctx, Work: work, Cost: admission.Heavy, Identify: k.Gate.Session(current.Secret)}
		return k.Gate.Serve(request, func(admitted admission.Call) error {
			c := &call{Call: admitted, session: current, query: formOf(ctx.QueryArgs()), form: postedForm(ctx)}
			c.zone = zoneNamed(string(ctx.Request.Header.Cookie(zoneCookie)))
			if ctx.IsPost() && !hasCSRFToken(c.form, current) {
				return errCrossSite
			}
			if c.may(access.ManageCluster, access.Shared) {
				c.warnings = k.Prefixes.Warnings()
			}
			if route.needs != "" {
				if err := permit.Check(c.Caller.User, route.needs, access.Shared); err != nil {
					return err
				}
			}
			err := route.serve(c)
			if ctx.IsPost() && ctx.Response.StatusCode() == http.StatusSeeOther {
				k.invalidateBrowserCache(ctx)
			}
			return err
		})
	}
}

// invalidateBrowserCache makes the Back button load a page again. Chromium caches even a page marked no-store until a
// cookie changes, so this sets a cookie that nothing reads. A cached edit form would have outdated fingerprints, and
// typing the value from before a save into it would look like no change at all.
func (k *Console) invalidateBrowserCache(ctx *fasthttp.RequestCtx) {
	k.changes.Set(ctx, true, k.secure(ctx))
}

// may reports whether the caller may do the action to the thing.
func (c *call) may(action access.Action, thing access.Thing) bool {
	return access.May(c.Caller.User, action, thing)
}

// zoneNamed returns the time zone with the given name, or UTC if the name is unknown. The fallback misleads nobody,
// because pages say which zone they use.
func zoneNamed(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return time.UTC
	}
	return zone
}

// redirect answers with a 303 redirect to the path. It always returns nil, so that a handler can return its result.
func redirect(ctx *fasthttp.RequestCtx, path string) error {
	ctx.SetStatusCode(http.StatusSeeOther)
	ctx.Response.Header.Set("Location", basepath.Add(ctx, path))
	ctx.Response.Header.Set("Cache-Control", "no-store")
	return nil
}

// address returns the path with a query made of pairs of names and values. If a name is given twice, the later value
// wins. A name whose value is empty is left out.
func address(path string, pairs ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
		if pairs[i+1] == "" {
			values.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}
