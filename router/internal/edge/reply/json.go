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

// JSON answers with a value of package api.
func JSON[T any](ctx *fasthttp.RequestCtx, status int, value T) {
	begin(ctx, status, "application/json")
	encode(ctx, value)
}

// JSONList answers with an object whose one member is a list. It encodes an item at a time,
// since package json would keep a buffer of the whole reply's size for its next use.
func JSONList[T any](ctx *fasthttp.RequestCtx, member string, items []T) {
	begin(ctx, http.StatusOK, "application/json")
	ctx.Response.AppendBodyString(`{"` + member + `":[`)
	var one bytes.Buffer
	for i := range items {
		one.Reset()
		if i > 0 {
			one.WriteByte(',')
		}
		encode(&one, &items[i])
		ctx.Response.AppendBody(bytes.TrimSpace(one.Bytes()))
	}
	ctx.Response.AppendBodyString("]}\n")
}

// Problem answers with an error.
func Problem(ctx *fasthttp.RequestCtx, problem *api.Problem) {
	begin(ctx, problem.Status, problemType)
	encode(ctx, problem)
}

// Clicks answers with stats as a file for a spreadsheet.
func Clicks(ctx *fasthttp.RequestCtx, stats api.Stats) error {
	var table bytes.Buffer
	if err := stats.WriteCSV(&table); err != nil {
		return err
	}
	ctx.Response.Header.Set("Content-Disposition", `attachment; filename="clicks.csv"`)
	Bytes(ctx, http.StatusOK, "text/csv; charset=utf-8", table.Bytes())
	return nil
}

// Bytes answers with a body that is ready, and that the caller never changes.
func Bytes(ctx *fasthttp.RequestCtx, status int, contentType string, body []byte) {
	begin(ctx, status, contentType)
	ctx.Response.SetBodyRaw(body)
}

func begin(ctx *fasthttp.RequestCtx, status int, contentType string) {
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
	encoder.SetEscapeHTML(false) // URLs stay fit to copy from a terminal
	if err := encoder.Encode(value); err != nil {
		panic(fmt.Errorf("encode a reply: %w", err)) // our own types, into memory
	}
}
