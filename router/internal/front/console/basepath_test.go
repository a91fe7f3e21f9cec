package console_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"
	"golang.org/x/net/html"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
	"shortring/router/internal/front/console"
)

const basePath = "/tools/s"

// crawler is a client with a real cookie jar, which reaches the console through a proxy. It fails the test if a reply
// has a URL or a cookie that is outside the base path.
type crawler struct {
	site
	origin    string
	client    *http.Client
	csrfToken string
	// found holds the addresses that pages link to or load, and seen holds those that have been put in found.
	found []string
	seen  map[string]bool
}

// startCrawler starts a router behind a proxy. Like nginx by default, the proxy replaces the Host header.
func startCrawler(t *testing.T, strips bool, options ...func(*router.Config)) *crawler {
	t.Helper()
	proxy := httptest.NewUnstartedServer(nil)
	origin := "http://" + proxy.Listener.Addr().String()
	s := startSite(t, append(options, withPublic, func(config *router.Config) { config.BaseURL = origin + basePath })...)
	target, err := url.Parse(s.URL)
	testkit.Must(t, err)
	proxy.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	if strips {
		proxy.Config.Handler = http.StripPrefix(basePath, proxy.Config.Handler)
	}
	proxy.Start()
	t.Cleanup(proxy.Close)
	client := proxy.Client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client.Jar, err = cookiejar.New(nil)
	testkit.Must(t, err)
	return &crawler{site: s, origin: origin, client: client, seen: map[string]bool{}}
}

// send makes a request to a path that includes the base path, checks the reply, and returns the reply's status.
func (c *crawler) send(method, path, contentType, body string) int {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.origin+path, strings.NewReader(body))
	testkit.Must(c.t, err)
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Origin", c.origin)
	response, err := c.client.Do(request)
	testkit.Must(c.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	testkit.Must(c.t, err)
	for _, cookie := range response.Cookies() {
		testkit.Equal(c.t, path+": path of the cookie "+cookie.Name, cookie.Path, basePath+cookiePath(cookie))
	}
	c.checkURL(request.URL, response.Header.Get("Location"), true)
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/html") {
		c.checkPage(request.URL, string(content))
	}
	return response.StatusCode
}

func (c *crawler) post(path, fields string) int {
	c.t.Helper()
	return c.send(http.MethodPost, basePath+path, "application/x-www-form-urlencoded", "guard="+c.csrfToken+"&"+fields)
}

// checkPage checks every attribute that may hold a URL, including any that the console does not use yet.
func (c *crawler) checkPage(at *url.URL, page string) {
	c.t.Helper()
	document, err := html.Parse(strings.NewReader(page))
	testkit.Must(c.t, err)
	for node := range document.Descendants() {
		if attribute(node, "name") == "guard" {
			c.csrfToken = attribute(node, "value")
		}
		for _, attr := range node.Attr {
			switch {
			case attribute(node, "id") == "bookmarklet" && attr.Key == "href":
				script, _ := url.PathUnescape(attr.Val)
				if !strings.Contains(script, c.origin+basePath+"/admin/links") {
					c.t.Errorf("the bookmarklet is %s", attr.Val)
				}
			case attribute(node, "rel") == "expect":
				// It names a place in the page itself, and loads nothing.
			case attr.Key == "href" || attr.Key == "src":
				c.checkURL(at, attr.Val, true)
			case attr.Key == "action" || attr.Key != "value" && strings.HasPrefix(attr.Val, "/"):
				c.checkURL(at, attr.Val, false)
			}
		}
	}
}

// checkURL checks that a reference leads to another site or stays under the base path. If toFetch is set, a reference
// to this site is added to the addresses that the crawl will fetch.
func (c *crawler) checkURL(at *url.URL, reference string, toFetch bool) {
	c.t.Helper()
	to, err := at.Parse(reference)
	testkit.Must(c.t, err)
	if reference == "" || to.Host == "example.com" {
		return
	}
	rest, under := strings.CutPrefix(to.String(), c.origin+basePath)
	if !under || strings.HasPrefix(rest, basePath) {
		c.t.Errorf("%s refers to %s", at.RequestURI(), reference)
	} else if toFetch && !c.seen[to.RequestURI()] {
		c.seen[to.RequestURI()] = true
		c.found = append(c.found, to.RequestURI())
	}
}

// crawl fetches every address that has been found, and those that their pages lead to.
func (c *crawler) crawl() {
	c.t.Helper()
	for len(c.found) > 0 {
		path := c.found[0]
		c.found = c.found[1:]
		if status := c.send(http.MethodGet, path, "", ""); status >= http.StatusBadRequest {
			c.t.Errorf("GET %s: status %d", path, status)
		}
	}
}

