package console_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/testkit"
	"shortring/router/internal/front/console"
)

const crossSiteRefusal = "That form came from another site"

// crossSiteHeaders lists the headers that browsers send with a form from another site. Old browsers send only Origin.
var crossSiteHeaders = [][]string{
	{"Sec-Fetch-Site", "cross-site", "Origin", "https://other.example"},
	{"Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:1"},
	{"Sec-Fetch-Site", "", "Origin", "https://other.example"},
	{"Sec-Fetch-Site", "", "Origin", "http://127.0.0.1:1"},
	{"Sec-Fetch-Site", "", "Origin", "null"},
}

func TestEveryChangeNeedsItsCSRFTokenAndOurOrigin(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	fill := s.createOwnedItems(s.member("ann", "author"))
	b := s.signedIn(s.Token)
	noToken := b.copied()
	wrongToken := b.copied()
	otherToken := s.signedIn(s.Token).csrfToken
	for _, row := range routePairs {
		path, changes := strings.CutPrefix(fill.Replace(row.request), "POST ")
		before := fmt.Sprint(s.events(""))
		if changes {
			for _, headers := range crossSiteHeaders {
				b.use(row, fill, headers...).is(http.StatusForbidden).says(crossSiteRefusal)
			}
			noToken.csrfToken = ""
			wrongToken.csrfToken = otherToken
			noToken.use(row, fill, "Sec-Fetch-Site", "", "Origin", "").is(http.StatusForbidden).says(crossSiteRefusal)
			wrongToken.use(row, fill).is(http.StatusForbidden).says(crossSiteRefusal)
			b.get(withQuery(path, "guard="+b.csrfToken+"&"+fill.Replace(row.fields)))
		} else {
			b.use(row, fill)
		}
		testkit.Equal(t, "all done after "+row.request+" was refused or read", fmt.Sprint(s.events("")), before)
		if allowed := b.use(row, fill, "Sec-Fetch-Site", ""); allowed.Status != http.StatusSeeOther && !row.needsAPassword() {
			allowed.is(http.StatusOK)
		}
	}
}

func TestRoutesThatNeedNoSessionRefuseOtherSitesToo(t *testing.T) {
	t.Parallel()
	s := startSite(t, withPublic)
	b := s.signedIn(s.Token)
	before := fmt.Sprint(s.events(""))
	_, open := console.Routes()
	for _, route := range open {
		if path, reads := strings.CutPrefix(route, "GET "); reads {
			// The browser checks the content security policy of the reply.
			b.get(path)
			continue
		}
		for _, headers := range crossSiteHeaders {
			refused := b.post(strings.TrimPrefix(route, "POST "), "long_url=https://example.com/&token="+s.Token, headers...)
			refused.is(http.StatusForbidden).says(crossSiteRefusal)
			testkit.Equal(t, route+": Set-Cookie", refused.Header.Get("Set-Cookie"), "")
		}
	}
	testkit.Equal(t, "all done", fmt.Sprint(s.events("")), before)

	b.csrfToken = ""
	b.post("/admin/sign-out", "").is(http.StatusForbidden)
	b.get("/admin/sign-out").is(http.StatusNotFound)
	b.get("/admin/links").is(http.StatusOK)
}

func TestTheCookieIsNoTokenForTheAPI(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	cookie := sessionCookie + "=" + s.signedIn(s.Token).cookies[sessionCookie].Value
	testkit.Equal(t, "status", s.Do(http.MethodPost, "/api/v1/links", `{"url": "https://example.com/"}`, "Cookie", cookie).Status, http.StatusUnauthorized)
}

func TestTheRefusalOfAnUnreadUploadHasThePolicy(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	connection, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	testkit.Must(t, err)
	defer func() { testkit.Must(t, connection.Close()) }()
	fmt.Fprintf(connection, "POST /admin/import HTTP/1.1\r\nHost: localhost\r\nCookie: %s=%s\r\nContent-Length: %d\r\n\r\n",
		sessionCookie, s.signedIn(s.Token).cookies[sessionCookie].Value, 1<<30)
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	testkit.Must(t, err)
	defer response.Body.Close()
	testkit.Equal(t, "status", response.StatusCode, http.StatusRequestEntityTooLarge)
	testkit.Equal(t, "policy", response.Header.Get("Content-Security-Policy"), strictPolicy)
}

func withQuery(path, fields string) string {
	if strings.Contains(path, "?") {
		return path + "&" + fields
	}
	return path + "?" + fields
}

func TestRoutesStay(t *testing.T) {
	signedIn, open := console.Routes()
	testkit.Promised(t, "routes-console", append(signedIn, open...))
}
