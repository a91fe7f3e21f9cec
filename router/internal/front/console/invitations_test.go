package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/routertest"
)

const (
	firstPassword  = "plum kettle orbit"
	secondPassword = "violet anchor drum"
)

// callAs sends a request such as "GET /me" to the API, and checks the status of the reply.
func (s site) callAs(secret, request, body string, status int) string {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	reply := s.Do(method, "/api/v1"+path, body, "Authorization", "Bearer "+secret)
	if reply.Status != status {
		s.t.Errorf("%s %s: status %d, want %d: %s", request, body, reply.Status, status, reply.Body)
	}
	return reply.Body
}

// invite makes the invitation that a body asks for, and returns its code.
func (s site) invite(secret, body string) string {
	s.t.Helper()
	var made api.Invitation
	testkit.Must(s.t, json.Unmarshal([]byte(s.callAs(secret, "POST /invitations", body, http.StatusCreated)), &made))
	code, found := strings.CutPrefix(made.URL, s.URL+"/admin/invitation?code=")
	testkit.Equal(s.t, made.URL+" leads to the console", found, true)
	return code
}

func (b *browser) accept(code, password string, headers ...string) screen {
	b.t.Helper()
	return b.post("/admin/invitation", url.Values{"code": {code}, "password": {password}, "repeated": {password}}.Encode(), headers...)
}

func (b *browser) signInAs(name, password string, headers ...string) screen {
	b.t.Helper()
	return b.post("/admin/sign-in", url.Values{"name": {name}, "password": {password}}.Encode(), headers...)
}

// withPassword invites a user, and returns the browser in which they have set firstPassword.
func (s site) withPassword(name string) *browser {
	s.t.Helper()
	b := s.signedOutBrowser()
	b.accept(s.invite(s.Token, fmt.Sprintf(`{"user": %q}`, name)), firstPassword).leadsTo("/admin/links?done=password")
	b.get("/admin/links").is(http.StatusOK)
	return b
}

// managerOfSales adds the teams "sales" and "legal", and returns a token of "max", who manages the first.
func (s site) managerOfSales() api.Token {
	s.t.Helper()
	token := s.member("max", "author")
	s.callAs(s.Token, "POST /teams", `{"name": "sales"}`, http.StatusCreated)
	s.callAs(s.Token, "POST /teams", `{"name": "legal"}`, http.StatusCreated)
	testkit.Equal(s.t, "max is made a manager", s.Do(http.MethodPut, "/api/v1/teams/sales/members/max", `{"role": "manager"}`,
		"Authorization", "Bearer "+s.Token).Status < http.StatusMultipleChoices, true)
	return token
}

// heldRoot lets a test act after a router has planned a change, and before the root receives it.
type heldRoot struct {
	wire.Shard
	before atomic.Pointer[func()]
}

func (r *heldRoot) ChangeRows(ctx context.Context, change wire.RowChange) error {
	if rival := r.before.Swap(nil); rival != nil {
		(*rival)()
	}
	return r.Shard.ChangeRows(ctx, change)
}

// startTwoRouters returns two routers of one cluster. The first reaches the root through the returned heldRoot.
func startTwoRouters(t *testing.T) (first, second site, root *heldRoot) {
	t.Helper()
	root = &heldRoot{}
	var catalog *cluster.Copy
	first = startSite(t, func(config *router.Config) {
		root.Shard = config.Nodes.Local
		config.Nodes.Local = root
		catalog = config.Catalog
	})
	second = site{t: t, Node: routertest.Start(t, shardtest.Start(t), func(config *router.Config) {
		config.Nodes.Local = root.Shard
		config.Catalog = catalog
	})}
	second.Token = first.Token
	second.Client = second.clientOf(first.Token)
	return first, second, root
}

