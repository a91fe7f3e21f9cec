package reply

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
)

//go:embed page.html
var pageSource string

var (
	pageTemplate = template.Must(template.New("page").Parse(pageSource))
	homePage     = renderPage("shortring", "This is a link shortener. A short link has a key after the slash.")
)

// Notice is a fixed answer to a visitor, made once in both of its forms.
type Notice struct {
	status        int
	page, problem []byte
}

// NewNotice prepares a problem as a page and as JSON.
func NewNotice(problem *api.Problem) Notice {
	var asJSON bytes.Buffer
	encode(&asJSON, problem)
	return Notice{status: problem.Status, page: renderPage(problem.Title, problem.Detail), problem: asJSON.Bytes()}
}

// Send answers a browser with the page, and anything else with the JSON.
func (n Notice) Send(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set("Vary", "Accept")
	if bytes.Contains(ctx.Request.Header.Peek("Accept"), []byte("text/html")) {
		sendPage(ctx, n.status, n.page)
	} else {
		Bytes(ctx, n.status, problemType, n.problem)
	}
}

// Home answers a visit that has no key.
func Home(ctx *fasthttp.RequestCtx) {
	sendPage(ctx, http.StatusOK, homePage)
}

func sendPage(ctx *fasthttp.RequestCtx, status int, page []byte) {
	ctx.Response.Header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
	Bytes(ctx, status, "text/html; charset=utf-8", page)
}

func renderPage(title, text string) []byte {
	var page bytes.Buffer
	if err := pageTemplate.Execute(&page, struct{ Title, Text string }{title, text}); err != nil {
		panic(fmt.Errorf("render a page: %w", err))
	}
	return page.Bytes()
}
