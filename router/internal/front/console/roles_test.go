package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router/internal/front/console"
)

// routePair is a request to the console, and the API call that does the same thing.
type routePair struct{ request, fields, call, body string }

// needsAPassword reports whether even an admin is refused, because no user of these tests has a password to change.
func (r routePair) needsAPassword() bool {
	return r.call == "POST /me/password"
}

// routePairs are ordered so that an admin can run them all, one after another.
var routePairs = []routePair{
	{"GET /admin/links", "", "GET /links", ""},
	{"GET /admin/links?owner={user}", "", "GET /links?owner={user}", ""},
	{"POST /admin/links", "long_url=https://example.com/", "POST /links", `{"url": "https://example.com/"}`},
	{"GET /admin/link?key={key}", "", "GET /links/{key}", ""},
	{"POST /admin/link?key={key}", "revision=1&long_url=https://example.com/new", "PATCH /links/{key}", `{"long_url": "https://example.com/new"}`},
	{"POST /admin/links/change", "action=tag&bulk_tags=of-{key}&link=default/{key}", "PATCH /links/{key}", `{"tags": ["of-{key}"]}`},
	{"GET /admin/link/history?key={key}", "", "GET /links/{key}/history", ""},
	{"POST /admin/link/revert?key={key}", "revision=2&confirmed=3", "POST /links/{key}/revert", `{"revision": 2}`},
	{"GET /admin/missing?key=x{key}", "", "GET /links/x{key}/similar", ""},
	{"GET /admin/qr?key={key}", "", "GET /links/{key}/qr", ""},
	{"GET /admin/overview", "", "GET /stats", ""},
	{"GET /admin/overview?domain=default", "", "GET /stats?domain=default", ""},
	{"GET /admin/overview?group_by=owner&compare=previous", "", "GET /stats?group_by=owner&compare=previous", ""},
	{"GET /admin/overview?owner={user}", "", "GET /stats?owner={user}", ""},
	{"GET /admin/tags", "", "GET /tags", ""},
	{"GET /admin/tags.csv", "", "GET /tags?format=csv", ""},
	{"GET /admin/tags/complete?tag=t", "", "GET /tags?prefix=t", ""},
	{"POST /admin/tags/rename", "tags=of-{key}&to=was-{key}&confirmed=yes", "POST /tags/rename", `{"tags": ["of-{key}"], "to": "was-{key}"}`},
	{"GET /admin/clicks.csv?key={key}", "", "GET /links/{key}/stats", ""},
	{"POST /admin/link/change?key={key}", "action=disable", "PATCH /links/{key}", `{"disabled": true}`},
	{"POST /admin/links/change", "action=delete&link=default/{key}", "DELETE /links/{key}", ""},
	{"POST /admin/link/change?key={key}", "action=restore", "POST /links/{key}/restore", ""},
	{"POST /admin/link/change?key={key}", "action=erase&confirmed=yes", "POST /links/{key}/erase", ""},
	{"GET /admin/link/reclaim?key={key}", "", "GET /audit", ""},
	{"POST /admin/link/reclaim?key={key}", "long_url=https://example.com/", "POST /links/{key}/reclaim", `{"url": "https://example.com/"}`},
	{"GET /admin/import", "", "GET /export", ""},
	{"POST /admin/import", "do=import&file=url%0Ahttps://example.com/{key}", "POST /links/bulk-import", `{"links": [{"long_url": "https://example.com/{key}"}]}`},
	{"GET /admin/export?owner={user}", "", "GET /export?owner={user}", ""},
	{"GET /admin/account", "", "GET /tokens", ""},
	{"POST /admin/tokens", "user={user}", "POST /tokens", `{"user": "{user}"}`},
	{"POST /admin/sessions/end", "session={session}", "DELETE /sessions/{session}", ""},
	{"POST /admin/tokens/rotate", "token={token}&confirmed=yes", "POST /tokens/{token}/rotate", ""},
	{"POST /admin/invite", "name=guest-of-{user}", "POST /invitations", `{"user": "guest-of-{user}"}`},
	{
		"POST /admin/password", "current_password=none+is+set+yet&new_password=so+this+is+refused&repeated=so+this+is+refused",
		"POST /me/password", `{"current_password": "none is set yet", "new_password": "so this is refused"}`,
	},
	{"POST /admin/tokens/revoke", "token={token}&confirmed=yes", "DELETE /tokens/{token}", ""},
	{"POST /admin/domains", "host={host}", "POST /domains", `{"host": "{host}"}`},
	// These two pages exist to change domains, so they are paired with changes in the API. Other users see their
	// domains in the form for a new link.
	{"GET /admin/domains", "", "PATCH /domains/{host}", "{}"},
	{"GET /admin/domain?name={host}", "", "PATCH /domains/{host}", "{}"},
	{"POST /admin/domain?name={host}", "add_hosts={host}&loose_aliases=on", "PATCH /domains/{host}", `{"loose_aliases": true}`},
	{"POST /admin/domain/loosen?name={host}", "", "POST /domains/{host}/loosen", ""},
	{"POST /admin/domain/remove?name={host}", "confirmed=yes", "DELETE /domains/{host}", ""},
	{"GET /admin/blocks", "", "GET /blocks", ""},
	{"POST /admin/blocks", "host=bad.{host}", "POST /blocks", `{"host": "bad.{host}"}`},
	{"POST /admin/blocks/remove", "entry=bad.{host}", "DELETE /blocks/bad.{host}", ""},
	{"POST /admin/blocks/mode", "to=blocklist", "PATCH /blocks", `{"mode": "blocklist"}`},
	{"GET /admin/audit", "", "GET /audit", ""},
	{"GET /admin/cluster", "", "GET /status", ""},
	{"POST /admin/cluster", "open=a&confirmed=yes", "POST /prefixes/a/open", ""},
	{"POST /admin/teams", "name=after-{user}", "POST /teams", `{"name": "after-{user}"}`},
	{"GET /admin/teams", "", "GET /teams", ""},
	{"GET /admin/team?id={team}", "", "GET /teams/{team}", ""},
	{"GET /admin/links?team={team}", "", "GET /links?team={team}", ""},
	{"GET /admin/overview?team={team}&group_by=team", "", "GET /stats?team={team}&group_by=team", ""},
	{"POST /admin/team?id={team}", "name=once-{user}", "PATCH /teams/{team}", `{"name": "once-{user}"}`},
	{"POST /admin/team/members?id={team}", "user={user}&role=reader", "PUT /teams/{team}/members/{user}", `{"role": "reader"}`},
	{"POST /admin/team/members/remove?id={team}", "member={user}", "DELETE /teams/{team}/members/{user}", ""},
	{"GET /admin/pass-on?team={team}", "", "GET /users", ""},
	{"POST /admin/pass-on?user={user}", "owner=admin", "POST /users/{user}/pass-on", `{"owner": "admin"}`},
	{"POST /admin/team/remove?id={team}", "confirmed=yes", "DELETE /teams/{team}", ""},
	{"GET /admin/users", "", "GET /users", ""},
	{"POST /admin/users", "name=after-{user}", "POST /users", `{"name": "after-{user}"}`},
	{"GET /admin/user?id={user}", "", "GET /users", ""},
	{"POST /admin/user?id={user}", "name=once-{user}", "PATCH /users/{user}", `{"name": "once-{user}"}`},
	{"POST /admin/user/remove?id={user}", "confirmed=yes", "DELETE /users/{user}", ""},
}

