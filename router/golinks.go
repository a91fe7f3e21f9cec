package router

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/console"
	"shortring/router/internal/front/session"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/visit/wellknown"
)

// This file joins visits to the console, which they may not import. It only ever sends a browser there. It checks no
// session and reads no link, so its answers tell nobody more than a 404 does.

// offerMissing is the redirect.Offer. It sends a browser to the console's page about a missing key, if the browser has
// signed in on this host or has asked for that page. On a host such as "go", its 404 has a link with which to ask.
func (r *Router) offerMissing(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) bool {
	if !ctx.IsGet() || !reply.AcceptsHTML(ctx) {
		return false
	}
	site := r.rest.Gate.Site
	if domain.Default() && session.HasMarker(ctx) {
		// The marker shows that the console is on this very host, even if another router serves it.
		return sendToMissingPage(ctx, site.BasePath(), domain, path)
	}
	root := site.BaseURL()
	hasOwnAnswer := domain.NotFound.Location != "" || len(domain.NotFound.Page) > 0
	switch {
	case root == "" && !r.servesConsoleOn(domain):
	case string(ctx.URI().QueryString()) == reply.FindQuery:
		return sendToMissingPage(ctx, root, domain, path)
	case isBareName(ctx.Host()) && !hasOwnAnswer:
		r.files.pages.NotFoundWithLink(ctx)
		return true
	}
	return false
}

// servesConsoleOn reports whether this router answers /admin on the hosts of a domain.
func (r *Router) servesConsoleOn(domain *hosts.Domain) bool {
	return domain.Default() && r.only == ""
}

// isBareName reports whether a Host header has a name without a dot, other than localhost. Only an organization's own
// network resolves such a name.
func isBareName(host []byte) bool {
	name, _, _ := bytes.Cut(host, []byte(":"))
	return len(name) > 0 && !bytes.ContainsAny(name, ".[") && string(name) != "localhost"
}

// sendToMissingPage redirects to the page about a missing key, in the console under root. It reports false if the path
// is nothing like a key.
func sendToMissingPage(ctx *fasthttp.RequestCtx, root string, domain *hosts.Domain, path []byte) bool {
	page, ok := console.MissingPage(domain.Name, path)
	if ok {
		ctx.SetStatusCode(http.StatusFound)
		ctx.Response.Header.Set("Location", root+page)
		ctx.Response.Header.Set("Cache-Control", "no-store")
	}
	return ok
}

// serveSearch answers the paths by which a browser uses a domain as a search engine.
func (r *Router) serveSearch(ctx *fasthttp.RequestCtx, domain *hosts.Domain, path []byte) {
	if domain.Removed || !ctx.IsGet() && !ctx.IsHead() {
		r.files.pages.Send(ctx, reply.NoSuchFile)
		return
	}
	site := r.rest.Gate.Site
	overTLS := ctx.IsTLS() || strings.HasPrefix(string(ctx.Request.Header.Peek("X-Forwarded-Proto")), "https")
	defaultURL := site.ReachedAt(string(ctx.Host()), overTLS).BaseURL()
	search := wellknown.Search{BaseURL: cmp.Or(domain.BaseURL, defaultURL), BasePath: site.BaseOf(domain).Path}
	if site.BaseURL() != "" || r.servesConsoleOn(domain) {
		search.Suggestions = defaultURL + console.Suggestions(domain.Name)
	}
	search.Serve(ctx, path)
}
