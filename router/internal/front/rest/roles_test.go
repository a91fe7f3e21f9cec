package rest_test

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
	"shortring/router/internal/front/rest"
)

var (
	roles = []string{"admin", "editor", "contributor", "author", "viewer"}
	// teamRoles ends with someone who is not in the team.
	teamRoles = []string{"manager", "member", "reader", ""}
)

// permission gives the statuses that a request gets. own and others have one for each of roles, on the caller's own
// things and on someone else's. inTeam has one for an author with each of teamRoles, on a link that is in the team.
// In a request and a body, {user} stands for the owner of those things, and {team} for a team.
type permission struct {
	request, body       string
	own, others, inTeam string
}

var permissions = []permission{
	{"POST /links", aliased(""), "201 201 201 201 403", "201 201 201 201 403", "201 201 201 201"},
	{"POST /links/bulk", `{"links": [` + aliased("") + `]}`, "200 200 200 200 403", "200 200 200 200 403", "200 200 200 200"},
	{"POST /links/bulk-import", `{"links": [{"long_url": "https://example.com/"}]}`, "200 200 200 200 403", "200 200 200 200 403", "200 200 200 200"},
	{"GET /export", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /export?owner={user}", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"GET /links", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /links?owner={user}", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"GET /links/{key}", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"GET /links/{key}/stats", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"GET /links/{key}/qr", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"GET /stats", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /stats?owner={user}", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"GET /tags", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /tags?owner={user}", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"POST /tags/rename", `{"tags": ["t"], "to": "u"}`, "200 200 200 200 403", "200 200 200 200 403", "200 200 200 200"},
	{"GET /links?team={team}", "", "200 200 200 404 200", "200 200 200 404 200", "200 200 200 404"},
	{"GET /links?q=example&sort=clicks", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /links?state=deleted", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /export?team={team}", "", "200 200 200 404 200", "200 200 200 404 200", "200 200 200 404"},
	{"GET /export?tombstones=true", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /stats?team={team}", "", "200 200 200 404 200", "200 200 200 404 200", "200 200 200 404"},
	{"GET /stats?group_by=team", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /stats?group_by=owner", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /stats?group_by=tag&format=csv", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /tags?team={team}", "", "200 200 200 404 200", "200 200 200 404 200", "200 200 200 404"},
	{"POST /links", `{"url": "https://example.com/", "team": "{team}"}`, "201 201 403 404 403", "201 201 403 404 403", "201 201 403 404"},
	{"PATCH /links/{key}", `{"team": "{team}"}`, "200 200 403 404 403", "200 200 403 403 403", "200 200 403 403"},
	{"GET /links/{key}/similar", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /links/{key}/history", "", "200 200 200 200 200", "200 200 200 403 200", "200 200 200 403"},
	{"POST /links/{key}/revert", `{"revision": 1}`, "200 200 200 200 403", "200 200 403 403 403", "200 200 403 403"},
	{"PATCH /links/{key}", `{"title": "t"}`, "200 200 200 200 403", "200 200 403 403 403", "200 200 403 403"},
	{"POST /links/bulk-edit", `{"keys": ["{key}"], "tags": ["t"]}`, "200 200 200 200 403", "200 200 200 200 403", "200 200 200 200"},
	{"POST /links/bulk-delete", `{"keys": ["{key}"]}`, "200 200 200 200 403", "200 200 200 200 403", "200 200 200 200"},
	{"DELETE /links/{key}", "", "204 204 204 204 403", "204 204 403 403 403", "204 204 403 403"},
	{"POST /links/{key}/restore", "", "200 200 200 200 403", "200 200 403 403 403", "200 200 403 403"},
	{"POST /links/{key}/erase", "", "204 204 204 204 403", "204 204 403 403 403", "204 204 403 403"},
	{"POST /links/{key}/reclaim", `{"url": "https://example.com/"}`, "201 403 403 403 403", "201 403 403 403 403", "403 403 403 403"},
	{"GET /links/{key}/location", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"GET /status", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"GET /prefixes", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes", `{"prefix": "a", "nodes": ["` + testkit.NodeID + `"]}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes/{prefix}/open", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes/{prefix}/seal", "", "409 403 403 403 403", "409 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes/{prefix}/cancel", "", "409 403 403 403 403", "409 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes/{prefix}/accept-loss", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes/{prefix}/pack", "", "409 403 403 403 403", "409 403 403 403 403", "403 403 403 403"},
	{"POST /prefixes/{prefix}/replicas", `{"node": "` + testkit.NodeID + `"}`, "202 403 403 403 403", "202 403 403 403 403", "403 403 403 403"},
	{"DELETE /prefixes/{prefix}/replicas/{node}", "", "409 403 403 403 403", "409 403 403 403 403", "403 403 403 403"},
	{"GET /prefixes/{prefix}/dump", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /backups", `{"began": "2020-01-01T00:00:00Z"}`, "204 403 403 403 403", "204 403 403 403 403", "403 403 403 403"},
	{"GET /domains", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"POST /domains", `{"host": "{name}"}`, "201 403 403 403 403", "201 403 403 403 403", "403 403 403 403"},
	{"PATCH /domains/{name}", `{"root_url": "https://example.com/"}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /domains/{name}/loosen", "", "409 403 403 403 403", "409 403 403 403 403", "403 403 403 403"},
	{"DELETE /domains/{name}", "", "204 403 403 403 403", "204 403 403 403 403", "403 403 403 403"},
	{"GET /blocks", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /blocks", `{"host": "blocked.example"}`, "201 403 403 403 403", "201 403 403 403 403", "403 403 403 403"},
	{"PATCH /blocks", `{"mode": "blocklist"}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"DELETE /blocks/{host}", "", "204 403 403 403 403", "204 403 403 403 403", "403 403 403 403"},
	{"POST /takedowns", `{"owner": "{user}"}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"GET /limits", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"PATCH /limits/{name}", `{"route": "stats", "by": "address", "rate": "1000/s"}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"DELETE /limits/{name}", "", "204 403 403 403 403", "204 403 403 403 403", "403 403 403 403"},
	{"GET /audit", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"GET /me", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"POST /tokens", `{"user": "{user}"}`, "201 201 201 201 201", "201 403 403 403 403", "403 403 403 403"},
	{"GET /tokens", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /tokens?user={user}", "", "200 200 200 200 200", "200 403 403 403 403", "403 403 403 403"},
	{"POST /tokens/{id}/rotate", "", "201 201 201 201 201", "201 404 404 404 404", "404 404 404 404"},
	{"DELETE /tokens/{id}", "", "204 204 204 204 204", "204 404 404 404 404", "404 404 404 404"},
	{"GET /sessions", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /sessions?user={user}", "", "200 200 200 200 200", "200 403 403 403 403", "403 403 403 403"},
	{"DELETE /sessions/{session}", "", "204 204 204 204 204", "204 404 404 404 404", "404 404 404 404"},
	{"POST /me/password", `{"current_password": "none is set yet", "new_password": "so this is refused"}`, "409 409 409 409 409", "409 409 409 409 409", "409 409 409 409"},
	{"POST /invitations", `{"user": "{user}"}`, "201 403 403 403 403", "201 403 403 403 403", "403 403 403 403"},
	{"POST /invitations", `{"user": "guest", "team": "{team}"}`, "201 403 403 404 403", "201 403 403 404 403", "201 403 403 404"},
	{"POST /teams", `{"name": "after {user}"}`, "201 403 403 403 403", "201 403 403 403 403", "403 403 403 403"},
	{"GET /teams", "", "200 200 200 200 200", "200 200 200 200 200", "200 200 200 200"},
	{"GET /teams/{team}", "", "200 200 200 404 200", "200 200 200 404 200", "200 200 200 404"},
	{"PATCH /teams/{team}", `{"groups": {"staff": "reader"}}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"GET /teams/{team}/members", "", "200 403 403 404 403", "200 403 403 404 403", "200 200 200 404"},
	{"PUT /teams/{team}/members/{user}", `{"role": "reader"}`, "200 403 403 404 403", "200 403 403 404 403", "200 403 403 404"},
	{"DELETE /teams/{team}/members/{user}", "", "204 403 403 404 403", "204 403 403 404 403", "204 403 403 404"},
	{"POST /teams/{team}/pass-on", "{}", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /users/{user}/pass-on", `{"owner": "admin"}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"DELETE /teams/{team}", "", "204 403 403 403 403", "204 403 403 403 403", "403 403 403 403"},
	{"POST /users", `{"name": "after {user}"}`, "201 403 403 403 403", "201 403 403 403 403", "403 403 403 403"},
	{"GET /users", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"GET /users?user={user}", "", "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"PATCH /users/{user}", `{"role": "admin"}`, "200 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"POST /users/{user}/erase", "", "409 403 403 403 403", "200 403 403 403 403", "403 403 403 403"},
	{"DELETE /users/{user}", "", "204 403 403 403 403", "204 403 403 403 403", "403 403 403 403"},
}

// things holds the texts that fill the placeholders in permissions.
type things struct{ key, token, session, user, team string }

// thingsOf makes a link, a token and a session of one user, and a team. The user is in the team if their link is.
func thingsOf(admin, owner caller, name string, linkIsInTeam bool) things {
	team := admin.newTeam("team-of-" + name)
	made := api.NewLink{LongURL: "https://example.com/"}
	if linkIsInTeam {
		admin.join(team.Name, name, "member")
		made.Team = team.Name
	}
	return things{key: owner.create(toJSON(made)).Key, token: owner.newToken("").ID, session: owner.signIn(), user: name, team: team.Name}
}

func (t things) fill(text string) string {
	return strings.NewReplacer("{key}", t.key, "{id}", t.token, "{user}", t.user, "{session}", t.session, "{team}", t.team,
		"{prefix}", "a", "{node}", testkit.NodeID, "{host}", "blocked.example", "{name}", "named").Replace(text)
}

func TestPermissionsCoverEveryRoute(t *testing.T) {
	var covered []string
	for _, row := range permissions {
		operation, _, _ := strings.Cut(strings.Replace(row.request, " ", " /api/v1", 1), "?")
		covered = append(covered, strings.Replace(operation, "{session}", "{id}", 1))
	}
	sameSet(t, "routes in the table", slices.Compact(slices.Sorted(slices.Values(covered))), rest.Operations())
}

func statusIn(t *testing.T, statuses string, column int) int {
	t.Helper()
	status, err := strconv.Atoi(strings.Fields(statuses)[column])
	testkit.Must(t, err)
	return status
}

// tryEveryRoute sends each request of permissions, and expects the status in one column of the statuses that pick
// returns. A request that is refused must store nothing.
func tryEveryRoute(admin, actor caller, on things, column int, pick func(permission) string) {
	for _, row := range permissions {
		want := statusIn(admin.t, pick(row), column)
		before := admin.records()
		actor.call(on.fill(row.request), on.fill(row.body)).is(want)
		if want >= http.StatusBadRequest {
			testkit.Equal(admin.t, row.request+" stored nothing", maps.Equal(admin.records(), before), true)
		}
	}
}

func TestEveryRoleOnEveryRoute(t *testing.T) {
	root := start(t, refusingToPack) // Packing would remove files while the test compares them.
	for column, role := range roles {
		t.Run(role+" on their own things", func(t *testing.T) {
			admin := root.in(t)
			owner := admin.newUser(role+"-own", "author")
			own := thingsOf(admin, owner, role+"-own", false)
			admin.call("PATCH /users/"+own.user, `{"role": "`+role+`"}`).is(http.StatusOK)
			tryEveryRoute(admin, owner, own, column, func(row permission) string { return row.own })
		})
		t.Run(role+" on someone else's", func(t *testing.T) {
			admin := root.in(t)
			others := thingsOf(admin, admin.newUser(role+"-other", "author"), role+"-other", false)
			tryEveryRoute(admin, admin.newUser(role+"-actor", role), others, column, func(row permission) string { return row.others })
		})
	}
}

func TestEveryRoleInATeamOnEveryRoute(t *testing.T) {
	root := start(t, refusingToPack)
	for column, role := range teamRoles {
		t.Run(cmp.Or(role, "outsider"), func(t *testing.T) {
			admin := root.in(t)
			teams := thingsOf(admin, admin.newUser("owner-"+role, "author"), "owner-"+role, true)
			actor := admin.newUser("actor-"+role, "author")
			if role != "" {
				admin.join(teams.team, "actor-"+role, role)
			}
			tryEveryRoute(admin, actor, teams, column, func(row permission) string { return row.inTeam })
		})
	}
}

func public(config *router.Config) { config.Public = true }

func TestEveryRouteNeedsAToken(t *testing.T) {
	for _, isPublic := range []bool{false, true} {
		admin := start(t, func(config *router.Config) { config.Public = isPublic })
		admin.call("PATCH /limits/logins", `{"off": true}`).is(http.StatusOK)
		fill := thingsOf(admin, admin, "admin", false).fill
		before := admin.records()
		for header, cause := range map[string]string{
			"": "Bearer", "Bearer": "Bearer", admin.token: "Bearer", "Basic " + admin.token: "Bearer", "Bearer " + admin.token + "x": "unknown",
		} {
			for _, row := range permissions {
				if !isPublic || header != "" || row.request != "POST /links" {
					admin.call(fill(row.request), fill(row.body), "Authorization", header).refused(http.StatusUnauthorized, "Authorization", cause)
				}
			}
		}
		testkit.Equal(t, "nothing was stored", maps.Equal(admin.records(), before), true)
		admin.call("GET /me", "", "Authorization", "bearer  "+admin.token).is(http.StatusOK)
		if isPublic {
			testkit.Equal(t, "owner of a link made with no token", admin.with("").create(aliased("")).Owner, "public")
		}
	}
}