// createOwnedItems creates a link, a token, a session and a team for one user. It returns a replacer that puts them in the
// placeholders of routePairs.
func (s site) createOwnedItems(owner api.Token) *strings.Replacer {
	s.t.Helper()
	key := s.create(owner.Secret, api.NewLink{LongURL: "https://example.com/"}).Key
	s.signedIn(owner.Secret)
	team := s.addTeam("team-of-" + owner.UserName)
	return strings.NewReplacer("{key}", key, "{team}", team.ID,
		"{token}", s.tokenFor(owner.UserID).ID, "{session}", s.sessions(owner.UserID)[0].ID,
		"{user}", owner.UserID, "{host}", owner.UserName+".example")
}

func (b *browser) use(row routePair, fill *strings.Replacer, headers ...string) screen {
	b.t.Helper()
	method, path, _ := strings.Cut(fill.Replace(row.request), " ")
	if method == http.MethodGet {
		return b.get(path, headers...)
	}
	return b.post(path, fill.Replace(row.fields), headers...)
}

func TestRoutePairsCoverEveryRoute(t *testing.T) {
	routes, _ := console.Routes()
	for _, route := range routes {
		if !slices.ContainsFunc(routePairs, func(row routePair) bool { return strings.HasPrefix(row.request+"?", route+"?") }) {
			t.Errorf("%s has no row in twins, which the tests of roles, markup and cross-site requests go through", route)
		}
	}
}

// actor adds a user and returns their token, with a replacer that names items for them to act on. The items belong to
// that user if own is true, and otherwise to someone else.
func (s site) actor(name string, fields api.UserFields, own bool) (api.Token, *strings.Replacer) {
	s.t.Helper()
	token := s.member(name, "author")
	owner := token
	if !own {
		owner = s.member(name+"-other", "author")
	}
	fill := s.createOwnedItems(owner)
	_, err := s.Client.EditUser(s.t.Context(), name, fields)
	testkit.Must(s.t, err)
	return token, fill
}

