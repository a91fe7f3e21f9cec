package rest_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shortring/internal/testkit"
	"shortring/router"
	"shortring/router/internal/front/rest"
)

var roles = [...]string{"admin", "editor", "author", "viewer"}

// permissions gives the status that each role gets for a request, both on the caller's own things and on someone
// else's. In a body, {user} stands for the owner of those things.
var permissions = []struct {
	request, body string
	own, others   [len(roles)]int
}{
	{"POST /links", aliased(""), [...]int{201, 201, 201, 403}, [...]int{201, 201, 201, 403}},
	{"POST /links/bulk", `{"links": [` + aliased("") + `]}`, [...]int{200, 200, 200, 403}, [...]int{200, 200, 200, 403}},
	{"POST /links/bulk-import", `{"links": [{"long_url": "https://example.com/"}]}`, [...]int{200, 200, 200, 403}, [...]int{200, 200, 200, 403}},
	{"GET /export", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"GET /export?owner={user}", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"GET /links", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"GET /links?owner={user}", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"GET /links/{key}", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"GET /links/{key}/stats", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"GET /links/{key}/qr", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"GET /stats", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"GET /stats?owner={user}", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"GET /tags", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"GET /tags?owner={user}", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 403, 200}},
	{"POST /tags/rename", `{"tags": ["t"], "to": "u"}`, [...]int{200, 200, 200, 403}, [...]int{200, 200, 200, 403}},
	{"PATCH /links/{key}", `{"title": "t"}`, [...]int{200, 200, 200, 403}, [...]int{200, 200, 403, 403}},
	{"POST /links/bulk-edit", `{"keys": ["{key}"], "tags": ["t"]}`, [...]int{200, 200, 200, 403}, [...]int{200, 200, 200, 403}},
	{"POST /links/bulk-delete", `{"keys": ["{key}"]}`, [...]int{200, 200, 200, 403}, [...]int{200, 200, 200, 403}},
	{"DELETE /links/{key}", "", [...]int{204, 204, 204, 403}, [...]int{204, 204, 403, 403}},
	{"POST /links/{key}/restore", "", [...]int{200, 200, 200, 403}, [...]int{200, 200, 403, 403}},
	{"POST /links/{key}/erase", "", [...]int{204, 204, 204, 403}, [...]int{204, 204, 403, 403}},
	{"GET /links/{key}/location", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"GET /status", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"GET /prefixes", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /prefixes", `{"prefix": "a", "nodes": ["` + testkit.NodeID + `"]}`, [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /prefixes/{prefix}/open", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /prefixes/{prefix}/seal", "", [...]int{409, 403, 403, 403}, [...]int{409, 403, 403, 403}},
	{"POST /prefixes/{prefix}/cancel", "", [...]int{409, 403, 403, 403}, [...]int{409, 403, 403, 403}},
	{"POST /prefixes/{prefix}/accept-loss", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /prefixes/{prefix}/pack", "", [...]int{409, 403, 403, 403}, [...]int{409, 403, 403, 403}},
	{"POST /prefixes/{prefix}/replicas", `{"node": "` + testkit.NodeID + `"}`, [...]int{202, 403, 403, 403}, [...]int{202, 403, 403, 403}},
	{"DELETE /prefixes/{prefix}/replicas/{node}", "", [...]int{409, 403, 403, 403}, [...]int{409, 403, 403, 403}},
	{"GET /prefixes/{prefix}/dump", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /backups", `{"began": "2020-01-01T00:00:00Z"}`, [...]int{204, 403, 403, 403}, [...]int{204, 403, 403, 403}},
	{"GET /domains", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"POST /domains", `{"host": "{name}"}`, [...]int{201, 403, 403, 403}, [...]int{201, 403, 403, 403}},
	{"PATCH /domains/{name}", `{"root_url": "https://example.com/"}`, [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"DELETE /domains/{name}", "", [...]int{204, 403, 403, 403}, [...]int{204, 403, 403, 403}},
	{"GET /blocks", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /blocks", `{"host": "blocked.example"}`, [...]int{201, 403, 403, 403}, [...]int{201, 403, 403, 403}},
	{"PATCH /blocks", `{"mode": "blocklist"}`, [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"DELETE /blocks/{host}", "", [...]int{204, 403, 403, 403}, [...]int{204, 403, 403, 403}},
	{"POST /takedowns", `{"owner": "{user}"}`, [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"GET /limits", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"PATCH /limits/{name}", `{"route": "stats", "by": "address", "rate": "1000/s"}`, [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"DELETE /limits/{name}", "", [...]int{204, 403, 403, 403}, [...]int{204, 403, 403, 403}},
	{"GET /audit", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"GET /me", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"POST /tokens", `{"user": "{user}"}`, [...]int{201, 201, 201, 201}, [...]int{201, 403, 403, 403}},
	{"GET /tokens", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"GET /tokens?user={user}", "", [...]int{200, 200, 200, 200}, [...]int{200, 403, 403, 403}},
	{"DELETE /tokens/{id}", "", [...]int{204, 204, 204, 204}, [...]int{204, 404, 404, 404}},
	{"GET /sessions", "", [...]int{200, 200, 200, 200}, [...]int{200, 200, 200, 200}},
	{"GET /sessions?user={user}", "", [...]int{200, 200, 200, 200}, [...]int{200, 403, 403, 403}},
	{"DELETE /sessions/{session}", "", [...]int{204, 204, 204, 204}, [...]int{204, 404, 404, 404}},
	{"POST /users", `{"name": "after {user}"}`, [...]int{201, 403, 403, 403}, [...]int{201, 403, 403, 403}},
	{"GET /users", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"GET /users?user={user}", "", [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"PATCH /users/{user}", `{"role": "admin"}`, [...]int{200, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"POST /users/{user}/erase", "", [...]int{409, 403, 403, 403}, [...]int{200, 403, 403, 403}},
	{"DELETE /users/{user}", "", [...]int{204, 403, 403, 403}, [...]int{204, 403, 403, 403}},
}

// filler returns a replacer that fills the placeholders in permissions with things that belong to one owner.
func filler(owner caller, name string) *strings.Replacer {
	return strings.NewReplacer("{key}", owner.create(aliased("")).Key, "{id}", owner.newToken("").ID, "{user}", name,
		"{session}", owner.signIn(), "{prefix}", "a", "{node}", testkit.NodeID, "{host}", "blocked.example", "{name}", "named")
}

func TestPermissionsCoverEveryRoute(t *testing.T) {
	var covered []string
	for _, row := range permissions {
		operation, _, _ := strings.Cut(strings.Replace(row.request, " ", " /api/v1", 1), "?")
		covered = append(covered, strings.Replace(operation, "{session}", "{id}", 1))
	}
	sameSet(t, "routes in the table", slices.Compact(covered), rest.Operations())
}

func TestEveryRoleOnEveryRoute(t *testing.T) {
	root := start(t, refusingToPack) // Packing would remove files while the test compares them.
	for column, role := range roles {
		for _, whose := range []string{"own", "others"} {
			name := role + "-" + whose
			t.Run(name, func(t *testing.T) {
				admin := root.in(t)
				owner := admin.newUser(name, "author")
				fill := filler(owner, name)
				actor := owner
				if whose == "own" {
					admin.call("PATCH /users/"+name, `{"role": "`+role+`"}`).is(http.StatusOK)
				} else {
					actor = admin.newUser(name+"-actor", role)
				}
				for _, row := range permissions {
					want := row.others[column]
					if whose == "own" {
						want = row.own[column]
					}
					before := admin.records()
					actor.call(fill.Replace(row.request), fill.Replace(row.body)).is(want)
					if want >= http.StatusBadRequest {
						testkit.Equal(t, row.request+" stored nothing", maps.Equal(admin.records(), before), true)
					}
				}
			})
		}
	}
}

func public(config *router.Config) { config.Public = true }

func TestEveryRouteNeedsAToken(t *testing.T) {
	for _, isPublic := range []bool{false, true} {
		admin := start(t, func(config *router.Config) { config.Public = isPublic })
		admin.call("PATCH /limits/logins", `{"off": true}`).is(http.StatusOK)
		fill := filler(admin, "admin")
		before := admin.records()
		for header, cause := range map[string]string{
			"": "Bearer", "Bearer": "Bearer", admin.token: "Bearer", "Basic " + admin.token: "Bearer", "Bearer " + admin.token + "x": "unknown",
		} {
			for _, row := range permissions {
				if !isPublic || header != "" || row.request != "POST /links" {
					admin.call(fill.Replace(row.request), fill.Replace(row.body), "Authorization", header).refused(http.StatusUnauthorized, "Authorization", cause)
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
