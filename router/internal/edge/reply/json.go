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

const (
	problemType = "application/problem+json"

	// usualResultBytes is about the size of one link in the reply to a bulk call.
	usualResultBytes = 640
)

// JSON answers with the given status and the value, a type of package api, encoded as JSON.
func JSON[T any](ctx *fasthttp.RequestCtx, status int, value T) {
	setHeaders(ctx, status, "application/json")
	encode(ctx, value)
}

// Link is JSON for one link, and is quicker.
func Link(ctx *fasthttp.RequestCtx, status int, link *api.Link) {
	// The link is written straight into the response's own buffer.
	body, usual := link.AppendUsual(ctx.Response.SwapBody(nil))
	if !usual {
		JSON(ctx, status, *link)
		return
	}
	setHeaders(ctx, status, "application/json")
	ctx.Response.SwapBody(append(body, '\n'))
}

// BulkResults answers a bulk call. It encodes one result at a time, because encoding/json would otherwise keep a buffer
// as large as the entire reply for reuse.
func BulkResults(ctx *fasthttp.RequestCtx, results []api.BulkResult) {
	setHeaders(ctx, http.StatusOK, "application/json")
	body := bytes.NewBuffer(make([]byte, 0, len(results)*usualResultBytes))
	body.WriteString(`{"results":[`)
	for i := range results {
		if i > 0 {
			body.WriteByte(',')
		}
		encoded, usual := results[i].AppendUsual(body.AvailableBuffer())
		if usual {
			body.Write(encoded)
		} else {
			encode(body, &results[i])
			body.Truncate(body.Len() - len("\n"))
		}
	}
	body.WriteString("]}\n")
	ctx.Response.SwapBody(body.Bytes())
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
