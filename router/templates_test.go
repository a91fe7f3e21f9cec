package router_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/routertest"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

// startWithEveryPage starts a router that has a link for each page that visitors can see.
func startWithEveryPage(t *testing.T, dir string) *routertest.Node {
	t.Helper()
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.TemplatesDir = dir })
	for _, call := range [][2]string{
		{"links", `{"url": "https://example.com/?a=<b>", "alias": "plain"}`},
		{"links", `{"url": "https://example.org/", "alias": "other"}`},
		{"links", `{"url": "https://example.com/", "alias": "locked", "password": "open sesame"}`},
		{"links", `{"url": "https://example.com/", "alias": "once", "max_clicks": 1}`},
		{"links", `{"url": "https://example.com/", "alias": "old", "expires_at": "2090-01-01"}`},
		{"links", `{"url": "https://example.com/", "alias": "soon", "starts_at": "2200-01-01T00:00:00Z"}`},
		{"links", `{"url": "https://bad.example/", "alias": "bad"}`},
		{"blocks", `{"host": "bad.example"}`},
		{"domains", `{"host": "go.example", "not_found_page": "<p>the domain's own"}`},
	} {
		made := node.Do(http.MethodPost, "/api/v1/"+call[0], call[1], "Authorization", "Bearer "+node.Token)
		testkit.Equal(t, made.Body, made.Status, http.StatusCreated)
	}
	node.SetClock(node.Now().AddDate(100, 0, 0))
	return node
}

func TestVisitorsPagesHaveTheLookThatTheirPolicyAllows(t *testing.T) {
	node := startWithEveryPage(t, "")
	for _, path := range []string{"/", "/nothing", "/old", "/soon", "/bad", "/locked", "/once", "/plain+", "/favicon.ico"} {
		page := node.Do(http.MethodGet, path, "", "Accept", "text/html")
		_, style, _ := strings.Cut(page.Body, "<style>")
		style, _, _ = strings.Cut(style, "</style>")
		hash := sha256.Sum256([]byte(style))
		testkit.Equal(t, path+" has the look", style == reply.Look, true)
		testkit.Equal(t, path+" policy", page.Header.Get("Content-Security-Policy"),
			"default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(hash[:])+"'; frame-ancestors 'none'")
	}
}

func TestTemplatesReplaceVisitorsPages(t *testing.T) {
	manual, err := os.ReadFile(testkit.RepoFile("docs/templates.md"))
	testkit.Must(t, err)
	node := startWithEveryPage(t, folderOf(t, map[string]string{
		"_frame.html":    `<h1>Ours</h1>{{block "text" .}}{{end}}`,
		"not-found.html": "\ufeff" + `{{template "_frame.html" .}}{{define "text"}}nicht gefunden{{end}}`,
		"expired.html":   `{{template "_frame.html" .}}{{define "text"}}vorbei{{end}}`,
		"other.html":     "{{.Kind}} {{.Status}} {{.Title}}",
		"password.html":  string(regexp.MustCompile("(?s)```html\n(.*?)```").FindSubmatch(manual)[1]),
		"preview.html":   `to {{.Destination}}{{if eq .Destination "https://example.org/"}}{{index .Others 3}}{{end}}`,
	}))
	for _, test := range []struct {
		host, path, posted, want string
		status                   int
		builtIn                  bool
	}{
		{path: "/nothing", status: 404, want: "^<h1>Ours</h1>nicht gefunden$"},
		{path: "/old", status: 410, want: "^<h1>Ours</h1>vorbei$"},
		{path: "/bad", status: 410, want: "^blocked 410 Warning"},
		{path: "/soon", status: 403, want: "^early 403 Not open yet$"},
		{path: "/", status: 200, want: "^home 200"},
		{path: "/plain+", status: 200, want: `^to https://example.com/\?a=&lt;b&gt;$`},
		{path: "/other+", status: 200, want: "It leads to example.org", builtIn: true},
		{path: "/once", status: 200, want: reply.ConfirmField, builtIn: true},
		{path: "/locked", status: 200, want: "For Example's customers"},
		{path: "/locked", posted: "password=guess", status: 403, want: "(?s)customers.*That is not the password"},
		{host: "go.example", path: "/nothing", status: 404, want: "^<p>the domain's own$"},
	} {
		method := http.MethodGet
		if test.posted != "" {
			method = http.MethodPost
		}
		page := node.Do(method, test.path, test.posted, "Accept", "text/html", "Host", test.host, "Content-Type", "application/x-www-form-urlencoded")
		if page.Status != test.status || !regexp.MustCompile(test.want).MatchString(page.Body) {
			t.Errorf("%s: got %d %.200q, want %d %q", test.path, page.Status, page.Body, test.status, test.want)
		}
		testkit.Equal(t, test.path+" has the policy of an own page", strings.HasPrefix(page.Header.Get("Content-Security-Policy"), "script-src 'none';"), !test.builtIn)
	}
	testkit.Equal(t, "for a program", node.Visit("/nothing").Header.Get("Content-Type"), "application/problem+json")
}

func TestTemplatesAreCheckedAtTheStart(t *testing.T) {
	for _, test := range []struct{ file, content, failure, warning string }{
		{file: "expired.html", content: "a\n{{if}}", failure: "expired.html:2:"},
		{file: "other.html", content: "a\n\n{{.Key}}", failure: "other.html:3:"},
		{file: "preview.html", content: "a\n{{range .Others}}{{.URL}}{{end}}", failure: "preview.html:2:"},
		{file: "blocked.html", content: "a\n{{template \"_gone.html\"}}", failure: "blocked.html:2:"},
		{file: "blocked.html", content: "a\ngr\xf6\xdfer", failure: "blocked.html:2: the text is not UTF-8"},
		{file: "blocked.html", content: "\n", failure: "blocked.html gives an empty page"},
		{file: "blocked.html", content: strings.Repeat("a", 1<<20+1), failure: "blocked.html is over the limit"},
		{file: "password.html", content: `<form method="post"><input name="pass"></form><input name="password">`, failure: `password.html needs a <form`},
		{file: "password.html", content: `<form><input name="password"></form>`, failure: `method="post"`},
		{file: "password.html", content: `<form method="post" action="/"><input name="password"></form>`, failure: "no action"},
		{file: "password.html", content: `{{or .Mistake "a"}}{{if not .Mistake}}<form method="post"><input name="password"></form>{{end}}`, failure: "needs a <form"},
		{file: "password.html", content: `<FORM METHOD=POST><INPUT NAME=password>`},
		{file: "open.html", content: "a", failure: reply.ConfirmField},
		{file: "404.html", content: "{{", warning: "file=404.html"},
		{file: "other.html", content: "<script>1</script>", warning: "has a script"},
		{file: ".DS_Store", content: "\x00"},
	} {
		var log bytes.Buffer
		_, err := reply.NewPages(folderOf(t, map[string]string{test.file: test.content}), slog.New(slog.NewTextHandler(&log, nil)))
		if (err == nil) != (test.failure == "") || err != nil && !strings.Contains(err.Error(), test.failure) {
			t.Errorf("%s %.60q: got %v, want %q", test.file, test.content, err, test.failure)
		}
		if (log.Len() == 0) != (test.warning == "") || !strings.Contains(log.String(), test.warning) {
			t.Errorf("%s: logged %q, want %q", test.file, log.String(), test.warning)
		}
	}
}
