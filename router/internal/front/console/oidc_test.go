package console_test

import (
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
	"shortring/router/internal/service/accounts"
)

// provider is mockoidc on loopback, and a site that trusts it.
type provider struct {
	site
	mock *mockoidc.MockOIDC
	// down makes the provider drop every connection while it is true.
	down *atomic.Bool
}

func startProvider(t *testing.T, down bool) provider {
	t.Helper()
	mock, err := mockoidc.NewServer(nil)
	testkit.Must(t, err)
	p := provider{mock: mock, down: new(atomic.Bool)}
	p.down.Store(down)
	testkit.Must(t, mock.AddMiddleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if p.down.Load() {
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	testkit.Must(t, mock.Start(listener, nil))
	t.Cleanup(func() { testkit.Must(t, mock.Server.Close()) })
	mock.AccessTTL = 365 * 24 * time.Hour // tests set the router's clock ahead
	p.site = startSite(t, func(config *router.Config) {
		config.OIDC = router.OIDC{Issuer: mock.Issuer(), ClientID: mock.ClientID, ClientSecret: mock.ClientSecret, Roles: []string{
			"domain:work.example=author", "group:cn=marketing,ou=teams=editor", "email:Boss@work.example=admin", "group:auditors=viewer",
		}}
	})
	return p
}

func person(email string, groups ...string) *mockoidc.MockUser {
	name, _, _ := strings.Cut(email, "@")
	return &mockoidc.MockUser{Subject: "id of " + email, Email: email, EmailVerified: true, PreferredUsername: name, Groups: groups}
}

func unverified(who *mockoidc.MockUser) *mockoidc.MockUser {
	who.EmailVerified = false
	return who
}

// begin starts a sign-in, and returns the parameters with which the browser is sent to the provider.
func (p provider) begin(b *browser, next string) url.Values {
	p.t.Helper()
	page, query, _ := strings.Cut(b.get("/admin/oidc?next="+url.QueryEscape(next)).is(http.StatusSeeOther).Header.Get("Location"), "?")
	testkit.Equal(p.t, "the provider's page", page, p.mock.AuthorizationEndpoint())
	asked, err := url.ParseQuery(query)
	testkit.Must(p.t, err)
	return asked
}

// authorize returns the path to which the provider sends the browser back.
func (p provider) authorize(asked url.Values, who mockoidc.User) string {
	p.t.Helper()
	p.mock.QueueUser(who)
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.mock.AuthorizationEndpoint()+"?"+asked.Encode(), nil)
	testkit.Must(p.t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	testkit.Must(p.t, err)
	defer response.Body.Close()
	callback, ours := strings.CutPrefix(response.Header.Get("Location"), p.URL)
	testkit.Equal(p.t, "the provider leads back to us", ours, true)
	return callback
}

func (p provider) try(b *browser, who mockoidc.User) screen {
	p.t.Helper()
	return b.get(p.authorize(p.begin(b, ""), who))
}

func (p provider) signIn(who mockoidc.User) *browser {
	p.t.Helper()
	b := p.signedOutBrowser()
	p.try(b, who).leadsTo("/admin/links")
	b.get("/admin/links").is(http.StatusOK)
	return b
}

// people returns the names and roles of the users who signed in through the provider.
func (p provider) people() string {
	p.t.Helper()
	users, err := p.Client.Users(p.t.Context())
	testkit.Must(p.t, err)
	var people []string
	for _, user := range users.Items {
		if user.Issuer == p.mock.Issuer() {
			people = append(people, user.Name+"="+user.Role)
		}
	}
	slices.Sort(people)
	return strings.Join(people, " ")
}

func TestGroupsAndAddressesGiveTheHighestRole(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	testkit.Equal(t, "the button", attribute(p.signedOutBrowser().get("/admin/sign-in?next=/admin/user").byID("oidc"), "href"), "/admin/oidc?next=%2Fadmin%2Fuser")
	p.signIn(person("ann@WORK.example", "auditors")).get("/admin/users").is(http.StatusForbidden)
	p.signIn(person("boss@work.example")).get("/admin/users").is(http.StatusOK)
	p.signIn(person("cy@work.example", "other", "cn=marketing,ou=teams"))
	p.signIn(unverified(person("di@work.example", "auditors")))
	testkit.Equal(t, "people", p.people(), "ann@WORK.example=author boss@work.example=admin cy@work.example=editor di=viewer")
}

func TestSomeoneWithNoRoleIsToldWhy(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	for why, who := range map[string]*mockoidc.MockUser{
		`has not verified "boss@work.example"`:        unverified(person("boss@work.example")),
		`no rule covers "a@sub.work.example"`:         person("a@sub.work.example"),
		`no rule covers "a@notwork.example"`:          person("a@notwork.example"),
		`no rule covers "a@work.example@b.example"`:   person("a@work.example@b.example"),
		"no rule covers \"a@wor\u212a.example\"":      person("a@wor\u212a.example"),
		"gave no e-mail address":                      person(""),
		"your groups (Auditors, " + markup + "); ask": person("a@b.example", "Auditors", markup),
	} {
		b := p.signedOutBrowser()
		p.try(b, who).is(http.StatusForbidden).says(why)
		b.isSignedOut()
	}
	testkit.Equal(t, "people", p.people(), "")
}

func TestALoginIsKnownByItsSubjectAlone(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	p.member("ann@work.example", "admin")
	p.signIn(person("ann@work.example")).get("/admin/users").is(http.StatusForbidden)
	first := p.people()
	testkit.Equal(t, "a user of her own", strings.HasPrefix(first, "ann@work.example ("), true)

	renamed := person("ann@work.example", "cn=marketing,ou=teams")
	renamed.Email = "anne@work.example"
	p.signIn(renamed)
	testkit.Equal(t, "people", p.people(), strings.Replace(first, "=author", "=editor", 1))
}

func TestLosingTheRoleEndsEveryToken(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	earlier := p.signIn(person("a@b.example", "auditors"))
	token := p.tokenFor("a@b.example")
	p.try(p.signedOutBrowser(), person("a@b.example")).is(http.StatusForbidden)
	earlier.isSignedOut()
	testkit.Equal(t, "status of the API", p.statusOf(token), http.StatusUnauthorized)
}

func (p provider) statusOf(token api.Token) int {
	return p.Do(http.MethodGet, "/api/v1/me", "", "Authorization", "Bearer "+token.Secret).Status
}

func TestTheStateBindsACallbackToItsBrowser(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	ann := person("ann@work.example")
	b := p.signedOutBrowser()
	busy := p.signedOutBrowser()
	p.begin(busy, "")
	callback := p.authorize(p.begin(b, ""), ann)
	for _, other := range []*browser{p.signedOutBrowser(), busy} {
		other.get(callback).is(http.StatusForbidden).says("did not begin in this browser")
		other.isSignedOut()
	}
	replay := b.copied()
	b.get(callback).leadsTo("/admin/links")
	replay.get(callback).is(http.StatusForbidden).says("invalid_grant")

	slow := p.signedOutBrowser()
	callback = p.authorize(p.begin(slow, ""), ann)
	p.SetClock(time.Now().Add(15 * time.Minute))
	slow.get(callback).is(http.StatusForbidden).says("took over 15 minutes")
}

func TestTheNonceAndTheVerifierBindACodeToItsSignIn(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	for name, why := range map[string]string{"nonce": "not for this sign-in", "code_challenge": "invalid_grant"} {
		b := p.signedOutBrowser()
		asked := p.begin(b, "")
		testkit.Equal(t, "kind of challenge", asked.Get("code_challenge_method"), "S256")
		asked.Set(name, p.begin(p.signedOutBrowser(), "").Get(name))
		b.get(p.authorize(asked, person("ann@work.example"))).is(http.StatusForbidden).says(why)
		b.isSignedOut()
	}
}

// altered is a user whose ID token differs from the one that the provider would normally issue.
type altered struct {
	*mockoidc.MockUser
	alter func(*jwt.RegisteredClaims)
	// bare leaves the user's details out of the ID token, so that only the userinfo endpoint has them.
	bare bool
}

func (a altered) Claims(scopes []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	if a.bare {
		return base, nil
	}
	a.alter(base.RegisteredClaims)
	return a.MockUser.Claims(scopes, base)
}

func TestAnIDTokenMustBeOursAndFresh(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	for why, alter := range map[string]func(*jwt.RegisteredClaims){
		"expected audience":  func(claims *jwt.RegisteredClaims) { claims.Audience = jwt.ClaimStrings{"another client"} },
		"different provider": func(claims *jwt.RegisteredClaims) { claims.Issuer += "/another" },
		"is expired":         func(claims *jwt.RegisteredClaims) { claims.ExpiresAt = jwt.NewNumericDate(time.Now().Add(-time.Hour)) },
	} {
		p.try(p.signedOutBrowser(), altered{MockUser: person("ann@work.example"), alter: alter}).is(http.StatusForbidden).says(why)
	}
	testkit.Equal(t, "people", p.people(), "")
}

func TestUserinfoFillsInWhatTheIDTokenLacks(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	p.signIn(altered{MockUser: person("boss@work.example", "auditors"), bare: true})
	testkit.Equal(t, "people", p.people(), "boss=viewer") // the mock's userinfo never says that an address is verified
}

func TestAProviderThatIsDownOrRefusesStopsNothingElse(t *testing.T) {
	t.Parallel()
	p := startProvider(t, true)
	ann := person("ann@work.example")
	b := p.signedOutBrowser()
	b.get("/admin/oidc").is(http.StatusServiceUnavailable).says("provider cannot be used now")
	p.signedIn(p.Token)

	p.down.Store(false)
	earlier := p.signIn(ann)
	b.get("/admin/oidc/callback?error=access_denied&state=" + p.begin(b, "").Get("state")).is(http.StatusForbidden).says("access_denied")
	callback := p.authorize(p.begin(b, ""), ann)
	p.down.Store(true)
	b.get(callback).is(http.StatusServiceUnavailable).says("provider cannot be used now")
	earlier.get("/admin/links").is(http.StatusOK)
}

func TestTheProviderLeadsBackOnlyToAPageOfTheConsole(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	for next, want := range afterSignIn {
		b := p.signedOutBrowser()
		b.get(p.authorize(p.begin(b, next), person("ann@work.example")) + "&next=//other.example").leadsTo(want)
	}
	testkit.Equal(t, "her newest sessions", len(p.sessions("")), 10)
}

func TestWhatAProviderVouchedForExpires(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	p := startProvider(t, false)
	ann := person("ann@work.example")
	left := p.signIn(ann)
	b := p.signIn(ann)
	stolen := left.copied()
	left.post("/admin/sign-out", "").leadsTo("/admin/sign-in?done=out")
	stolen.isSignedOut()
	b.get("/admin/links").is(http.StatusOK)

	token := p.tokenFor(ann.Email)
	p.SetClock(time.Now().Add(accounts.ProviderSessionLifetime))
	b.isSignedOut()
	p.SetClock(time.Now().Add(29 * day))
	p.signIn(ann)
	p.SetClock(time.Now().Add(58 * day))
	testkit.Equal(t, "status 29 days after a sign-in", p.statusOf(token), http.StatusOK)
	p.SetClock(time.Now().Add(60 * day))
	testkit.Equal(t, "status 31 days after", p.statusOf(token), http.StatusUnauthorized)
	p.signIn(ann)
	testkit.Equal(t, "status after a later sign-in", p.statusOf(token), http.StatusUnauthorized)
}

func TestTheLastLastingAdminTokenStays(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	tokens, err := p.Client.Tokens(t.Context())
	testkit.Must(t, err)
	boss := p.signIn(person("boss@work.example"))
	p.tokenFor("boss@work.example")
	boss.post("/admin/tokens/revoke", "confirmed=yes&token="+tokens.Items[0].ID).is(http.StatusConflict).says("never expires")
}

func TestWithNoProviderThereIsNoSuchSignIn(t *testing.T) {
	t.Parallel()
	b := startSite(t).signedOutBrowser()
	testkit.Equal(t, "the page offers it", strings.Contains(b.get("/admin/sign-in").is(http.StatusOK).Body, "/admin/oidc"), false)
	b.get("/admin/oidc").is(http.StatusNotFound)
	b.get("/admin/oidc/callback?state=&code=x").is(http.StatusNotFound)
}
