package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// inSteps repeats a request with each cursor that it returns, and returns how many links were changed in all.
func (c caller) inSteps(request string, body api.Takedown) (changed int) {
	c.t.Helper()
	for {
		progress := decode[api.Progress](c.call(request, toJSON(body)), http.StatusOK)
		changed += progress.Changed
		if progress.NextCursor == nil {
			return changed
		}
		body.Cursor = *progress.NextCursor
	}
}

func TestOnlyAnAdminUndoesATakedown(t *testing.T) {
	admin := start(t)
	owner, editor := admin.newUser("owner", "author"), admin.newUser("editor", "editor")
	key := owner.create(aliased("")).Key
	testkit.Equal(t, "taken down by an editor", editor.edit(key, `{"disabled": true}`).TakenDown, false)
	owner.edit(key, `{"disabled": false}`)
	admin.visit(key).leadsTo(somewhere)

	testkit.Equal(t, "taken down by an admin", admin.edit(key, `{"disabled": true}`).TakenDown, true)
	for _, user := range []caller{owner, editor} {
		user.edit(key, `{"disabled": true, "url": "https://example.org/"}`)
		user.delete(key)
		testkit.Equal(t, "restored state", user.call("POST /links/"+key+"/restore", "").link(http.StatusOK).State, "disabled")
		for _, body := range []string{`{"disabled": false}`, `{"disabled": null}`} {
			user.call("PATCH /links/"+key, body).refused(http.StatusForbidden, "disabled", "only an admin")
		}
		admin.visit(key).gone("disabled")
		admin.visit(key + "+").gone("disabled")
	}
	testkit.Equal(t, "taken down once enabled", admin.edit(key, `{"disabled": false}`).TakenDown, false)
	admin.visit(key).leadsTo("https://example.org/")
}

func TestTakedownOfAnOwnerOrAHost(t *testing.T) {
	admin := start(t)
	owner := admin.newUser("owner", "author")
	const many = 300 // This many links need more than one step.
	owner.call("POST /links/bulk", bulkOf(numbered(many)...)).is(http.StatusOK)
	hidden, resting := owner.create(linkTo("https://BAD.example./1")).Key, owner.create(linkTo("https://u@bad.example:81/2")).Key
	owner.delete(hidden)
	owner.edit(resting, `{"disabled": true}`)
	admins, below := admin.create(linkTo("https://bad.example/3")).Key, admin.create(linkTo("https://www.bad.example/")).Key
	take := func(request api.Takedown, want int) {
		t.Helper()
		testkit.Equal(t, toJSON(request), admin.inSteps("POST /takedowns", request), want)
	}

	take(api.Takedown{Owner: "Owner"}, many+2)
	take(api.Takedown{Owner: "owner"}, 0)
	sameList(t, "active links", admin.keys("state=active"), below, admins)
	owner.call("POST /links/"+hidden+"/restore", "").is(http.StatusOK)
	admin.visit(hidden).gone("disabled")
	take(api.Takedown{Owner: "owner", Lift: true}, many+2)
	sameList(t, "links that stay disabled", admin.keys("state=disabled&limit=1000"), resting)

	take(api.Takedown{Host: "Bad.Example.", Owner: "admin"}, 1)
	take(api.Takedown{Host: "https://bad.example/any"}, 2)
	sameList(t, "disabled links", admin.keys("state=disabled&limit=1000"), admins, resting, hidden)
	owner.call("PATCH /links/"+resting, `{"disabled": false}`).is(http.StatusForbidden)
	take(api.Takedown{Host: "bad.example", Lift: true}, 3)
	admin.visit(hidden).is(http.StatusFound)

	admin.call("POST /takedowns", `{}`).refused(http.StatusBadRequest, "", "owner or a host")
	admin.call("POST /takedowns", `{"owner": "ownr"}`).refused(http.StatusNotFound, "owner", "does not exist")
	admin.call("POST /takedowns", `{"owner": " ", "host": "bad.example"}`).refused(http.StatusNotFound, "owner", "does not exist")
	admin.call("POST /takedowns", `{"host": "*.bad.example"}`).refused(http.StatusBadRequest, "host", "subdomains")
	admin.call("POST /takedowns", `{"owner": "owner", "cursor": "?"}`).refused(http.StatusBadRequest, "cursor", "not one")
}

func TestATakedownFindsEverySpellingOfItsHost(t *testing.T) {
	admin := start(t)
	for _, spellings := range [][]string{
		{"bad.example", "bad.example.", "BAD.example.."},
		{"203.0.113.9", "0xcb007109", "[::ffff:203.0.113.9]", "[64:ff9b::cb00:7109]"},
	} {
		for _, host := range spellings {
			admin.create(linkTo("https://" + host + "/"))
		}
		for _, host := range spellings {
			for _, lift := range []bool{false, true} {
				request := api.Takedown{Host: host, Lift: lift}
				testkit.Equal(t, toJSON(request), admin.inSteps("POST /takedowns", request), len(spellings))
			}
		}
	}
	admin.call("POST /takedowns", `{"host": "http://../"}`).refused(http.StatusBadRequest, "host", "host name")
}

func TestErasingAUser(t *testing.T) {
	admin := start(t, public, refusingToPack)
	owner, removed := admin.newUser("leaver", "author"), admin.newUser("removed", "author")
	const many = 300
	owner.call("POST /links/bulk", bulkOf(numbered(many)...)).is(http.StatusOK)
	const personal = `{"url": "https://example.com/leaver", "title": "leaver", "tags": ["leaver"]}`
	live, deleted := owner.create(personal).Key, owner.create(personal).Key
	owner.delete(deleted)
	admin.visit(live).is(http.StatusFound)
	kept, id := admin.create(aliased("")).Key, removed.create(aliased("")).Owner
	admin.with("").create(aliased(""))
	admin.call("DELETE /users/removed", "").is(http.StatusNoContent)

	first := decode[api.Progress](admin.call("POST /users/leaver/erase", ""), http.StatusOK)
	owner.call("GET /me", "").is(http.StatusUnauthorized)
	// The erasure is started again with no cursor, as it would be after a lost connection.
	testkit.Equal(t, "erased", first.Changed+admin.inSteps("POST /users/leaver/erase", api.Takedown{}), many+2)
	admin.visit(live).gone("deleted")
	admin.call("POST /links/"+deleted+"/restore", "").is(http.StatusGone)
	admin.call("POST /links", aliased(live)).is(http.StatusConflict)
	for path, content := range admin.records() {
		testkit.Equal(t, path+" names the user", strings.Contains(content, "leaver"), false)
	}
	testkit.Equal(t, "the log names the user", strings.Contains(admin.call("GET /audit?limit=1000", "").Body, "leaver"), false)

	for _, gone := range []string{"leaver", "removed"} {
		admin.call("POST /users/"+gone+"/erase", "").refused(http.StatusNotFound, "user", "by their id")
	}
	for _, owner := range []string{id, "public"} {
		testkit.Equal(t, "erased of "+owner, admin.inSteps("POST /users/"+owner+"/erase", api.Takedown{}), 1)
	}
	sameList(t, "links that are left", append(admin.keys(""), admin.keys("state=deleted")...), kept)
}
