package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/html"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/front/session"
)

const firefoxOnWindows = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"

func (s site) countTokens() int {
	s.t.Helper()
	tokens, err := s.Client.Tokens(s.t.Context())
	testkit.Must(s.t, err)
	return len(tokens.Items)
}

func TestSigningOutEndsACopiedCookieOnEveryRouter(t *testing.T) {
	t.Parallel()
	s, other, _ := startPair(t)
	b := s.signedIn(s.Token)
	here := b.copied()
	there := b.copied()
	there.site = other
	there.get("/admin/links").is(http.StatusOK)

	b.post("/admin/sign-out", "").leadsTo("/admin/sign-in?done=out")
	here.isSignedOut()
	testkit.Eventually(t, "the other router refuses the cookie", func() bool {
		return there.get("/admin/links").Status == http.StatusSeeOther
	})
	there.isSignedOut()
}

func TestACopiedCookieMakesNoTokenEvenWhileItsRouterStillTakesIt(t *testing.T) {
	t.Parallel()
	s, other, shard := startPair(t)
	thief := s.signedIn(s.Token).copied()
	id := s.sessions("")[0].ID
	shard.beforePut.Store(new(func() error { return other.Client.EndSession(t.Context(), id) }))
	thief.post("/admin/tokens", "name=mine").is(http.StatusUnauthorized)
	testkit.Equal(t, "tokens", s.countTokens(), 1)
}

// readOnlyShard can refuse every change to rows.
type readOnlyShard struct {
	wire.Shard
	refuses atomic.Bool
}

func (s *readOnlyShard) ChangeRows(ctx context.Context, change wire.RowChange) error {
	if s.refuses.Load() {
		return wire.ErrBusy
	}
	return s.Shard.ChangeRows(ctx, change)
}

func TestSigningInAndOutSayWhenTheyCannotBeStored(t *testing.T) {
	t.Parallel()
	shard := &readOnlyShard{}
	s := startSite(t, func(config *router.Config) {
		shard.Shard = config.Nodes.Local
		config.Nodes.Local = shard
	})
	b := s.signedIn(s.Token)
	link := s.Router.OneTimePath(s.Token)
	shard.refuses.Store(true)
	refused := b.post("/admin/sign-out", "").is(http.StatusServiceUnavailable)
	refused.says("Your session has not ended")
	b.get("/admin/links").is(http.StatusOK)
	other := s.signedOutBrowser()
	other.post("/admin/sign-in", "token="+s.Token).is(http.StatusServiceUnavailable)
	other.get(link).is(http.StatusServiceUnavailable)
	other.isSignedOut()

	shard.refuses.Store(false)
	b.post(attribute(refused.byID("sign-out"), "action"), "").leadsTo("/admin/sign-in?done=out")
	testkit.Equal(t, "the CSRF token of the button", fmt.Sprint(refused.values("guard")), "["+b.csrfToken+"]")
	testkit.Equal(t, "sessions", len(s.sessions("")), 0)
	b.isSignedOut()
	other.get(link).leadsTo("/admin/links")
}

func TestOnlyARecentSignInMakesAToken(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	began := s.sessions("")[0].CreatedAt
	s.SetClock(began.Add(14 * time.Minute))
	b.post("/admin/tokens", "name=early").is(http.StatusOK)

	s.SetClock(began.Add(15 * time.Minute))
	b.post("/admin/tokens", "name=late").is(http.StatusForbidden).says("within 15 minutes")
	testkit.Equal(t, "tokens", s.countTokens(), 2)
	s.tokenFor("") // A call with a token is not affected.

	page := b.get("/admin/account?new_user=admin").is(http.StatusOK)
	page.says("within 15 minutes")
	next := b.get(attribute(page.byID("sign-in-again"), "href")).is(http.StatusOK).values("next")[0]
	b.post("/admin/sign-in", "token="+s.Token+"&next="+url.QueryEscape(next)).leadsTo("/admin/account?new_user=admin")
	b.get(next).says("Make a token")
	b.post("/admin/tokens", "name=again").is(http.StatusOK)
}