func TestEveryPageStaysUnderTheBasePath(t *testing.T) {
	t.Parallel()
	for name, strips := range map[string]bool{"the proxy strips it": true, "the proxy passes it on": false} {
		t.Run(name, func(t *testing.T) {
			c := startCrawler(t, strips)
			fill := c.createItemsToCrawl()
			c.found = []string{basePath, basePath + "/", basePath + "/login", basePath + "/admin/", basePath + "/admin/users"}
			c.crawl()
			testkit.Equal(t, "status of the public form", c.post("/admin/shorten", "long_url=https://example.com/"), http.StatusOK)
			testkit.Equal(t, "status of a missing page", c.send(http.MethodGet, basePath+"/admin/none", "", ""), http.StatusNotFound)

			clear(c.seen)
			testkit.Equal(t, "status of the sign-in link", c.send(http.MethodGet, c.Router.OneTimePath(c.Token), "", ""), http.StatusSeeOther)
			// No page links to these. Only a visit leads to the first, and only a refusal to the second.
			for _, path := range []string{"/admin/missing?key=absent", "/admin/link/reclaim?key=absent"} {
				c.seen[basePath+path] = true
				c.found = append(c.found, basePath+path)
			}
			c.crawl()
			c.wantEveryPageSeen()
			c.useEveryRoute(fill)

			const upload = "--edge\r\nContent-Disposition: form-data; name=guard\r\n\r\n{guard}\r\n" +
				"--edge\r\nContent-Disposition: form-data; name=file; filename=links.csv\r\n\r\nurl\n{rows}\r\n--edge--\r\n"
			rows := strings.Repeat("https://example.com/"+strings.Repeat("a", 7000)+"\n", 90)
			body := strings.NewReplacer("{guard}", c.csrfToken, "{rows}", rows).Replace(upload)
			status := c.send(http.MethodPost, basePath+"/admin/import", "multipart/form-data; boundary=edge", body)
			testkit.Equal(t, "status of a large upload", status, http.StatusOK)

			testkit.Equal(t, "status of the sign-out", c.post("/admin/sign-out", ""), http.StatusSeeOther)
			testkit.Equal(t, "status of a form after it", c.post("/admin/links", "once=1&long_url=x"), http.StatusForbidden)
			status = c.send(http.MethodPost, basePath+"/admin/import", "multipart/form-data; boundary=edge", strings.Repeat("a", 100<<10))
			testkit.Equal(t, "status of an upload after it", status, http.StatusSeeOther)
			testkit.Equal(t, "status of a sign-in", c.post("/admin/sign-in", "next=/admin/users&token="+c.Token), http.StatusSeeOther)
		})
	}
}

func TestSingleSignOnComesBackUnderTheBasePath(t *testing.T) {
	t.Parallel()
	mock, err := mockoidc.Run()
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, mock.Server.Close()) })
	c := startCrawler(t, true, func(config *router.Config) {
		config.OIDC = router.OIDC{
			Issuer: mock.Issuer(), ClientID: mock.ClientID, ClientSecret: mock.ClientSecret,
			Roles: []string{"domain:example.com=author"},
		}
	})
	c.client.CheckRedirect = nil
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, c.origin+basePath+"/admin/oidc?next=/admin/account", nil)
	testkit.Must(t, err)
	response, err := c.client.Do(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	testkit.Equal(t, "the page after the sign-in", response.Request.URL.String(), c.origin+basePath+"/admin/account")
}

// createItemsToCrawl creates a user with a link, a token and a session, and a team. It
// returns the replacer for routePairs.
func (c *crawler) createItemsToCrawl() *strings.Replacer {
	c.t.Helper()
	ann := c.member("ann", "author")
	key := c.create(ann.Secret, api.NewLink{LongURL: "https://example.com/", Tags: []string{"print"}}).Key
	c.click(key, "")
	c.awaitClicks(1)
	c.Do(http.MethodPost, "/admin/sign-in", "token="+ann.Secret, "Content-Type", "application/x-www-form-urlencoded")
	return strings.NewReplacer("{key}", key, "{token}", c.tokenFor("ann").ID, "{session}", c.sessions("ann")[0].ID,
		"{user}", ann.UserID, "{host}", "ann.example", "{team}", c.addTeam("sales").ID)
}

// wantEveryPageSeen checks that the crawl has reached every page. Only a form leads to the export, and only
// the script asks for completions.
func (c *crawler) wantEveryPageSeen() {
	c.t.Helper()
	reached := map[string]bool{"/admin/export": true, "/admin/tags/complete": true}
	for address := range c.seen {
		path, _, _ := strings.Cut(address, "?")
		reached[strings.TrimPrefix(path, basePath)] = true
	}
	routes, _ := console.Routes()
	for _, route := range routes {
		if path, isPage := strings.CutPrefix(route, "GET "); isPage && !reached[path] {
			c.t.Errorf("the crawl did not reach %s", path)
		}
	}
}

// useEveryRoute sends each request of routePairs, and sends it first without its confirmation if it has one.
func (c *crawler) useEveryRoute(fill *strings.Replacer) {
	c.t.Helper()
	for _, row := range routePairs {
		method, path, _ := strings.Cut(fill.Replace(row.request), " ")
		fields := fill.Replace(row.fields)
		if unconfirmed, asks := strings.CutSuffix(fields, "confirmed=yes"); asks {
			c.post(path, unconfirmed)
		}
		status := c.send(method, basePath+path, "application/x-www-form-urlencoded", "guard="+c.csrfToken+"&"+fields)
		// An import needs a multipart form.
		if status >= http.StatusBadRequest && path != "/admin/import" && !row.needsAPassword() {
			c.t.Errorf("%s: status %d", row.request, status)
		}
	}
}