func TestAnInvitedPersonSetsAPasswordAndSignsInWithIt(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	admin := s.signedIn(s.Token)
	const form = "name=Ann&role=editor&invite=yes&once=1"
	link := admin.post("/admin/users", form).is(http.StatusOK).secret()
	testkit.Equal(t, "the link after a double click", admin.post("/admin/users", form).secret(), link)
	admin.get("/admin/users").says("Ann invited")
	path := strings.TrimPrefix(link, s.URL)
	_, code, _ := strings.Cut(link, "code=")

	b := s.signedOutBrowser()
	b.get(path).is(http.StatusOK) // A mail scanner comes first.
	page := b.get(path).is(http.StatusOK)
	testkit.Equal(t, "what a Referer may hold", page.Header.Get("Referrer-Policy"), "strict-origin")
	refused := b.accept(code, "too-short").is(http.StatusBadRequest)
	refused.says("at least 12 characters")
	testkit.Equal(t, "the page holds the password", strings.Contains(refused.Body, "too-short"), false)
	b.accept(code, strings.Repeat("a", 1025)).is(http.StatusBadRequest).says("limit")
	b.post("/admin/invitation", "code="+code+"&password=twelve+letters&repeated=twelve+lettres").is(http.StatusBadRequest).says("differs")
	b.accept(code, firstPassword, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
	b.accept(code, firstPassword).leadsTo("/admin/links?done=password")
	b.get("/admin/account").says("With a password")
	s.signedOutBrowser().get(path).is(http.StatusGone).says("has been used")
	s.signedOutBrowser().accept(code, secondPassword).is(http.StatusGone)

	s.signedOutBrowser().signInAs(" aNN ", firstPassword).leadsTo("/admin/links")
	testkit.Equal(t, "how the session began", s.sessions("ann")[1].Method, api.PasswordSignIn)
	wrong := s.signedOutBrowser().signInAs("ann", secondPassword).is(http.StatusForbidden)
	for _, name := range []string{"bob", "admin", s.sessions("ann")[0].UserID} {
		unknown := s.signedOutBrowser().signInAs(name, firstPassword).is(http.StatusForbidden)
		testkit.Equal(t, "the page for "+name, strings.Replace(unknown.Body, `value="`+name, `value="ann`, 1), wrong.Body)
	}
}

func TestAResetEndsTheOldPasswordAndItsSessions(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	old := s.withPassword("ann")
	byToken := s.signedIn(s.tokenFor("ann").Secret)
	replaced := s.invite(s.Token, `{"user": "ann"}`)
	code := s.invite(s.Token, `{"user": "ANN"}`)
	old.get("/admin/links").is(http.StatusOK)
	s.signedOutBrowser().accept(replaced, secondPassword).is(http.StatusGone)
	s.signedOutBrowser().accept(code, secondPassword).is(http.StatusSeeOther)
	old.isSignedOut()
	byToken.get("/admin/links").is(http.StatusOK)
	old.signInAs("ann", firstPassword).is(http.StatusForbidden)
	old.signInAs("ann", secondPassword).leadsTo("/admin/links")
	s.callAs(s.Token, "POST /invitations", `{"user": "ann", "role": "admin"}`, http.StatusConflict)
}

func TestAnInvitationWorksOnceOnTwoRouters(t *testing.T) {
	t.Parallel()
	first, second, root := startTwoRouters(t)
	code := first.invite(first.Token, `{"user": "ann"}`)
	root.before.Store(new(func() { second.signedOutBrowser().accept(code, secondPassword).is(http.StatusSeeOther) }))
	first.signedOutBrowser().accept(code, firstPassword).is(http.StatusGone)

	// A sign-in whose password is reset while it is under way begins no session.
	code = first.invite(first.Token, `{"user": "ann"}`)
	root.before.Store(new(func() { second.signedOutBrowser().accept(code, firstPassword).is(http.StatusSeeOther) }))
	first.signedOutBrowser().signInAs("ann", secondPassword).is(http.StatusForbidden)
}

func TestAnInvitationEndsWithItsWeekOrItsMakersRight(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for name, end := range map[string]func(api.Token){
		"revoked": func(maker api.Token) { testkit.Must(t, s.Client.RevokeToken(t.Context(), maker.ID)) },
		"removed": func(maker api.Token) { testkit.Must(t, s.Client.RemoveUser(t.Context(), maker.UserID)) },
		"demoted": func(maker api.Token) {
			s.callAs(s.Token, "PATCH /users/"+maker.UserID, `{"role": "editor"}`, http.StatusOK)
		},
		"late": func(api.Token) { s.SetClock(s.Now().Add(7 * 24 * time.Hour)) },
	} {
		maker := s.member(name, "admin")
		code := s.invite(maker.Secret, `{"user": "ann"}`)
		s.signedOutBrowser().get("/admin/invitation?code=" + code).is(http.StatusOK)
		end(maker)
		testkit.Equal(t, "the status when "+name, s.signedOutBrowser().accept(code, firstPassword).Status, http.StatusGone)
	}
}

func TestAManagerInvitesOnlyNewPeopleIntoTheirTeam(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	manager := s.managerOfSales().Secret
	s.callAs(s.Token, "PATCH /users/max", `{"domains": ["default"]}`, http.StatusOK)
	s.callAs(s.Token, "POST /users", `{"name": "added"}`, http.StatusCreated)
	s.invite(s.Token, `{"user": "invited", "team": "sales"}`)
	for body, status := range map[string]int{
		`{"user": "new"}`:                                       http.StatusForbidden,
		`{"user": "new", "team": "legal"}`:                      http.StatusNotFound,
		`{"user": "new", "team": "sales", "role": "viewer"}`:    http.StatusForbidden,
		`{"user": "new", "team": "sales", "team_role": "boss"}`: http.StatusBadRequest,
		`{"user": " ", "team": "sales"}`:                        http.StatusBadRequest,
		`{"user": "admin", "team": "sales"}`:                    http.StatusConflict,
		`{"user": "added", "team": "sales"}`:                    http.StatusConflict,
		`{"user": "invited", "team": "sales"}`:                  http.StatusConflict,
		`{"user": "max", "team": "sales"}`:                      http.StatusConflict,
	} {
		s.callAs(manager, "POST /invitations", body, status)
	}
	s.invite(manager, `{"user": "ann", "team": "sales", "team_role": "reader"}`)
	link := s.signedIn(manager).post("/admin/invite", "name=ann&team=sales").is(http.StatusOK).secret()
	_, code, _ := strings.Cut(link, "code=")
	s.signedOutBrowser().accept(code, firstPassword).is(http.StatusSeeOther)
	s.callAs(manager, "POST /invitations", `{"user": "ann", "team": "sales"}`, http.StatusConflict)

	token := s.tokenFor("ann").Secret
	me, err := s.clientOf(token).Me(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "what ann has", fmt.Sprintln(me.Role, me.Domains, me.Teams[0].Name, me.Teams[0].Role), "author [default] sales reader\n")
	s.callAs(token, "POST /invitations", `{"user": "new", "team": "sales"}`, http.StatusForbidden)
}

func TestAManagersInvitationNeverTakesOverAnAccountThatHasGained(t *testing.T) {
	t.Parallel()
	first, second, root := startTwoRouters(t)
	manager := first.managerOfSales().Secret
	first.create(first.Token, api.NewLink{LongURL: "https://example.com/", CustomAlias: "given"})
	for i, gain := range []struct {
		request, body string
		races         bool
	}{
		{"PATCH /users/NAME", `{"role": "admin"}`, true},
		{"PATCH /users/NAME", `{"role": "viewer"}`, false},
		{"PUT /teams/legal/members/NAME", `{"role": "reader"}`, true},
		{"POST /tokens", `{"user": "NAME"}`, true},
		{"PATCH /links/given", `{"owner": "NAME"}`, false},
		{"DELETE /teams/sales/members/max", "", true},
	} {
		name := fmt.Sprint("person", i)
		invitation := fmt.Sprintf(`{"user": %q, "team": "sales"}`, name)
		code := first.invite(manager, invitation)
		give := func() {
			second.callAs(first.Token, "GET /users?user="+name, "", http.StatusOK)
			method, path, _ := strings.Cut(strings.ReplaceAll(gain.request, "NAME", name), " ")
			reply := second.Do(method, "/api/v1"+path, strings.ReplaceAll(gain.body, "NAME", name), "Authorization", "Bearer "+first.Token)
			testkit.Equal(t, gain.request+" succeeds: "+reply.Body, reply.Status < http.StatusMultipleChoices, true)
		}
		if gain.races {
			root.before.Store(&give)
		} else {
			give()
			first.callAs(first.Token, "GET /users?user=nobody", "", http.StatusNotFound) // This brings its accounts up to date.
		}
		testkit.Equal(t, "the status after "+gain.request, first.signedOutBrowser().accept(code, firstPassword).Status, http.StatusGone)
		renewal := first.Do(http.MethodPost, "/api/v1/invitations", invitation, "Authorization", "Bearer "+manager)
		testkit.Equal(t, "a renewal is refused after "+gain.request, renewal.Status >= http.StatusBadRequest, true)
	}
}

func TestOnlyARecentSignInInvites(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	s.SetClock(time.Now().Add(16 * time.Minute))
	b.post("/admin/invite", "name=admin").is(http.StatusForbidden).says("Sign in again")
}

func TestAUserOfAProviderGetsNoPassword(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	b := p.signIn(person("ann@work.example"))
	p.callAs(p.Token, "POST /invitations", `{"user": "ann@work.example"}`, http.StatusConflict)
	b.get("/admin/account")
	b.post("/admin/password", changeTo("", firstPassword)).is(http.StatusConflict).says("single sign-on")
}

func TestRemovalAndErasureTakeThePasswordAndTheInvitation(t *testing.T) {
	t.Parallel()
	s, _, root := startTwoRouters(t)
	stored := func(id string) (all string) {
		for _, of := range []*table.Table{table.Passwords, table.Invitations} {
			rows, err := root.ReadRows(t.Context(), wire.RowQuery{Prefix: cluster.Root, Keys: []string{of.Key(id)}})
			testkit.Must(t, err)
			for _, row := range rows {
				all += string(row.Value)
			}
		}
		return all
	}
	for _, request := range []string{"DELETE /users/ann", "POST /users/ann/erase"} {
		s.withPassword("ann")
		code := s.invite(s.Token, `{"user": "ann"}`)
		id := s.sessions("ann")[0].UserID
		before := stored(id)
		testkit.Equal(t, "hashes that are stored", strings.Count(before, `"hash"`), 2)
		testkit.Equal(t, "a secret is stored", strings.Contains(before, code) || strings.Contains(before, firstPassword), false)
		method, path, _ := strings.Cut(request, " ")
		s.Do(method, "/api/v1"+path, "", "Authorization", "Bearer "+s.Token)
		testkit.Equal(t, "what is stored after "+request, stored(id), "")
	}
}

func TestAManagerWhoIsAViewerInvitesNobody(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	manager := s.managerOfSales()
	const request = `{"user": "guest", "team": "sales"}`
	code := s.invite(manager.Secret, request)
	s.callAs(s.Token, "PATCH /users/"+manager.UserID, `{"role": "viewer"}`, http.StatusOK)
	s.signedOutBrowser().get("/admin/invitation?code=" + code).is(http.StatusGone)
	s.callAs(manager.Secret, "POST /invitations", request, http.StatusForbidden)
	s.callAs(manager.Secret, "POST /invitations", `{"user": "other", "team": "sales"}`, http.StatusForbidden)
}