func TestSigningInAgainEndsTheReplacedSession(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	b := p.signedIn(p.member("tom", "viewer").Secret)
	for _, signIn := range []func() screen{
		func() screen { return b.post("/admin/sign-in", "token="+p.Token) },
		func() screen { return b.get(p.Router.OneTimePath(p.Token)) },
		func() screen { return p.try(b, person("ann@work.example")) },
	} {
		replaced := b.copied()
		b.post("/admin/sign-in", "token=wrong").is(http.StatusForbidden)
		replaced.get("/admin/links").is(http.StatusOK)
		signIn().leadsTo("/admin/links")
		replaced.isSignedOut()
		testkit.Equal(t, "sessions", len(p.sessions("")), 1)
	}
}

func TestASignInCountsAsAWrite(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	viewer := p.member("tom", "viewer")
	p.signIn(person("ann@work.example"))
	_, err := p.Client.SetLimit(t.Context(), "one", api.LimitFields{Route: "write", By: "token", Rate: "1/h"})
	testkit.Must(t, err)

	b := p.signedIn(viewer.Secret)
	b.post("/admin/sign-in", "token="+viewer.Secret).is(http.StatusTooManyRequests)
	b.get(p.Router.OneTimePath(viewer.Secret)).is(http.StatusTooManyRequests)
	b.get("/admin/links").is(http.StatusOK)

	b = p.signIn(person("ann@work.example"))
	p.try(b, person("ann@work.example")).is(http.StatusTooManyRequests)
}

func TestOneUsersSignInsAreBounded(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	p.signIn(person("ann@work.example"))
	token := p.tokenFor("ann@work.example")
	later := time.Now().Add(time.Hour)
	p.SetClock(later)
	for range 60 {
		p.signedOutBrowser().post("/admin/sign-in", "token="+token.Secret).leadsTo("/admin/links")
	}
	p.SetClock(later) // This takes back what the bucket has regained meanwhile.
	refused := p.signedOutBrowser().post("/admin/sign-in", "token="+token.Secret).is(http.StatusTooManyRequests)
	refused.says("60 times in 10 minutes")
	testkit.Equal(t, "Retry-After is set", refused.Header.Get("Retry-After") != "", true)
	p.SetClock(later)
	p.try(p.signedOutBrowser(), person("ann@work.example")).is(http.StatusTooManyRequests)
	p.signedIn(p.Token)

	p.SetClock(later.Add(time.Minute))
	p.signedIn(token.Secret)
}

func TestTheAuditLogSaysWhoseSessionEnded(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	token := s.member("ann", "viewer")
	s.signedIn(token.Secret)
	s.signedIn(token.Secret)
	ended := s.sessions("ann")[0].ID
	testkit.Must(t, s.Client.EndSession(t.Context(), ended))
	testkit.Must(t, s.Client.RemoveUser(t.Context(), "ann"))

	log, err := s.Client.Audit(t.Context(), api.AuditQuery{Kind: "session", Action: "delete"})
	testkit.Must(t, err)
	testkit.Equal(t, "entries", len(log.Items), 2)
	for _, entry := range log.Items {
		testkit.Equal(t, "the owner", entry.SubjectUserName, "ann")
		testkit.Equal(t, "fields", len(entry.Fields), 0)
	}
	s.signedIn(s.Token).get("/admin/audit").says("delete session " + ended + " of ann")
}

func TestTheCookieHoldsNoTokenAndOneOfFormat1IsNoSession(t *testing.T) {
	t.Parallel()
	var catalog *cluster.Copy
	s := startSite(t, func(config *router.Config) { catalog = config.Catalog })
	sealer := session.Cookie[map[string]string]{Name: sessionCookie, Lifetime: time.Hour, Catalog: catalog, Clock: time.Now}
	b := s.signedIn(s.Token)
	var exchange fasthttp.RequestCtx
	exchange.Request.Header.SetCookie(sessionCookie, b.cookies[sessionCookie].Value)
	content, opened := sealer.Get(&exchange)
	testkit.Equal(t, "the cookie opens", opened, true)
	testkit.Equal(t, "it holds the token", strings.Contains(fmt.Sprint(content), s.Token), false)
	asToken := s.Do(http.MethodGet, "/api/v1/me", "", "Authorization", "Bearer "+content["session"])
	testkit.Equal(t, "the status of its secret as a token", asToken.Status, http.StatusUnauthorized)

	sealer.Set(&exchange, map[string]string{"secret": s.Token, "guard": b.csrfToken}, false)
	old, err := http.ParseSetCookie(string(exchange.Response.Header.PeekCookie(sessionCookie)))
	testkit.Must(t, err)
	b.cookies[sessionCookie] = old
	b.isSignedOut()
}