func TestEachRoleDoesJustWhatItMayInTheAPI(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string]api.UserFields{
		"admin": {Role: "admin"}, "editor": {Role: "editor"}, "author": {Role: "author"}, "viewer": {Role: "viewer"},
		"contributor":              {Role: "contributor"},
		"editor of another domain": {Role: "editor", Domains: api.Some([]string{"brand.example"})},
	} {
		for _, own := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, own=%t", name, own), func(t *testing.T) {
				s := startSite(t)
				_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: "brand.example"})
				testkit.Must(t, err)
				person, fillForm := s.actor("person", fields, own)
				program, fillCall := s.actor("program", fields, own)
				b := s.signedIn(person.Secret)
				s.signedIn(program.Secret) // This gives the two the same events in the audit log.
				for _, row := range routePairs {
					method, path, _ := strings.Cut(fillCall.Replace(row.call), " ")
					want := s.Do(method, "/api/v1"+path, fillCall.Replace(row.body), "Authorization", "Bearer "+program.Secret).Status
					got := b.use(row, fillForm)
					if want >= http.StatusBadRequest && name == "admin" && !row.needsAPassword() {
						t.Errorf("%s: an admin gets %d", row.call, want)
					}
					if want >= http.StatusBadRequest {
						got.is(want)
					} else if got.Status != http.StatusSeeOther {
						got.is(http.StatusOK)
					}
					testkit.Equal(t, "all done after "+got.asked, fmt.Sprint(s.events(person.UserID)), fmt.Sprint(s.events(program.UserID)))
				}
			})
		}
	}
}

func TestEachRoleSeesJustWhatItMayInTheAPI(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	_, err := s.Client.AddDomain(t.Context(), api.NewDomain{Host: "brand.example"})
	testkit.Must(t, err)
	other := s.member("someone-else", "author")
	hidden := s.create(other.Secret, api.NewLink{LongURL: "https://example.com/their-page", Tags: []string{"their-tag"}})
	s.click(hidden.Key, "https://their-referrer.example/")
	s.awaitClicks(1)
	secrets := []string{"their-page", "their-tag", "their-referrer", other.UserName, other.ID, "brand.example"}
	found := func(all string) (seen []string) {
		return slices.DeleteFunc(slices.Clone(secrets), func(secret string) bool { return !strings.Contains(all, secret) })
	}
	for i, row := range []struct {
		api.UserFields
		sees int
	}{
		{api.UserFields{Role: "admin"}, 6}, {api.UserFields{Role: "editor"}, 5}, {api.UserFields{Role: "viewer"}, 5}, {api.UserFields{Role: "author"}, 1},
		{api.UserFields{Role: "editor", Domains: api.Some([]string{"brand.example"})}, 1},
		{api.UserFields{Role: "viewer", Domains: api.Some([]string{"default"})}, 4},
	} {
		token, _ := s.actor(fmt.Sprint("user", i), row.UserFields, true)
		b := s.signedIn(token.Secret)
		fill := strings.NewReplacer("{key}", hidden.Key, "{user}", other.UserID, "{host}", "default")
		inAPI := s.Do(http.MethodGet, "/api/v1/domains", "", "Authorization", "Bearer "+token.Secret).Body
		inConsole := b.get("/admin/links?new="+hidden.Key).Body + b.get("/admin/export").Body + b.get("/admin/clicks.csv").Body
		for _, routePair := range routePairs {
			if path, reads := strings.CutPrefix(fill.Replace(routePair.call), "GET "); reads {
				inAPI += s.Do(http.MethodGet, "/api/v1"+path, "", "Authorization", "Bearer "+token.Secret).Body
				inConsole += b.use(routePair, fill).Body
			}
		}
		testkit.Equal(t, fmt.Sprint("secrets that the API shows to ", row), len(found(inAPI)), row.sees)
		testkit.Equal(t, fmt.Sprint("what the console shows to ", row), fmt.Sprint(found(inConsole)), fmt.Sprint(found(inAPI)))
	}
}

func TestAChangeOfRoleAppliesToASession(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.member("ann", "admin").Secret)
	b.get("/admin/links").says("Audit")
	_, err := s.Client.EditUser(t.Context(), "ann", api.UserFields{Role: "viewer"})
	testkit.Must(t, err)
	links := b.get("/admin/links")
	testkit.Equal(t, "the page offers what she may not do", strings.Contains(links.text, "Audit") || links.values("long_url") != nil, false)
	b.post("/admin/links", "long_url=https://example.com/").is(http.StatusForbidden)
}
