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

// Look is the style sheet that the visitors' pages share with the console.
//
//go:embed look.css
var Look string

// ConfirmField is the name of the field that the form of AskToOpen posts when a person confirms.
const ConfirmField = "shortring-open"

// FindQuery is the query with which a visit to a missing key asks for the console's page about that key. A link to
// "?" and this query keeps the visit's path, so one page serves for every key.
const FindQuery = "shortring-find"

// searchMark stands in the built-in home page for the address of the OpenSearch description, which depends on the base
// path.
const searchMark = "OPENSEARCH-DESCRIPTION"

// customPagePolicy is the Content-Security-Policy of pages that an operator or an admin supplies. It forbids scripts,
// because these pages have the same origin as the console.
const customPagePolicy = "script-src 'none'; object-src 'none'; frame-ancestors 'none'"

// builtIn is the layout of every page for which the operator has no template.
var builtIn = func() layout {
	hash := sha256.Sum256([]byte(Look))
	return layout{
		template: template.Must(template.New("page").Parse(pageSource)),
		// The policy has no form-action, because browsers would also apply that to the redirect that follows a correct
		// password.
		policy: "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'; frame-ancestors 'none'",
	}
}()

// page is the data that a template receives. Operators' templates rely on its field names, which docs/templates.md
// lists.
type page struct {
	Kind        string
	Status      int
	Title, Text string
	Destination string
	// Linked is true if the template may show Destination as a hyperlink. It is false for schemes other than HTTP and
	// HTTPS.
	Linked  bool
	Others  []string
	Mistake string
	// Find is the address of a link to the console's page about a missing key, or empty if there is to be no link.
	Find string
}

func (page) SearchMark() string { return searchMark }

func (page) Look() template.CSS { return template.CSS(Look) }

// layout is a template, with the Content-Security-Policy that its pages are sent with.
type layout struct {
	template *template.Template
	policy   string
}

// renderedPage is a page that is ready to send.
type renderedPage struct {
	status int
	policy string
	html   []byte
}

func (l layout) render(shown page) (renderedPage, error) {
	var html bytes.Buffer
	err := l.template.Execute(&html, shown)
	return renderedPage{status: shown.Status, policy: l.policy, html: html.Bytes()}, err
}

func (b renderedPage) send(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set("Content-Security-Policy", b.policy)
	// Send no referrer to other sites, because the key in this page's URL may be a secret.
	ctx.Response.Header.Set("Referrer-Policy", "no-referrer")
	Bytes(ctx, b.status, "text/html; charset=utf-8", b.html)
}

// Pages holds the pages that visitors can see. All of them but the preview are rendered once, by NewPages.
type Pages struct {
	notices                             [noticeCount]renderedPage
	problems                            [noticeCount][]byte
	home, open, password, wrongPassword renderedPage
	notFoundWithLink                    renderedPage
	preview                             layout
	logger                              *slog.Logger
}

