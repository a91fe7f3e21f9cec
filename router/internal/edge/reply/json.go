// Package reply writes the router's answers: JSON for programs, and plain pages
// for browsers.
package reply

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

const problemType = "application/problem+json"

// JSON answers with the given status and the value, a type of package api, encoded as JSON.
func JSON[T any](ctx *fasthttp.RequestCtx, status int, value T) {
	setHeaders(ctx, status, "application/json")
	encode(ctx, value)
}

// JSONList answers with a JSON object that has one member, the list of items. It encodes one item at a time, because
// encoding/json would otherwise keep a buffer as large as the entire reply for reuse.
func JSONList[T any](ctx *fasthttp.RequestCtx, member string, items []T) {
	setHeaders(ctx, http.StatusOK, "application/json")
	ctx.Response.AppendBodyString(`{"` + member + `":[`)
	var encoded bytes.Buffer
	for i := range items {
		encoded.Reset()
		if i > 0 {
			encoded.WriteByte(',')
		}
		encode(&encoded, &items[i])
		ctx.Response.AppendBody(bytes.TrimSpace(encoded.Bytes()))
	}
	ctx.Response.AppendBodyString("]}\n")
}

// Problem answers with the problem's status, and the problem as application/problem+json.
func Problem(ctx *fasthttp.RequestCtx, problem *api.Problem) {
	setHeaders(ctx, problem.Status, problemType)
	encode(ctx, problem)
}

// Clicks answers with the statistics as a CSV file to download.
func Clicks(ctx *fasthttp.RequestCtx, stats api.Stats) error {
	var table bytes.Buffer
	if err := stats.WriteCSV(&table); err != nil {
		return err
	}
	ctx.Response.Header.Set("Content-Disposition", `attachment; filename="clicks.csv"`)
	Bytes(ctx, http.StatusOK, "text/csv; charset=utf-8", table.Bytes())
	return nil
}

// Bytes answers with the given body. It does not copy the body, so the caller must never change it.
func Bytes(ctx *fasthttp.RequestCtx, status int, contentType string, body []byte) {
	setHeaders(ctx, status, contentType)
	ctx.Response.SetBodyRaw(body)
}

// setHeaders sets the status, the content type and the headers that every reply with that status needs.
func setHeaders(ctx *fasthttp.RequestCtx, status int, contentType string) {
	ctx.SetStatusCode(status)
	ctx.SetContentType(contentType)
	header := &ctx.Response.Header
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	switch status {
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	}
}

func encode[T any](out io.Writer, value T) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false) // Without escapes, a URL can be copied from a terminal.
	if err := encoder.Encode(value); err != nil {
		// This cannot happen, because the router encodes only its own types, and only into memory.
		panic(fmt.Errorf("encode a reply: %w", err))
	}
}
