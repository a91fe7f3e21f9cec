package console_test

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
	"shortring/router/internal/front/console"
	"shortring/router/internal/service/accounts"
)

func TestEveryRouteButTheOpenOnesNeedsASession(t *testing.T) {
	t.Parallel()
	s := startSite(t, withPublic)
	routes, _ := console.Routes()
	for _, route := range routes {
		method, path, _ := strings.Cut(route, " ")
		want := "/admin/sign-in"
		if method == http.MethodGet {
			want += "?next=" + url.QueryEscape(path)
		}
		s.signedOutBrowser().send(method, path, "", "Authorization", "Bearer "+s.Token).leadsTo(want)
	}
}

func TestAWrongTokenIsRefusedAndLimited(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedOutBrowser()
	refused := b.post("/admin/sign-in", "token="+s.Token+"x").is(http.StatusForbidden)
	refused.says("Token is unknown")
	testkit.Equal(t, "the page holds what was typed", strings.Contains(refused.Body, s.Token), false)
	b.post("/admin/sign-in", "token=").is(http.StatusForbidden)
	b.isSignedOut()
	testkit.Eventually(t, "guesses are refused", func() bool { return b.post("/admin/sign-in", "token=guess").Status == http.StatusTooManyRequests })
}

func TestTheCookieIsSecureJustOverHTTPS(t *testing.T) {
	t.Parallel()
	s := startSite(t, func(config *router.Config) { config.BaseURL = "https://go.example.com" })
	for _, row := range []struct {
		header, value string
		secure        bool
	}{
		{"Origin", s.URL, false},
		{"Origin", "https://console.example.com", true},
		{"X-Forwarded-Proto", "https", true},
		{"Host", "go.example.com", true},
	} {
		b := s.signedOutBrowser()
		b.post("/admin/sign-in", "token=+"+s.Token+"%0A", row.header, row.value).leadsTo("/admin/links")
		testkit.Equal(t, "Secure with "+row.header+": "+row.value, b.cookies[sessionCookie].Secure, row.secure)
	}
}

func TestASessionEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(site, *browser, api.Token){
		"with its token": func(s site, _ *browser, token api.Token) {
			testkit.Must(s.t, s.Client.RevokeToken(s.t.Context(), token.ID))
		},
		"with its user": func(s site, _ *browser, _ api.Token) { testkit.Must(s.t, s.Client.RemoveUser(s.t.Context(), "ann")) },
		"after a week": func(s site, b *browser, _ api.Token) {
			s.SetClock(time.Now().Add(accounts.TokenSessionLifetime - time.Minute))
			b.get("/admin/links").is(http.StatusOK)
			s.SetClock(time.Now().Add(accounts.TokenSessionLifetime))
		},
		"if its cookie is altered": func(_ site, b *browser, _ api.Token) {
			b.cookies[sessionCookie].Value = strings.ToUpper(b.cookies[sessionCookie].Value)
		},
		"by signing out, which leaves the token": func(s site, b *browser, token api.Token) {
			b.post("/admin/sign-out", "").leadsTo("/admin/sign-in?done=out")
			s.signedIn(token.Secret)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSite(t)
			token := s.member("ann", "editor")
			b := s.signedIn(token.Secret)
			end(s, b, token)
			b.isSignedOut()
		})
	}
}

func TestACookieOfAnotherClusterIsNoSession(t *testing.T) {
	t.Parallel()
	ours := startSite(t)
	theirs := startSite(t)
	b := theirs.signedIn(theirs.Token)
	b.site = ours
	b.isSignedOut()
}

// afterSignIn maps values of the parameter "next" to the address that a sign-in must then redirect to.
var afterSignIn = map[string]string{
	"/admin/link?key=a%2Fb":            "/admin/link?key=a%2Fb",
	"/admin/links?q=a\r\nSet-Cookie:x": "/admin/links?q=a%0D%0ASet-Cookie%3Ax",
	"":                                 "/admin/links",
	"https://other.example/admin/user": "/admin/links",
	"//other.example/admin/user":       "/admin/links",
	`/\other.example`:                  "/admin/links",
	"javascript:alert(1)":              "/admin/links",
	"/key":                             "/admin/links",
	"/admin/../key":                    "/admin/links",
	"/admin/user/%2e%2e/%2e%2e/key":    "/admin/links",
	"/admin/sign-in?code=x":            "/admin/links",
}

func TestSignInLeadsOnlyToAPageOfTheConsole(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for next, want := range afterSignIn {
		s.signedOutBrowser().post("/admin/sign-in", url.Values{"token": {s.Token}, "next": {next}}.Encode()).leadsTo(want)
	}
}

func TestAOneTimeLinkWorksOnce(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	path := s.Router.OneTimePath(s.Token)
	testkit.Equal(t, "the link holds the token", strings.Contains(path, s.Token), false)
	s.signedOutBrowser().send(http.MethodHead, path, "").is(http.StatusOK) // a probe does not use it up

	var (
		opening sync.WaitGroup
		winners atomic.Int64
	)
	for range 8 {
		opening.Go(func() {
			if b := s.signedOutBrowser(); b.get(path).Status == http.StatusSeeOther {
				winners.Add(1)
				b.get("/admin/users").is(http.StatusOK)
				b.get(path).leadsTo("/admin/links")
			}
		})
	}
	opening.Wait()
	testkit.Equal(t, "browsers that got in", winners.Load(), 1)
	late := s.signedOutBrowser()
	late.get(path).is(http.StatusForbidden).says("That link has been used")
	late.isSignedOut()
}

func TestAOneTimeLinkEndsWithItsHourOrItsToken(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	token := s.tokenFor("")
	revoked := s.Router.OneTimePath(token.Secret)
	inTime := s.Router.OneTimePath(s.Token)
	late := s.Router.OneTimePath(s.Token)
	testkit.Must(t, s.Client.RevokeToken(t.Context(), token.ID))
	s.signedOutBrowser().get(revoked).is(http.StatusForbidden)
	s.SetClock(time.Now().Add(59 * time.Minute))
	s.signedOutBrowser().get(inTime).leadsTo("/admin/links")
	s.SetClock(time.Now().Add(time.Hour))
	s.signedOutBrowser().get(late).is(http.StatusForbidden)
}
