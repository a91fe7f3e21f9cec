package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/valyala/fasthttp"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/basepath"
	"shortring/router/internal/edge/reply"
)

//go:embed pages/*.html static
var embedded embed.FS

// contentSecurityPolicy lets a page load and post only to its own origin, and forbids inline code and framing.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// frame holds the data that every page needs, such as its title and the signed-in user.
type frame struct {
	Title string
	// Path is the path at which a GET returns the page.
	Path string
	// Section is the menu entry that the page belongs to.
	Section string
	// User is the zero value if nobody is signed in.
	User      access.User
	CSRFToken string
	Zone      *time.Location
	// Reloads is true if the script may reload the page, because doing so repeats no change.
	Reloads     bool
	Done        string
	Query, Form *form
	// Warnings are the warnings of the cluster's routers. Only admins get them.
	Warnings []string
}

// view is the data that a template receives: the common frame, and the page's own data.
type view[T any] struct {
	frame
	Page T
}

// done holds the messages with which a page confirms the change that led to it. The URL only selects a message by its
// key, so a crafted URL cannot put its own text on a page.
var done = map[string]string{
	"saved": "Saved.", "added": "Added.", "removed": "Removed.", "revoked": "The token is revoked.",
	"ended": "The session has ended.", "ended-others": "All your other sessions have ended.",
	"delete":  "Deleted. You can find and restore deleted links with the State filter.",
	"restore": "Restored.", "erase": "Erased for good.",
	"disable": "Disabled.", "enable": "Enabled.", "tag": "Tags added.", "untag": "Tags removed.",
	"renamed": "Renamed.", "renamed-none": "No link that you may edit had the old name, so nothing has changed.",
	"passed-on": "Passed on.", "move": "Moved.",
	"reverted": "Reverted.", "reclaimed": "The alias is reclaimed.", "password": "Your password is set.",
	"open": "The prefix is open.", "seal": "The prefix is sealed.", "out": "You are signed out.",
}

// render sends a page to someone who is signed in.
func render[T any](c *call, name, section, title string, page T) error {
	user := c.Caller.User
	send(c.HTTP, max(c.form.status(), c.query.status()), name, view[T]{Page: page, frame: frame{
		Title: title, Path: "/admin/" + name, Section: section, User: user,
		CSRFToken: c.session.CSRFToken, Zone: c.zone, Reloads: !c.HTTP.IsPost(), Done: done[c.query.Get("done")],
		Query: c.query, Form: c.form, Warnings: c.warnings,
	}})
	return nil
}

// send renders the named template as the response. It panics if the template fails.
func send[T any](ctx *fasthttp.RequestCtx, status int, name string, content view[T]) {
	var html bytes.Buffer
	err := pages()[name].Execute(&html, content)
	if err == nil && (content.Form.Failed() || content.Query.Failed()) {
		// The first rendering found out whether the page has a field for the error. The second rendering uses that to
		// show the error either beside the field or at the top of the page.
		html.Reset()
		err = pages()[name].Execute(&html, content)
	}
	if err != nil {
		panic(fmt.Errorf("render the page %s: %w", name, err))
	}
	reply.Bytes(ctx, status, "text/html; charset=utf-8", basepath.AddToPage(ctx, html.Bytes()))
}

// pages returns the templates by name. They are parsed on first use, because many routers never serve a page.
var pages = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("_layout.html").Funcs(functions).ParseFS(embedded, "pages/_*.html"))
	files, _ := fs.Glob(embedded, "pages/[a-z]*.html")
	parsed := map[string]*template.Template{}
	for _, file := range files {
		parsed[strings.TrimSuffix(path.Base(file), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(embedded, file))
	}
	return parsed
})

var functions = template.FuncMap{
	"address": address, "sentence": sentence, "number": number, "join": strings.Join, "choices": choicesOf, "state": stateOf,
	"brief": brief, "fewTags": fewTags, "named": named, "change": change,
	"displayHost": link.DisplayHost, "displayHosts": link.DisplayHosts, "displayURL": link.DisplayURL,
	"describeHost": link.DescribeHost,
	"static":       func(name string) string { return staticPath + name + "?" + staticFiles[staticPath+name].version },
	"percent":      func(ratio float64) string { return fmt.Sprintf("%.1f%%", 100*ratio) },
	"linkTo":       func(path, key, domain string) string { return address(path, "key", key, "domain", domain) },
}

func number(n int64) string {
	return message.NewPrinter(language.English).Sprint(n)
}

// sentence capitalizes the text and ends it with a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return strings.TrimSuffix(string(unicode.ToUpper(first))+text[size:], ".") + "."
}

// brief removes a leading "https://" and truncates the text, so that a page with many long URLs stays small.
func brief(text string) string {
	const most = 90
	text = strings.TrimPrefix(text, "https://")
	if utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most]) + "…"
	}
	return text
}

// named returns a short URL for display: with its host in Unicode, without its scheme, and truncated if it is long.
func named(shortURL string) string {
	return brief(strings.TrimPrefix(link.DisplayURL(shortURL), "http://"))
}

// someTags holds the tags that fit in a row of a list, and the number of tags that do not fit.
type someTags struct {
	Shown []string
	More  int
}

func fewTags(tags []string) (few someTags) {
	const most = 3
	const mostBytes = 60
	room := mostBytes
	for _, tag := range tags {
		if len(few.Shown) == most || len(tag) > room {
			few.More++
		} else {
			few.Shown = append(few.Shown, tag)
			room -= len(tag)
		}
	}
	return few
}

// stateOf returns the state that pages show for a link. It is more specific than the API's state.
func stateOf(link api.Link) string {
	switch {
	case link.State == "disabled" && link.TakenDown:
		return "taken down"
	case link.State != "active":
		return link.State
	case link.Expired:
		return "expired"
	case link.StartsAt.After(time.Now()):
		return "not open yet"
	case link.ClicksLeft != nil && *link.ClicksLeft == 0:
		return "used up"
	}
	return link.State
}

// Day formats the date of t in the viewer's time zone.
func (f frame) Day(t time.Time) string { return t.In(cmp.Or(f.Zone, time.UTC)).Format("2 Jan 2006") }

// Time formats the date and time of t in the viewer's time zone.
func (f frame) Time(t time.Time) string {
	return f.Day(t) + t.In(cmp.Or(f.Zone, time.UTC)).Format(", 15:04")
}

const staticPath = "/admin/static/"

type staticFile struct {
	contentType, version string
	content              []byte
}

var staticFiles = func() map[string]staticFile {
	files := map[string]staticFile{}
	entries, _ := embedded.ReadDir("static")
	for _, entry := range entries {
		content, _ := embedded.ReadFile("static/" + entry.Name())
		if path.Ext(entry.Name()) == ".css" {
			content = append([]byte(reply.Look), content...)
		}
		files[staticPath+entry.Name()] = staticFile{
			contentType: mime.TypeByExtension(path.Ext(entry.Name())), content: content,
			version: fmt.Sprintf("%.4x", sha256.Sum256(content)),
		}
	}
	return files
}()

func (f staticFile) send(ctx *fasthttp.RequestCtx) error {
	reply.Bytes(ctx, http.StatusOK, f.contentType, f.content)
	// The file may be cached only if it is the version that was asked for. During an upgrade, a page from another
	// router may ask for a version that this router does not have.
	if string(ctx.URI().QueryString()) == f.version {
		ctx.Response.Header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	return nil
}
