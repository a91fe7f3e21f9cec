// Package console is the web console under /admin: pages made on the server, and a little script that only adds to them.
//
// It reads forms and writes pages. What may be done, and by whom, is decided by the
// operations that it shares with the API. Only a POST changes anything, and only
// one that comes from a page of ours.
package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/session"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/shards"
)

const (
	linksPath  = "/admin/links"
	signInPath = "/admin/sign-in"
	// zoneCookie is set by the script, so that pages give times as the viewer's clock does.
	zoneCookie = "shortring-zone"
)

// Console is safe for concurrent use.
type Console struct {
	*front.Services
	sessions session.Cookie[session.Session]
	attempts session.Cookie[attempt]
	changes  session.Cookie[bool]
	codes    codes
	handlers map[string]fasthttp.RequestHandler
	missing  fasthttp.RequestHandler
}

type route struct {
	method, path string
	serve        func(*call) error
	// work is 0 for what the method implies.
	work admission.Work
	// needs is the action that a caller must be allowed. It is set for the routes whose operations do not check that.
	needs access.Action
}

func (k *Console) routes() []route {
	return []route{
		{method: "GET", path: linksPath, serve: k.showLinks},
		{method: "POST", path: linksPath, serve: k.createLink, work: admission.Creating},
		{method: "POST", path: "/admin/links/change", serve: k.changeLinks},
		{method: "GET", path: "/admin/link", serve: k.showLink, work: admission.Summing},
		{method: "POST", path: "/admin/link", serve: k.editLink},
		{method: "POST", path: "/admin/link/change", serve: k.changeLink},
		{method: "GET", path: "/admin/qr", serve: k.sendQR},
		{method: "GET", path: "/admin/overview", serve: k.showOverview, work: admission.Summing},
		{method: "GET", path: "/admin/clicks.csv", serve: k.sendClicks, work: admission.Summing},
		{method: "GET", path: importPath, serve: k.showTransfer},
		{method: "POST", path: importPath, serve: k.importFile, work: admission.Reading}, // each of its batches comes in as a write
		{method: "GET", path: "/admin/export", serve: k.sendExport},
		{method: "GET", path: "/admin/account", serve: k.showAccount},
		{method: "POST", path: "/admin/tokens", serve: k.createToken},
		{method: "POST", path: "/admin/tokens/revoke", serve: k.revokeToken},
		{method: "POST", path: "/admin/sessions/end", serve: k.endSession},
		{method: "GET", path: "/admin/users", serve: k.showUsers},
		{method: "POST", path: "/admin/users", serve: k.addUser},
		{method: "GET", path: "/admin/user", serve: k.showUser},
		{method: "POST", path: "/admin/user", serve: k.editUser},
		{method: "POST", path: "/admin/user/remove", serve: k.removeUser},
		{method: "GET", path: "/admin/domains", serve: k.showDomains, needs: access.ManageDomains},
		{method: "POST", path: "/admin/domains", serve: k.addDomain, needs: access.ManageDomains},
		{method: "GET", path: "/admin/domain", serve: k.showDomain, needs: access.ManageDomains},
		{method: "POST", path: "/admin/domain", serve: k.editDomain, needs: access.ManageDomains},
		{method: "POST", path: "/admin/domain/remove", serve: k.removeDomain, needs: access.ManageDomains},
		{method: "GET", path: "/admin/blocks", serve: k.showBlocks},
		{method: "POST", path: "/admin/blocks", serve: k.addBlock},
		{method: "POST", path: "/admin/blocks/remove", serve: k.removeBlock},
		{method: "POST", path: "/admin/blocks/mode", serve: k.setBlockMode},
		{method: "GET", path: "/admin/audit", serve: k.showAudit},
		{method: "GET", path: "/admin/cluster", serve: k.showCluster, needs: access.ManageCluster},
		{method: "POST", path: "/admin/cluster", serve: k.changePrefix, needs: access.ManageCluster},
	}
}

// openRoutes are those that need no session.
func (k *Console) openRoutes() map[string]func(*fasthttp.RequestCtx) error {
	home := func(ctx *fasthttp.RequestCtx) error { return goTo(ctx, linksPath) }
	routes := map[string]func(*fasthttp.RequestCtx) error{
		"GET /admin": home, "GET /login": home,
		"GET " + signInPath: k.showSignIn, "POST " + signInPath: k.signIn, "POST /admin/sign-out": k.signOut,
		"GET " + providerPath: k.goToProvider, "GET " + callbackPath: k.returnFromProvider,
		"POST /admin/shorten": k.shortenInPublic,
	}
	for path, file := range staticFiles {
		routes["GET "+path] = file.send
	}
	return routes
}