func TestAUserSeesAndEndsTheirSessions(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.member("ann", "viewer")
	laptop, err := s.Client.CreateToken(t.Context(), api.NewToken{User: "ann", Name: "laptop"})
	testkit.Must(t, err)
	admin := s.signedIn(s.Token)
	first := s.signedOutBrowser()
	first.post("/admin/sign-in", "token="+laptop.Secret, "User-Agent", firefoxOnWindows).leadsTo("/admin/links")
	second := s.signedIn(laptop.Secret)
	third := s.signedIn(laptop.Secret)
	b := s.signedIn(laptop.Secret)

	page := b.get("/admin/account")
	page.says("Firefox on WindowsWith the token laptop")
	page.says("Unknown browser this one")
	ids := page.values("session")
	testkit.Equal(t, "her sessions", len(ids), 4)

	b.post("/admin/sessions/end", "session="+ids[0]).leadsTo("/admin/account?done=ended")
	first.isSignedOut()
	second.get("/admin/links").is(http.StatusOK)

	b.submit(page.formWith("others").with("others", "yes")).leadsTo("/admin/account?done=ended-others")
	second.isSignedOut()
	third.isSignedOut()
	b.get("/admin/links").is(http.StatusOK)

	// The admin's session is untouched, and can end hers.
	form := admin.get("/admin/user?id=" + laptop.UserID).formWith("session")
	admin.submit(form.with("session", ids[3])).leadsTo("/admin/user?done=ended&id=" + laptop.UserID)
	b.isSignedOut()

	admin.post("/admin/sessions/end", "session="+s.sessions("")[0].ID).leadsTo("/admin/sign-in?done=out")
	admin.isSignedOut()
}

func TestTheEleventhSessionEndsTheOldest(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	var browsers []*browser
	for range 11 {
		browsers = append(browsers, s.signedIn(s.Token))
	}
	browsers[0].isSignedOut()
	browsers[1].get("/admin/links").is(http.StatusOK)
}

func TestRevokingATokenEndsOnlyItsOwnSessions(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	lost := s.tokenFor("")
	kept := s.signedIn(s.Token)
	ended := s.signedIn(lost.Secret)
	testkit.Must(t, s.Client.RevokeToken(t.Context(), lost.ID))
	ended.isSignedOut()
	kept.get("/admin/links").is(http.StatusOK)
	testkit.Equal(t, "the last events", fmt.Sprint(s.events("")[:2]), "[delete session delete token]")
}

func TestASignInThroughAProviderMakesASessionAndNoToken(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	b := p.signIn(person("ann@work.example"))
	b.get("/admin/account").says("By single sign-on")
	testkit.Equal(t, "tokens", p.countTokens(), 1)
	made := p.sessions("")[0]
	testkit.Equal(t, "how it began", made.Method, api.ProviderSignIn)
	testkit.Equal(t, "how long it lasts", made.ExpiresAt.Sub(made.CreatedAt), 12*time.Hour)

	// A second sign-in within a minute leaves the user's row alone, and a later one prunes the expired sessions.
	p.signIn(person("ann@work.example"))
	p.SetClock(time.Now().Add(13 * time.Hour))
	p.signIn(person("ann@work.example"))
	events := p.events("")
	slices.Reverse(events)
	testkit.Equal(t, "events", strings.Join(events, ", "),
		"create user, create session, create session, delete session, delete session, edit user, create session")
}