// NewPages renders the pages. If dir is not empty, the templates in it replace the built-in pages. It returns an error
// if a template cannot produce a usable page.
func NewPages(dir string, logger *slog.Logger) (*Pages, error) {
	custom, err := readTemplates(dir, logger)
	if err != nil {
		return nil, err
	}
	p := &Pages{preview: custom.layoutOf("preview"), logger: logger}
	render := func(shown page) (ready renderedPage) {
		if err == nil {
			ready, err = custom.render(shown)
		}
		return ready
	}
	for n := range noticeCount {
		var asJSON bytes.Buffer
		encode(&asJSON, api.Errorf(notices[n].Status, "%s", notices[n].Text))
		p.notices[n] = render(n.page())
		p.problems[n] = asJSON.Bytes()
	}
	withLink := NotFound.page()
	withLink.Find = "?" + FindQuery
	p.notFoundWithLink = render(withLink)
	p.home = render(page{
		Kind: "home", Status: http.StatusOK, Title: "shortring",
		Text: "This is a link shortener. A short link has a key after the slash.",
	})
	p.open = render(page{
		Kind: "open", Status: http.StatusOK, Title: "Open this link",
		Text: "Press the button to go on. It keeps mail scanners and previews from opening the link before you do.",
	})
	ask := page{
		Kind: "password", Status: http.StatusOK, Title: "Password needed",
		Text: "This link is protected by a password.",
	}
	p.password = render(ask)
	ask.Status = http.StatusForbidden
	ask.Mistake = "That is not the password."
	p.wrongPassword = render(ask)
	// Render a sample of each kind of preview, so that a faulty template is reported at the start.
	for _, sample := range []api.Preview{
		{}, {PasswordProtected: true}, {LongURL: "tel:1"}, {LongURL: "https://example.com/", Host: "example.com"},
		{LongURL: "https://example.com/", Host: "example.com", OtherURLs: []string{"https://example.org/"}},
	} {
		render(previewPage(sample))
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

// SendAs answers with the notice's status, and with a domain's custom page as the body.
func (n Notice) SendAs(ctx *fasthttp.RequestCtx, html []byte) {
	renderedPage{status: notices[n].Status, policy: customPagePolicy, html: html}.send(ctx)
}

// AskToOpen answers with a page that asks for confirmation. It is sent for a link with confirm, and when a visitor who
// may be a bot opens a link with a limited number of clicks. A person can continue by pressing the page's button.
func (p *Pages) AskToOpen(ctx *fasthttp.RequestCtx) { p.open.send(ctx) }

// Home answers with the home page, for a visit whose path has no key. search is the address of the OpenSearch
// description.
func (p *Pages) Home(ctx *fasthttp.RequestCtx, search string) {
	home := p.home
	home.html = bytes.Replace(home.html, []byte(searchMark), []byte(template.HTMLEscapeString(search)), 1)
	home.send(ctx)
}

// NotFoundWithLink answers a browser with the page of NotFound, which here also links to the console's page about the
// key.
func (p *Pages) NotFoundWithLink(ctx *fasthttp.RequestCtx) {
	ctx.Response.Header.Set("Vary", "Accept")
	p.notFoundWithLink.send(ctx)
}

// AskPassword answers with the password form, which reveals nothing about the link.
func (p *Pages) AskPassword(ctx *fasthttp.RequestCtx) { p.password.send(ctx) }

// RefusePassword answers with status 403 and the password form, which says that the password was wrong.
func (p *Pages) RefusePassword(ctx *fasthttp.RequestCtx) { p.wrongPassword.send(ctx) }

// Preview shows where a link leads. It answers a browser with a page, and any other client with JSON.
func (p *Pages) Preview(ctx *fasthttp.RequestCtx, preview api.Preview) {
	if !wantsPage(ctx) {
		JSON(ctx, http.StatusOK, preview)
		return
	}
	ready, err := p.preview.render(previewPage(preview))
	if err != nil {
		p.logger.Warn("a template failed, and the built-in page was sent", "cause", err)
		ready, err = builtIn.render(previewPage(preview))
		if err != nil {
			panic(fmt.Errorf("render a page: %w", err))
		}
	}
	ready.send(ctx)
}

func previewPage(preview api.Preview) page {
	shown := page{
		Kind: "preview", Status: http.StatusOK, Title: "Where this link leads",
		Text:        "It leads to " + link.DescribeHost(preview.Host) + ", at this address:",
		Destination: preview.LongURL, Linked: link.Web(preview.LongURL), Others: preview.OtherURLs,
	}
	switch {
	case preview.PasswordProtected:
		shown.Text = "This link is protected by a password, so its destination is not shown."
	case preview.LongURL == "":
		shown.Text = "This link shows its destination only to those who open it."
	case preview.Host == "":
		shown.Text = "It leads to this address:"
	}
	return shown
}

// wantsPage reports whether the client accepts HTML. It also marks the response as depending on the Accept header.
func wantsPage(ctx *fasthttp.RequestCtx) bool {
	ctx.Response.Header.Set("Vary", "Accept")
	return AcceptsHTML(ctx)
}

// AcceptsHTML reports whether the client asks for a page, as a browser does when a person opens an address.
func AcceptsHTML(ctx *fasthttp.RequestCtx) bool {
	return bytes.Contains(ctx.Request.Header.Peek("Accept"), []byte("text/html"))
}