// New returns the console on a router's operations.
func New(all *front.Services) *Console {
	k := &Console{
		Services: all, handlers: map[string]fasthttp.RequestHandler{},
		sessions: session.Cookie[session.Session]{Name: "shortring", Lifetime: accounts.TokenSessionLifetime, Catalog: all.Accounts.Catalog, Clock: all.Gate.Clock},
		attempts: session.Cookie[attempt]{Name: "shortring-oidc", Lifetime: attemptLifetime, Catalog: all.Accounts.Catalog, Clock: all.Gate.Clock},
		changes:  session.Cookie[bool]{Name: "shortring-changed", Lifetime: time.Minute, Catalog: all.Accounts.Catalog, Clock: all.Gate.Clock},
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

// handle counts all routes as one, since they would otherwise double the router's series.
func (k *Console) handle(method, path string, serve func(*fasthttp.RequestCtx) error) {
	k.handlers[method+" "+path] = k.Measured("console", func(ctx *fasthttp.RequestCtx) error {
		if ctx.IsPost() && crossSite(ctx) {
			return errCrossSite
		}
		return serve(ctx)
	}, k.refuse)
}

// Serve answers every path under /admin, and /login.
func (k *Console) Serve(ctx *fasthttp.RequestCtx) {
	protect(ctx)
	method := strings.Replace(string(ctx.Method()), http.MethodHead, http.MethodGet, 1)
	if handler := k.handlers[method+" "+strings.TrimSuffix(string(ctx.URI().PathOriginal()), "/")]; handler != nil {
		handler(ctx)
	} else {
		k.missing(ctx)
	}
}

// call is one request of someone who is signed in.
type call struct {
	admission.Call
	session session.Session
	// query is the URL's fields, and form those that were posted.
	query, form *form
	zone        *time.Location
	// warnings head every page of an admin.
	warnings []string
}

func (k *Console) signedIn(route route) func(*fasthttp.RequestCtx) error {
	work := route.work
	if work == 0 {
		if work = admission.Writing; route.method == http.MethodGet {
			work = admission.Reading
		}
	}
	return func(ctx *fasthttp.RequestCtx) error {
		if k.Accounts.Catalog.Current() == nil { // without its key, a good cookie would be taken for a bad one, and cleared
			return shards.ErrNoCatalog
		}
		current, found := k.sessions.Get(ctx)
		if !found || current.Secret == "" {
			return admission.ErrNoToken
		}
		return k.Gate.Serve(admission.Request{HTTP: ctx, Work: work, Cost: admission.Heavy, Identify: k.Gate.Session(current.Secret)}, func(admitted admission.Call) error {
			c := &call{Call: admitted, session: current, query: formOf(ctx.QueryArgs()), form: postedForm(ctx)}
			c.zone = zoneNamed(string(ctx.Request.Header.Cookie(zoneCookie)))
			if ctx.IsPost() && !guarded(c.form, current) {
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
				k.outdatePages(ctx)
			}
			return err
		})
	}
}

// outdatePages has Back load a page again. Chromium keeps even a page that says no-store, until a cookie changes, so this
// sets one that nothing reads. On a kept form, typing back the value from before a save would look like no change at all.
func (k *Console) outdatePages(ctx *fasthttp.RequestCtx) {
	k.changes.Set(ctx, true, k.secure(ctx))
}

// may reports whether the caller may do the action to the thing.
func (c *call) may(action access.Action, thing access.Thing) bool {
	return access.May(c.Caller.User, action, thing)
}

// zoneNamed is UTC for a name that is not known. Pages say which zone they are in.
func zoneNamed(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return time.UTC
	}
	return zone
}

// goTo always returns nil.
func goTo(ctx *fasthttp.RequestCtx, path string) error {
	ctx.SetStatusCode(http.StatusSeeOther)
	ctx.Response.Header.Set("Location", path)
	ctx.Response.Header.Set("Cache-Control", "no-store")
	return nil
}

// address adds names and values to a path, but for the values that are empty. Of two with one name, the later counts.
func address(path string, pairs ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if values.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			values.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+values.Encode(), "?")
}
