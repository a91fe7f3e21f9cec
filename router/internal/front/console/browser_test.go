package console_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/routertest"
)

const (
	sessionCookie = "shortring"
	strictPolicy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// site is a real router, with methods that set up a test through the API as its admin.
type site struct {
	*routertest.Node
	t *testing.T
}

func startSite(t *testing.T, options ...func(*router.Config)) site {
	t.Helper()
	return site{Node: routertest.Start(t, shardtest.Start(t), options...), t: t}
}

func withPublic(config *router.Config) { config.Public = true }

// member adds a user, and returns their token.
func (s site) member(name, role string) api.Token {
	s.t.Helper()
	_, err := s.Client.AddUser(s.t.Context(), api.UserFields{Name: name, Role: role})
	testkit.Must(s.t, err)
	return s.tokenFor(name)
}

func (s site) tokenFor(user string) api.Token {
	s.t.Helper()
	token, err := s.Client.CreateToken(s.t.Context(), api.NewToken{User: user})
	testkit.Must(s.t, err)
	return token
}

// sessions returns the sessions of a user, oldest first. An empty user selects all users.
func (s site) sessions(user string) []api.Session {
	s.t.Helper()
	sessions, err := s.Client.Sessions(s.t.Context(), user)
	testkit.Must(s.t, err)
	return sessions.Items
}

func (s site) clientOf(secret string) *api.Client {
	client := api.NewClient(s.URL, secret)
	s.t.Cleanup(client.Close)
	return client
}

func (s site) create(secret string, link api.NewLink) api.Link {
	s.t.Helper()
	made, err := s.clientOf(secret).CreateLink(s.t.Context(), link, "")
	testkit.Must(s.t, err)
	return made
}

// events returns a user's audit events, newest first. An empty user selects all users.
func (s site) events(user string) (events []string) {
	s.t.Helper()
	log, err := s.Client.Audit(s.t.Context(), api.AuditQuery{User: user, Limit: 100})
	testkit.Must(s.t, err)
	for _, entry := range log.Items {
		events = append(events, entry.Action+" "+entry.Kind)
	}
	return events
}

func (s site) click(key, referrer string) {
	s.t.Helper()
	const firefox = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"
	testkit.Equal(s.t, "status of a visit", s.Do(http.MethodGet, "/"+key, "", "User-Agent", firefox, "Referer", referrer).Status, http.StatusFound)
}

func (s site) awaitClicks(want int64) {
	s.t.Helper()
	testkit.Eventually(s.t, "the clicks are counted", func() bool {
		stats, err := s.Client.Stats(s.t.Context(), api.StatsQuery{})
		return err == nil && stats.Clicks == want
	})
}

// browser is an HTTP client that keeps cookies and does not follow redirects. In every reply it checks the content
// security policy, the attributes of cookies, and that no text from a user has become markup.
type browser struct {
	site
	cookies map[string]*http.Cookie
	// csrfToken is the CSRF token from the latest page that had one.
	csrfToken string
}

func (s site) signedOutBrowser() *browser {
	return &browser{site: s, cookies: map[string]*http.Cookie{}}
}

func (s site) signedIn(secret string) *browser {
	s.t.Helper()
	b := s.signedOutBrowser()
	b.post("/admin/sign-in", "token="+secret).leadsTo("/admin/links")
	b.get("/admin/links").is(http.StatusOK)
	return b
}

// copied returns another browser with a copy of this browser's cookies.
func (b *browser) copied() *browser {
	return &browser{site: b.site, cookies: maps.Clone(b.cookies), csrfToken: b.csrfToken}
}

// maxProgressPages limits how long a test follows some work. Each such page takes a second.
const maxProgressPages = 60

// get loads a page. Like a browser, it goes on from a page of progress, which a busy machine may show for any report.
func (b *browser) get(path string, headers ...string) screen {
	b.t.Helper()
	page := b.send(http.MethodGet, path, "", headers...)
	for steps := 0; page.refresh() != ""; steps++ {
		if steps == maxProgressPages {
			b.t.Fatalf("%s never comes to an end", path)
		}
		path, _, _ = strings.Cut(path, "?")
		page = b.send(http.MethodGet, path+page.refresh(), "", headers...)
	}
	return page
}

// follow loads the page that the link with this id leads to.
func (b *browser) follow(page screen, id string) screen {
	b.t.Helper()
	return b.get(attribute(page.byID(id), "href")).is(http.StatusOK)
}

// post sends encoded fields the way a form of the console does. The given headers override the default headers.
func (b *browser) post(path, fields string, headers ...string) screen {
	b.t.Helper()
	body := "guard=" + b.csrfToken + "&" + fields
	contentType := "application/x-www-form-urlencoded"
	if values, _ := url.ParseQuery(fields); values.Has("file") {
		const part = "--edge\r\nContent-Disposition: form-data; name=%q%s\r\n\r\n%s\r\n"
		body = fmt.Sprintf(part, "guard", "", b.csrfToken) + fmt.Sprintf(part, "do", "", values.Get("do")) +
			fmt.Sprintf(part, "file", `; filename="links.csv"`, values.Get("file")) + "--edge--\r\n"
		contentType = "multipart/form-data; boundary=edge"
	}
	return b.send(http.MethodPost, path, body, append([]string{"Content-Type", contentType, "Sec-Fetch-Site", "same-origin", "Origin", b.URL}, headers...)...)
}

func (b *browser) send(method, path, body string, headers ...string) screen {
	b.t.Helper()
	var held []string
	for name, cookie := range b.cookies {
		held = append(held, name+"="+cookie.Value)
	}
	s := screen{t: b.t, asked: fmt.Sprintf("%s %.100s", method, path), Reply: b.Do(method, path, body, append(headers, "Cookie", strings.Join(held, "; "))...)}
	testkit.Equal(b.t, s.asked+": policy", s.Header.Get("Content-Security-Policy"), strictPolicy)
	testkit.Equal(b.t, s.asked+": sniffing", s.Header.Get("X-Content-Type-Options"), "nosniff")
	if !strings.HasPrefix(path, "/admin/static/") {
		testkit.Equal(b.t, s.asked+": caching", s.Header.Get("Cache-Control"), "no-store")
	}
	for _, cookie := range (&http.Response{Header: s.Header}).Cookies() {
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != cookiePath(cookie) || cookie.Domain != "" {
			b.t.Errorf("%s sets the cookie %s", s.asked, cookie)
		}
		b.cookies[cookie.Name] = cookie
		if cookie.MaxAge < 0 {
			delete(b.cookies, cookie.Name)
		}
	}
	if strings.HasPrefix(s.Header.Get("Content-Type"), "text/html") {
		s.parse()
	}
	if guards := s.values("guard"); len(guards) > 0 {
		b.csrfToken = guards[0]
	}
	return s
}

func (b *browser) isSignedOut() {
	b.t.Helper()
	b.get("/admin/account").leadsTo("/admin/sign-in?next=%2Fadmin%2Faccount")
	testkit.Equal(b.t, "session cookie", b.cookies[sessionCookie], nil)
}

// screen is a reply, with the assertions that tests make about one.
type screen struct {
	routertest.Reply
	t        *testing.T
	asked    string
	elements []*html.Node
	text     string
}

func (s *screen) parse() {
	s.t.Helper()
	document, err := html.Parse(strings.NewReader(s.Body))
	testkit.Must(s.t, err)
	for node := range document.Descendants() {
		switch node.Type {
		case html.TextNode:
			s.text += node.Data
		case html.ElementNode:
			s.elements = append(s.elements, node)
			if foreign(node) {
				s.t.Errorf("%s has the element %s %v", s.asked, node.Data, node.Attr)
			}
		}
	}
}

// foreign reports whether an element was injected by a user's text, or would need a laxer content security policy.
func foreign(element *html.Node) bool {
	return element.Data == "x-x" || element.Data == "style" || element.Data == "script" && element.FirstChild != nil ||
		slices.ContainsFunc(element.Attr, func(a html.Attribute) bool {
			script := a.Key == "href" && strings.HasPrefix(a.Val, "javascript:") && attribute(element, "id") != "bookmarklet"
			return script || a.Key == "style" || strings.HasPrefix(a.Key, "on") || a.Key == "src" && !strings.HasPrefix(a.Val, "/admin/")
		})
}

func attribute(element *html.Node, name string) string {
	if i := slices.IndexFunc(element.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		return element.Attr[i].Val
	}
	return ""
}

// values returns the values of the controls that have this name.
func (s screen) values(name string) (values []string) {
	for _, element := range s.elements {
		if attribute(element, "name") == name {
			values = append(values, attribute(element, "value"))
		}
	}
	return values
}

func (s screen) byID(id string) *html.Node {
	s.t.Helper()
	i := slices.IndexFunc(s.elements, func(element *html.Node) bool { return attribute(element, "id") == id })
	if i < 0 {
		s.t.Fatalf("%s has no #%s: %.300s", s.asked, id, s.text)
	}
	return s.elements[i]
}

// refresh returns the address that the page has a browser load at once, or "" if there is none.
func (s screen) refresh() string {
	for _, element := range s.elements {
		if attribute(element, "http-equiv") == "refresh" {
			return strings.TrimPrefix(attribute(element, "content"), "0; url=")
		}
	}
	return ""
}

// textOf returns the text in an element, with single spaces between its words and between its parts.
func textOf(element *html.Node) string {
	var words []string
	for node := range element.Descendants() {
		if node.Type == html.TextNode {
			words = append(words, strings.Fields(node.Data)...)
		}
	}
	return strings.Join(words, " ")
}

// href returns the address of the first link that has this text, or "" if there is none.
func (s screen) href(text string) string {
	for _, element := range s.elements {
		if element.Data == "a" && textOf(element) == text {
			return attribute(element, "href")
		}
	}
	return ""
}

// rows returns the text of the body of the table with this id, with "; " between its rows.
func (s screen) rows(id string) string {
	s.t.Helper()
	var rows []string
	for node := range s.byID(id).Descendants() {
		if node.Data == "tr" && node.Parent.Data == "tbody" {
			rows = append(rows, textOf(node))
		}
	}
	return strings.Join(rows, "; ")
}

func (s screen) is(status int) screen {
	s.t.Helper()
	if s.Status != status {
		s.t.Errorf("%s: status %d, want %d: %.400s", s.asked, s.Status, status, strings.Join(strings.Fields(s.text), " "))
	}
	return s
}

func (s screen) says(text string) {
	s.t.Helper()
	if !strings.Contains(s.text, text) {
		s.t.Errorf("%s does not say %q: %.600s", s.asked, text, strings.Join(strings.Fields(s.text), " "))
	}
}

func (s screen) leadsTo(location string) {
	s.t.Helper()
	testkit.Equal(s.t, s.asked+": Location", s.is(http.StatusSeeOther).Header.Get("Location"), location)
}
