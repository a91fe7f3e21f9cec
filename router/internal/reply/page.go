package reply

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"net/http"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/link"
)

//go:embed page.html
var pageSource string

// Look is the style that these pages share with the console.
//
//go:embed look.css
var Look string

var (
	pageTemplate = template.Must(template.New("page").Parse(pageSource))
	openPage     = page{Title: "Open this link", Text: "This link opens only so many times, and a preview does not count as one.", AskToOpen: true}.render()
	homePage     = page{Title: "shortring", Text: "This is a link shortener. A short link has a key after the slash."}.render()
)

type page struct {
	Title, Text string
	Destination string
	// Linked is false for the schemes that a template makes no link of.
	Linked      bool
	Others      []string
	AskToOpen   bool
	AskPassword bool
	Mistake     string
}

// Notice is a fixed answer to a visitor, made once in both of its forms.
type Notice struct {
	status        int
	text          string
	page, problem []byte
}

// NewNotice prepares a problem as a page and as JSON.
func NewNotice(problem *api.Problem) Notice {
	var asJSON bytes.Buffer
	encode(&asJSON, problem)
	return Notice{status: problem.Status, text: problem.Detail, page: page{Title: problem.Title, Text: problem.Detail}.render(), problem: asJSON.Bytes()}
}

// Titled gives the page another title than the name of its status.
func (n Notice) Titled(title string) Notice {
	n.page = page{Title: title, Text: n.text}.render()
	return n
}

// Send answers a browser with the page, and anything else with the JSON.
func (n Notice) Send(ctx *fasthttp.RequestCtx) {
	if wantsPage(ctx) {
		sendPage(ctx, n.status, n.page)
	} else {
		Bytes(ctx, n.status, problemType, n.problem)
	}
}

// SendAs answers with the notice's status and an admin's own page, which may run no script: the console shares its origin.
func (n Notice) SendAs(ctx *fasthttp.RequestCtx, html []byte) {
	sendPage(ctx, n.status, html)
	ctx.Response.Header.Set("Content-Security-Policy", "script-src 'none'; object-src 'none'; frame-ancestors 'none'")
}

// ConfirmField is in the form that AskToOpen sends.
const ConfirmField = "shortring-open"

// AskToOpen answers what may be a bot, for a link that opens only so many times. A person can go on.
func AskToOpen(ctx *fasthttp.RequestCtx) {
	sendPage(ctx, http.StatusOK, openPage)
}

// Home answers a visit that has no key.
func Home(ctx *fasthttp.RequestCtx) {
	sendPage(ctx, http.StatusOK, homePage)
}

// AskPassword answers with the form, which says nothing of the link.
func AskPassword(ctx *fasthttp.RequestCtx, status int, mistake string) {
	sendPage(ctx, status, page{Title: "Password needed", Text: "This link is protected by a password.", AskPassword: true, Mistake: mistake}.render())
}

// Preview answers a browser with a page, and anything else with JSON.
func Preview(ctx *fasthttp.RequestCtx, preview api.Preview) {
	if !wantsPage(ctx) {
		JSON(ctx, http.StatusOK, preview)
		return
	}
	shown := page{
		Title: "Where this link leads", Text: "It leads to " + preview.Host + ", at this address:",
		Destination: preview.LongURL, Linked: link.Web(preview.LongURL), Others: preview.OtherURLs,
	}
	switch {
	case preview.PasswordProtected:
		shown.Text = "This link is protected by a password, so its destination is not shown."
	case preview.LongURL == "":
		shown.Text = "This link opens only so many times, so its destination is not shown."
	case preview.Host == "":
		shown.Text = "It leads to this address:"
	}
	sendPage(ctx, http.StatusOK, shown.render())
}

func wantsPage(ctx *fasthttp.RequestCtx) bool {
	ctx.Response.Header.Set("Vary", "Accept")
	return bytes.Contains(ctx.Request.Header.Peek("Accept"), []byte("text/html"))
}

func sendPage(ctx *fasthttp.RequestCtx, status int, html []byte) {
	// No form-action, which browsers would also hold against the redirect that follows a password.
	ctx.Response.Header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	ctx.Response.Header.Set("Referrer-Policy", "no-referrer") // the key may be a secret
	Bytes(ctx, status, "text/html; charset=utf-8", html)
}

func (p page) render() []byte {
	var html bytes.Buffer
	if err := pageTemplate.Execute(&html, p); err != nil {
		panic(fmt.Errorf("render a page: %w", err))
	}
	return html.Bytes()
}
