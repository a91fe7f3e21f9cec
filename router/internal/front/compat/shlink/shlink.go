// Package shlink serves Shlink's REST API, under /rest/.
package shlink

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/compat"
)

const (
	// version is the release of Shlink whose replies these are. Its web client goes by it.
	version = "5.1.5"

	keyHeader   = "X-Api-Key"
	shortenPath = "/short-urls/shorten"

	noVisits  = "shortring keeps tallies of visits, not single ones; see /api/v1/stats"
	noMercure = "shortring sends no live updates"
)

var base = regexp.MustCompile(`^/rest(/v[123])?`)

type server struct{ *front.Services }

// Routes returns those that take a token.
func Routes(all *front.Services) []compat.Route {
	s := server{all}
	onDomain, ofTags := []string{"domain"}, []string{"searchTerm", "page", "itemsPerPage", "orderBy"}
	return []compat.Route{
		{Method: "POST", Path: "/short-urls", Work: admission.Creating, Serve: s.create},
		{Method: "GET", Path: "/short-urls", Work: admission.Reading, Serve: s.list, Parameters: listParameters},
		{Method: "GET", Path: shortenPath, Work: admission.Creating, Serve: s.shorten, Parameters: []string{"apiKey", "longUrl", "format", "domain"}},
		{Path: "/short-urls/{code}/visits", Work: admission.Reading, Lack: noVisits},
		{Path: "/short-urls/{code}/redirect-rules", Work: admission.Reading, Lack: "shortring's rules differ from Shlink's; see /api/v1/links"},
		{Method: "GET", Path: "/short-urls/{code}", Work: admission.Reading, Cost: admission.Light, Serve: s.get, Parameters: onDomain},
		{Method: "PATCH", Path: "/short-urls/{code}", Work: admission.Writing, Serve: s.edit, Parameters: onDomain},
		{Method: "DELETE", Path: "/short-urls/{code}", Work: admission.Writing, Serve: s.delete, Parameters: onDomain},
		{Method: "GET", Path: "/tags", Work: admission.Summing, Serve: s.tags, Parameters: ofTags},
		{Method: "GET", Path: "/tags/stats", Work: admission.Summing, Serve: s.tagStats, Parameters: ofTags},
		{Method: "GET", Path: "/domains", Work: admission.Reading, Serve: s.domains},
		{Method: "GET", Path: "/visits", Work: admission.Summing, Serve: s.visits},
		{Path: "/tags", Work: admission.Reading, Lack: "shortring changes tags on links, not everywhere at once; see /api/v1/links/bulk-edit"},
		{Path: "/domains/redirects", Work: admission.Reading, Lack: "a domain's redirects are set by an admin, through /api/v1/domains"},
		{Path: "/tags/{tag}/visits", Work: admission.Reading, Lack: noVisits},
		{Path: "/domains/{domain}/visits", Work: admission.Reading, Lack: noVisits},
		{Path: "/visits/{kind}", Work: admission.Reading, Lack: noVisits},
		{Path: "/mercure-info", Work: admission.Reading, Lack: noMercure},
	}
}

// Handler returns the handler of every path under /rest/.
func Handler(all *front.Services) fasthttp.RequestHandler {
	s := server{all}
	serve := compat.Dialect{Base: "/rest/v3", Token: token, Refuse: refuse}.Handler(all, Routes(all))
	health, preflight := s.Measured("GET /rest/health", s.health, refuse), s.Measured("OPTIONS /rest", preflight, refuse)
	return func(ctx *fasthttp.RequestCtx) {
		// Any page may call, since a browser adds no key by itself.
		ctx.Response.Header.Set("Access-Control-Allow-Origin", "*")
		switch path := base.ReplaceAllString(string(ctx.URI().PathOriginal()), ""); {
		case ctx.IsOptions():
			preflight(ctx)
		case path == "/health" && (ctx.IsGet() || ctx.IsHead()):
			health(ctx)
		default:
			serve(ctx, path)
		}
	}
}

func token(ctx *fasthttp.RequestCtx, route compat.Route) string {
	if inQuery := ctx.QueryArgs().Peek("apiKey"); route.Path == shortenPath && len(inQuery) > 0 {
		return string(inQuery)
	}
	return string(ctx.Request.Header.Peek(keyHeader))
}

func preflight(ctx *fasthttp.RequestCtx) error {
	ctx.Response.Header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	ctx.Response.Header.Set("Access-Control-Allow-Headers", keyHeader+", Content-Type")
	ctx.Response.Header.Set("Access-Control-Max-Age", "3600")
	ctx.SetStatusCode(http.StatusNoContent)
	return nil
}

// health is /readyz in Shlink's words. Its links are to the API that this is a translation of.
func (s server) health(ctx *fasthttp.RequestCtx) error {
	type links struct {
		About   string `json:"about"`
		Project string `json:"project"`
	}
	status, word := http.StatusOK, "pass"
	if s.Accounts.Catalog.Current() == nil {
		status, word = http.StatusServiceUnavailable, "fail"
	}
	reply.JSON(ctx, status, struct {
		Status  string `json:"status"`
		Version string `json:"version"`
		Links   links  `json:"links"`
	}{word, version, links{"https://shlink.io", "https://github.com/shlinkio/shlink"}})
	ctx.SetContentType("application/health+json")
	return nil
}

type failure struct {
	Type            string   `json:"type"`
	Title           string   `json:"title"`
	Detail          string   `json:"detail"`
	Status          int      `json:"status"`
	InvalidElements []string `json:"invalidElements,omitempty"`
	ExpectedHeaders []string `json:"expectedHeaders,omitempty"`
	CustomSlug      string   `json:"customSlug,omitempty"`
	ShortCode       string   `json:"shortCode,omitempty"`
}

var fieldNames = map[string]string{
	"long_url": "longUrl", "custom_alias": "customSlug", "expires_at": "validUntil", "starts_at": "validSince",
	"max_clicks": "maxVisits", "Authorization": keyHeader,
}

// slugKey holds the slug that a create asked for, since its refusal repeats it.
type slugKey struct{}

func refuse(ctx *fasthttp.RequestCtx, cause *api.Problem) {
	problem := compat.Renamed(cause, fieldNames)
	shown := failure{Type: strings.ReplaceAll(strings.ToLower(problem.Title), " ", "-"), Detail: problem.Detail, Status: problem.Status}
	switch {
	case cause == admission.ErrNoToken:
		shown.Type, shown.Detail, shown.ExpectedHeaders = "missing-authentication", keyHeader+" must hold a token", []string{keyHeader}
	case problem.Status == http.StatusUnauthorized:
		shown.Type = "invalid-api-key"
	case problem.Status == http.StatusBadRequest && problem.Field == "body":
		shown.Type = "malformed-request-body"
	case problem.Status == http.StatusBadRequest:
		shown.Type, shown.InvalidElements = "invalid-data", []string{problem.Field}
	case problem.Status == http.StatusConflict && problem.Field == "customSlug":
		shown.Type, shown.Status = "non-unique-slug", http.StatusBadRequest
		shown.CustomSlug, _ = ctx.UserValue(slugKey{}).(string)
	case problem.Status == http.StatusNotFound && cause != compat.ErrNoRoute:
		shown.Type, shown.ShortCode = "short-url-not-found", compat.Name(ctx)
	case problem.Detail == noMercure:
		shown.Type = "mercure-not-configured"
	}
	shown.Type, shown.Title = "https://shlink.io/api/error/"+shown.Type, http.StatusText(shown.Status)
	reply.JSON(ctx, shown.Status, shown)
	ctx.SetContentType("application/problem+json")
}

func orNull[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
