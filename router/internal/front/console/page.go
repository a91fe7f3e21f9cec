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
	"shortring/router/internal/edge/reply"
)

//go:embed pages/*.html static
var embedded embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// frame is what every page has around it.
type frame struct {
	Title string
	// Path is where the page is found by a GET.
	Path string
	// Section is the entry of the menu that the page is under.
	Section string
	// User is the zero value where nobody is signed in.
	User  access.User
	Guard string
	Zone  *time.Location
	// Reloads says that the page may be asked for again without doing anything twice.
	Reloads     bool
	Done        string
	Query, Form *form
	// Warnings are those of the cluster's routers. Only admins get them.
	Warnings []string
}

type view[T any] struct {
	frame
	Page T
}

// done has what a page may say of the change that led to it. A URL picks one, and so can put no words of its own on a page.
var done = map[string]string{
	"saved": "Saved.", "added": "Added.", "removed": "Removed.", "revoked": "The token is revoked.",
	"ended": "The session has ended.", "ended-others": "All your other sessions have ended.",
	"delete": "Deleted. You can find and restore deleted links with the State filter.", "restore": "Restored.", "erase": "Erased for good.",
	"disable": "Disabled.", "enable": "Enabled.", "tag": "Tags added.", "untag": "Tags removed.",
	"open": "The prefix is open.", "seal": "The prefix is sealed.", "out": "You are signed out.",
}

// render sends a page to someone who is signed in.
func render[T any](c *call, name, section, title string, page T) error {
	user := c.Caller.User
	send(c.HTTP, max(c.form.status(), c.query.status()), name, view[T]{Page: page, frame: frame{
		Title: title, Path: "/admin/" + name, Section: section, User: user,
		Guard: c.session.Guard, Zone: c.zone, Reloads: !c.HTTP.IsPost(), Done: done[c.query.Get("done")], Query: c.query, Form: c.form,
		Warnings: c.warnings,
	}})
	return nil
}

func send[T any](ctx *fasthttp.RequestCtx, status int, name string, content view[T]) {
	var html bytes.Buffer
	err := pages()[name].Execute(&html, content)
	if err == nil && (content.Form.Failed() || content.Query.Failed()) {
		// Only now is it known whether the error has a field to stand beside, or must head the page.
		html.Reset()
		err = pages()[name].Execute(&html, content)
	}
	if err != nil {
		panic(fmt.Errorf("render the page %s: %w", name, err))
	}
	reply.Bytes(ctx, status, "text/html; charset=utf-8", html.Bytes())
}

// pages are parsed when the first is asked for, which on many routers is never.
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
	"address": address, "sentence": sentence, "number": number, "join": strings.Join, "choices": choicesOf, "state": stateOf, "brief": brief,
	"fewTags": fewTags, "named": named,
	"static":  func(name string) string { return staticPath + name + "?" + staticFiles[staticPath+name].version },
	"percent": func(ratio float64) string { return fmt.Sprintf("%.1f%%", 100*ratio) },
	"linkTo":  func(path, key, domain string) string { return address(path, "key", key, "domain", domain) },
}

func number(n int64) string {
	return message.NewPrinter(language.English).Sprint(n)
}

func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	return strings.TrimSuffix(string(unicode.ToUpper(first))+text[size:], ".") + "."
}

// brief keeps a list of long URLs light.
func brief(text string) string {
	const most = 90
	if text = strings.TrimPrefix(text, "https://"); utf8.RuneCountInString(text) > most {
		return string([]rune(text)[:most]) + "…"
	}
	return text
}

// named returns a short link as people write one.
func named(shortURL string) string {
	return brief(strings.TrimPrefix(shortURL, "http://"))
}

// someTags is those that have room in a row of a list, and how many have not.
type someTags struct {
	Shown []string
	More  int
}

func fewTags(tags []string) (few someTags) {
	const most, mostBytes = 3, 60
	room := mostBytes
	for _, tag := range tags {
		if len(few.Shown) == most || len(tag) > room {
			few.More++
		} else {
			few.Shown, room = append(few.Shown, tag), room-len(tag)
		}
	}
	return few
}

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

// Day and Time spell a time in the viewer's zone.
func (f frame) Day(t time.Time) string { return t.In(cmp.Or(f.Zone, time.UTC)).Format("2 Jan 2006") }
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
			contentType: mime.TypeByExtension(path.Ext(entry.Name())), content: content, version: fmt.Sprintf("%.4x", sha256.Sum256(content)),
		}
	}
	return files
}()

func (f staticFile) send(ctx *fasthttp.RequestCtx) error {
	// In an upgrade, another router's page may ask for a version that this one lacks.
	if reply.Bytes(ctx, http.StatusOK, f.contentType, f.content); string(ctx.URI().QueryString()) == f.version {
		ctx.Response.Header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	return nil
}
