package console

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/front/session"
)

var errCrossSite = api.Errorf(http.StatusForbidden, "that form came from another site, or from before you last signed in; go back, load the page again and retry")

// protect is for every answer, since a drawing or a file can be opened as a page too.
func protect(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set("Content-Security-Policy", policy)
	ctx.Response.Header.Set("Referrer-Policy", "same-origin")
	ctx.Response.Header.Set("X-Content-Type-Options", "nosniff")
}

// crossSite believes the browser. A request that says nothing is no browser's, and has no cookie but its own.
func crossSite(ctx *fasthttp.RequestCtx) bool {
	if site := string(ctx.Request.Header.Peek("Sec-Fetch-Site")); site != "" {
		return site != "same-origin" && site != "none"
	}
	origin, ours := string(ctx.Request.Header.Peek("Origin")), url.URL{Host: string(ctx.Host())}
	from, err := url.Parse(origin)
	// A proxy may have dropped the port from Host.
	return origin != "" && (err != nil || !strings.EqualFold(from.Hostname(), ours.Hostname()) || ours.Port() != "" && from.Port() != "" && from.Port() != ours.Port())
}

// guarded reports whether a form came from a page of this session.
func guarded(posted *form, current session.Session) bool {
	return subtle.ConstantTimeCompare([]byte(posted.Get("guard")), []byte(current.Guard)) == 1
}

// ownPage returns the address if it is that of a page for those who are signed in, and otherwise the first such page.
// No mere prefix will do: a browser reads /admin/%2e%2e/KEY as a short link, which may lead anywhere.
func (k *Console) ownPage(next string) string {
	path, query, _ := strings.Cut(next, "?")
	for _, route := range k.routes() {
		if route.method == http.MethodGet && route.path == path {
			values, _ := url.ParseQuery(query) // what is malformed is left out
			return strings.TrimSuffix(path+"?"+values.Encode(), "?")
		}
	}
	return linksPath
}

// secure reports whether the browser came over https. A false claim only costs the claimant their cookie.
func (k *Console) secure(ctx *fasthttp.RequestCtx) bool {
	header := &ctx.Request.Header
	return ctx.IsTLS() || strings.HasPrefix(string(header.Peek("X-Forwarded-Proto")), "https") || strings.HasPrefix(string(header.Peek("Origin")), "https:") ||
		strings.HasPrefix(k.Gate.Site.With(k.Gate.Hosts.Current()).ShortURL(""), "https://"+string(ctx.Host())+"/")
}

// origin is the console's, as the browser knows it.
func (k *Console) origin(ctx *fasthttp.RequestCtx) string {
	origin := url.URL{Scheme: "http", Host: string(ctx.Host())}
	if k.secure(ctx) {
		origin.Scheme = "https"
	}
	return origin.String()
}