func TestASessionMakesNoTokenThatOutlivesItsOwn(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	p.member("robot", "admin")
	byProvider := p.signIn(person("boss@work.example"))
	expiring := p.tokenFor("boss@work.example")
	makeWith := func(b *browser) api.Token {
		secret := b.post("/admin/tokens", "name=made&user=robot").secret()
		tokens, err := p.Client.TokensOf(t.Context(), "robot")
		testkit.Must(t, err)
		made := tokens.Items[len(tokens.Items)-1]
		made.Secret = secret
		return made
	}
	lasting := makeWith(byProvider)
	capped := makeWith(p.signedIn(expiring.Secret))
	testkit.Equal(t, "a token made after a sign-in through the provider expires", !lasting.ExpiresAt.IsZero(), false)
	testkit.Equal(t, "the expiry of one made after a sign-in with a token", capped.ExpiresAt, expiring.ExpiresAt)
	next, err := p.clientOf(capped.Secret).CreateToken(t.Context(), api.NewToken{})
	testkit.Must(t, err)
	testkit.Equal(t, "the expiry of one that was made with that one", next.ExpiresAt, expiring.ExpiresAt)

	p.SetClock(expiring.ExpiresAt.Add(-time.Hour))
	late := p.signedIn(capped.Secret)
	p.SetClock(expiring.ExpiresAt)
	late.isSignedOut()
	testkit.Equal(t, "the status of the token", p.statusOf(capped), http.StatusUnauthorized)
}

func TestSigningInAgainGainsNothingUnderALimitByToken(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	token := p.member("tom", "author")
	_, err := p.Client.SetLimit(t.Context(), "one", api.LimitFields{Route: "create", By: "token", Rate: "1/h"})
	testkit.Must(t, err)
	for _, signIn := range []func() *browser{
		func() *browser { return p.signedIn(token.Secret) },
		func() *browser { return p.signIn(person("ann@work.example")) },
	} {
		signIn().post("/admin/links", "long_url=https://example.com/").is(http.StatusSeeOther)
		signIn().post("/admin/links", "long_url=https://example.com/").is(http.StatusTooManyRequests)
	}
}

func TestLongListsOfUsersAndTokensArePagedAndSearched(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for i := range 101 {
		s.member(fmt.Sprint("user-", i, "-"), "author")
	}
	b := s.signedIn(s.Token)
	for path, field := range map[string]string{"/admin/users": "user", "/admin/account": "owner"} {
		first := b.get(path).is(http.StatusOK)
		first.says("user-98-")
		testkit.Equal(t, "the first page has the next user", strings.Contains(first.text, "user-99-"), false)
		next := first.elements[slices.IndexFunc(first.elements, func(e *html.Node) bool { return attribute(e, "rel") == "next" })]
		b.get(attribute(next, "href")).is(http.StatusOK).says("user-100-")

		testkit.Equal(t, "the page has a search box", strings.Contains(first.Body, `role="search"`), true)
		found := b.get(path + "?" + field + "=USER-100-").is(http.StatusOK)
		found.says("user-100-")
		testkit.Equal(t, "the search finds another", strings.Contains(found.text, "user-1-"), false)
		b.get(path + "?" + field + "=nobody").is(http.StatusNotFound).says(`"nobody" does not exist`)
	}
}

func TestTheAuditPageNamesWhatWasRemovedAndTellsAllowedFromBlocked(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.member("ann", "author")
	laptop, err := s.Client.CreateToken(t.Context(), api.NewToken{User: "ann", Name: "laptop"})
	testkit.Must(t, err)
	s.create(laptop.Secret, api.NewLink{LongURL: "https://example.com/"})
	testkit.Must(t, s.Client.RemoveUser(t.Context(), "ann"))
	for host, allow := range map[string]bool{"good.example": true, "bad.example": false} {
		_, err := s.Client.AddBlock(t.Context(), api.NewBlock{Host: host, Allow: allow})
		testkit.Must(t, err)
	}
	page := s.signedIn(s.Token).get("/admin/audit")
	for _, text := range []string{
		"ann, with laptop", "delete user ann", "delete token laptop of ann", "good.example (allowed)", "bad.example (blocked)",
	} {
		page.says(text)
	}
}
