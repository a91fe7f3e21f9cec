package reply

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"log/slog"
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

// ConfirmField is in the form that AskToOpen sends.
const ConfirmField = "shortring-open"

// ownPolicy lets an operator's or an admin's page run no script: the console shares its origin.
const ownPolicy = "script-src 'none'; object-src 'none'; frame-ancestors 'none'"

var builtIn = func() layout {
	hash := sha256.Sum256([]byte(Look))
	return layout{
		template: template.Must(template.New("page").Parse(pageSource)),
		// No form-action, which browsers would also hold against the redirect that follows a password.
		policy: "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'; frame-ancestors 'none'",
	}
}()

// page is what a template is given. Operators rely on its names, which docs/templates.md lists.
type page struct {
	Kind        string
	Status      int
	Title, Text string
	Destination string
	// Linked is false for the schemes that a template makes no link of.
	Linked  bool
	Others  []string
	Mistake string
}

func (page) Look() template.CSS { return template.CSS(Look) }

type layout struct {
	template *template.Template
	policy   string
}

// built is a page that is ready to send.
type built struct {
	status int
	policy string
	html   []byte
}

func (l layout) build(shown page) (built, error) {
	var html bytes.Buffer
	err := l.template.Execute(&html, shown)
	return built{status: shown.Status, policy: l.policy, html: html.Bytes()}, err
}

func (b built) send(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set("Content-Security-Policy", b.policy)
	ctx.Response.Header.Set("Referrer-Policy", "no-referrer") // the key may be a secret
	Bytes(ctx, b.status, "text/html; charset=utf-8", b.html)
}

// Pages are those that visitors meet. All but a preview are built at the start.
type Pages struct {
	notices                             [noticeCount]built
	problems                            [noticeCount][]byte
	home, open, password, wrongPassword built
	preview                             layout
	logger                              *slog.Logger
}

// NewPages takes the templates in dir, if there is one, in place of the built-in pages.
func NewPages(dir string, logger *slog.Logger) (*Pages, error) {
	own, err := readTemplates(dir, logger)
	if err != nil {
		return nil, err
	}
	p := &Pages{preview: own.layoutOf("preview"), logger: logger}
	build := func(shown page) (ready built) {
		if err == nil {
			ready, err = own.build(shown)
		}
		return ready
	}
	for n := range noticeCount {
		var asJSON bytes.Buffer
		encode(&asJSON, api.Errorf(notices[n].Status, "%s", notices[n].Text))
		p.notices[n], p.problems[n] = build(n.page()), asJSON.Bytes()
	}
	p.home = build(page{Kind: "home", Status: http.StatusOK, Title: "shortring", Text: "This is a link shortener. A short link has a key after the slash."})
	p.open = build(page{Kind: "open", Status: http.StatusOK, Title: "Open this link", Text: "This link opens only so many times, and a preview does not count as one."})
	ask := page{Kind: "password", Status: http.StatusOK, Title: "Password needed", Text: "This link is protected by a password."}
	p.password = build(ask)
	ask.Status, ask.Mistake = http.StatusForbidden, "That is not the password."
	p.wrongPassword = build(ask)
	for _, sample := range []api.Preview{
		{}, {PasswordProtected: true}, {LongURL: "tel:1"}, {LongURL: "https://example.com/", Host: "example.com"},
		{LongURL: "https://example.com/", Host: "example.com", OtherURLs: []string{"https://example.org/"}},
	} {
		build(previewPage(sample))
	}
	return p, err
}

// Send answers a browser with the notice's page, and anything else with JSON.
func (p *Pages) Send(ctx *fasthttp.RequestCtx, n Notice) {
	if wantsPage(ctx) {
		p.notices[n].send(ctx)
	} else {
		Bytes(ctx, notices[n].Status, problemType, p.problems[n])
	}
}

// SendAs answers with the notice's status and a domain's own page.
func (n Notice) SendAs(ctx *fasthttp.RequestCtx, html []byte) {
	built{status: notices[n].Status, policy: ownPolicy, html: html}.send(ctx)
}

// AskToOpen answers what may be a bot, for a link that opens only so many times. A person can go on.
func (p *Pages) AskToOpen(ctx *fasthttp.RequestCtx) { p.open.send(ctx) }

// Home answers a visit that has no key.
func (p *Pages) Home(ctx *fasthttp.RequestCtx) { p.home.send(ctx) }

// AskPassword answers with the form, which says nothing of the link.
func (p *Pages) AskPassword(ctx *fasthttp.RequestCtx) { p.password.send(ctx) }

// RefusePassword answers with the form again.
func (p *Pages) RefusePassword(ctx *fasthttp.RequestCtx) { p.wrongPassword.send(ctx) }

// Preview answers a browser with a page, and anything else with JSON.
func (p *Pages) Preview(ctx *fasthttp.RequestCtx, preview api.Preview) {
	if !wantsPage(ctx) {
		JSON(ctx, http.StatusOK, preview)
		return
	}
	ready, err := p.preview.build(previewPage(preview))
	if err != nil {
		p.logger.Warn("a template failed, and the built-in page was sent", "cause", err)
		if ready, err = builtIn.build(previewPage(preview)); err != nil {
			panic(fmt.Errorf("render a page: %w", err))
		}
	}
	ready.send(ctx)
}

func previewPage(preview api.Preview) page {
	shown := page{
		Kind: "preview", Status: http.StatusOK, Title: "Where this link leads", Text: "It leads to " + preview.Host + ", at this address:",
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
	return shown
}

func wantsPage(ctx *fasthttp.RequestCtx) bool {
	ctx.Response.Header.Set("Vary", "Accept")
	return bytes.Contains(ctx.Request.Header.Peek("Accept"), []byte("text/html"))
}
