// Package bitly serves Bitly's API, under /v4/.
package bitly

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/compat"
)

const (
	base       = "/v4"
	timeLayout = "2006-01-02T15:04:05-0700"
)

type server struct{ *front.Services }

// Routes returns those that take a token.
func Routes(all *front.Services) []compat.Route {
	s := server{all}
	ofClicks := []string{"unit", "units", "unit_reference", "size"}
	routes := []compat.Route{
		{Method: "POST", Path: "/shorten", Work: admission.Creating, Serve: s.create},
		{Method: "POST", Path: "/bitlinks", Work: admission.Creating, Serve: s.create},
		{Method: "POST", Path: "/expand", Work: admission.Reading, Cost: admission.Light, Serve: s.expand},
		{Method: "GET", Path: "/bitlinks/{id}/clicks", Work: admission.Summing, Serve: s.clicks, Parameters: ofClicks},
		{Method: "GET", Path: "/bitlinks/{id}/clicks/summary", Work: admission.Summing, Serve: s.summary, Parameters: ofClicks},
		{Method: "GET", Path: "/user", Work: admission.Reading, Cost: admission.Light, Serve: s.user},
		{Method: "GET", Path: "/groups", Work: admission.Reading, Serve: s.groups, Parameters: []string{"organization_guid"}},
		{Method: "GET", Path: "/groups/{guid}/bitlinks", Work: admission.Reading, Serve: s.list, Parameters: listParameters},
		{Method: "GET", Path: "/groups/{guid}", Work: admission.Reading, Serve: s.group},
		{Method: "GET", Path: "/bitlinks/{id}", Work: admission.Reading, Cost: admission.Light, Serve: s.get},
		{Method: "PATCH", Path: "/bitlinks/{id}", Work: admission.Writing, Serve: s.edit},
		{Method: "DELETE", Path: "/bitlinks/{id}", Work: admission.Writing, Serve: s.delete},
	}
	// Without these, the last segment would be taken for part of a key.
	var lacking []compat.Route
	for part := range strings.FieldsSeq("countries cities devices referrers referrers_by_domains referring_domains qr") {
		lacking = append(lacking, compat.Route{Path: "/bitlinks/{id}/" + part, Work: admission.Reading, Lack: "shortring does not serve " + part + " through Bitly's API; see /api/v1/openapi.json"})
	}
	return append(lacking, routes...)
}

// Handler returns the handler of every path under /v4/.
func Handler(all *front.Services) fasthttp.RequestHandler {
	serve := compat.Dialect{Base: base, Token: token, Refuse: refuse}.Handler(all, Routes(all))
	return func(ctx *fasthttp.RequestCtx) {
		serve(ctx, joinID(strings.TrimPrefix(string(ctx.URI().PathOriginal()), base)))
	}
}

// joinID escapes the slash after an id's domain, or a key such as "qr" would be taken for a route.
func joinID(path string) string {
	const prefix = "/bitlinks/"
	id, hasID := strings.CutPrefix(path, prefix)
	if domain, _, _ := strings.Cut(id, "/"); !hasID || strings.Contains(strings.ToUpper(domain), "%2F") {
		return path
	}
	return prefix + strings.Replace(id, "/", "%2F", 1)
}

// token may come with no "Bearer", as one client sends it.
func token(ctx *fasthttp.RequestCtx, _ compat.Route) string {
	header := string(ctx.Request.Header.Peek("Authorization"))
	if scheme, secret, cut := strings.Cut(strings.TrimSpace(header), " "); cut && strings.EqualFold(scheme, "Bearer") {
		return secret
	}
	return header
}

type failure struct {
	Message     string       `json:"message"`
	Description string       `json:"description"`
	Resource    string       `json:"resource"`
	Errors      []fieldError `json:"errors,omitempty"`
}

type fieldError struct {
	Field string `json:"field"`
	Code  string `json:"error_code"`
}

var fieldNames = map[string]string{"custom_alias": "keyword", "expires_at": "expiration_at", "cursor": "search_after", "interval": "unit", "from": "units", "to": "unit_reference", "tz": "unit_reference"}

var messages = map[int]string{http.StatusTooManyRequests: "RATE_LIMIT_EXCEEDED", http.StatusServiceUnavailable: "TEMPORARILY_UNAVAILABLE"}

func refuse(ctx *fasthttp.RequestCtx, problem *api.Problem) {
	problem = compat.Renamed(problem, fieldNames)
	resource, _, _ := strings.Cut(strings.TrimPrefix(string(ctx.URI().PathOriginal()), base+"/"), "/")
	if resource != "user" && resource != "groups" {
		resource = "bitlinks"
	}
	status, shown := problem.Status, failure{Description: problem.Detail, Resource: resource}
	switch {
	case status == http.StatusUnauthorized:
		status = http.StatusForbidden
	case status == http.StatusBadRequest && problem.Field == "body":
		status, shown.Errors = http.StatusUnprocessableEntity, []fieldError{{problem.Field, "invalid"}}
	case compat.IsLoop(problem):
		shown.Message, shown.Errors = "ALREADY_A_BITLY_LINK", []fieldError{{problem.Field, "invalid"}}
	case status == http.StatusBadRequest:
		shown.Message, shown.Errors = "INVALID_ARG_"+strings.ToUpper(problem.Field), []fieldError{{problem.Field, "invalid"}}
	case status == http.StatusConflict && problem.Field != "":
		shown.Errors = []fieldError{{problem.Field, "already_exists"}}
	}
	shown.Message = cmp.Or(shown.Message, messages[status], strings.ReplaceAll(strings.ToUpper(http.StatusText(status)), " ", "_"))
	reply.JSON(ctx, status, shown)
}
