package https

import (
	"bytes"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
)

const challengePath = "/.well-known/acme-challenge/"

// Divert answers a plain request with an authority's challenge, or with a
// redirect to HTTPS. It reports false for one that is to be served as it came.
func (e *Edge) Divert(ctx *fasthttp.RequestCtx) bool {
	if ctx.IsTLS() {
		return false
	}
	asked := url.URL{Host: string(ctx.Host())}
	isAddress := net.ParseIP(asked.Hostname()) != nil
	// This is how commands on the machine reach it, and no certificate would fit.
	if (isAddress || asked.Hostname() == "localhost") && (ctx.RemoteIP().IsLoopback() || ctx.RemoteIP().Equal(ctx.LocalIP())) {
		return false
	}
	if bytes.HasPrefix(ctx.URI().PathOriginal(), []byte(challengePath)) {
		if e.issuer == nil || e.fileFor(asked.Hostname()) != nil {
			return false // another client's, in --well-known
		}
		fasthttpadaptor.NewFastHTTPHandler(e.issuer.acme.HTTPChallengeHandler(http.NotFoundHandler()))(ctx)
		return true
	}
	if _, err := link.ParseHost(asked.Hostname()); err != nil && !isAddress {
		reply.Problem(ctx, api.Errorf(http.StatusBadRequest, "the Host header %v", err))
		return true
	}
	// Whoever came to port 80 expects 443, even where these are forwarded to others.
	secure := url.URL{Scheme: "https", Host: string(bytes.TrimSuffix(ctx.Host(), []byte(":80")))}
	if port := asked.Port(); port != "" && port != "80" {
		_, securePort := hostAndPort(e.config.Secure)
		secure.Host = net.JoinHostPort(asked.Hostname(), strconv.Itoa(securePort))
	}
	location := secure.String() + "/" + string(bytes.TrimPrefix(ctx.URI().PathOriginal(), []byte("/")))
	if query := ctx.URI().QueryString(); len(query) > 0 {
		location += "?" + string(query)
	}
	ctx.Response.Header.Set("Location", location)
	ctx.SetStatusCode(http.StatusPermanentRedirect)
	return true
}
