package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const newDestination = `{"url": "https://example.org/new"}`

func (c caller) erase(key string) {
	c.t.Helper()
	c.call("POST /links/"+key+"/erase", "").is(http.StatusNoContent)
}

func TestOnlyAnAdminsReclaimReusesAKey(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann, editor := admin.newUser("ann", "author"), admin.newUser("ed", "editor")
	ann.create(aliased("k"), idempotencyKey, "first")
	ann.edit("k", `{"title": "Two"}`)
	admin.call("POST /links/k/reclaim", newDestination).refused(http.StatusConflict, "", "not erased")
	ann.delete("k")
	admin.call("POST /links/k/reclaim", newDestination).refused(http.StatusConflict, "", "deleted but not erased")
	ann.erase("k")

	for _, c := range []caller{ann, editor, admin} {
		c.call("POST /links", aliased("k")).is(http.StatusConflict)
		c.call("POST /links", aliased("k"), idempotencyKey, "first").is(http.StatusConflict)
		c.call("POST /links", `{"url": "https://example.com/", "alias": "k", "reuse": true}`).is(http.StatusConflict)
		c.bulk("bulk", bulkOf(aliased("k")), []int{http.StatusConflict})
		for _, mode := range []api.ImportMode{{}, {Update: true}, {Update: true, Whole: true}} {
			testkit.Equal(t, "an import is refused", c.sendRows(mode, rowOf("k", somewhere))[0].Error != nil, true)
		}
		c.call("POST /links/k/restore", "").is(http.StatusGone)
		c.call("PATCH /links/k", newDestination).is(http.StatusGone)
		c.revert("k", 1).is(http.StatusGone)
	}
	ann.call("POST /links/k/reclaim", newDestination).is(http.StatusForbidden)
	editor.call("POST /links/k/reclaim", newDestination).is(http.StatusForbidden)
	admin.call("POST /links/never/reclaim", newDestination).is(http.StatusNotFound)
	admin.call("POST /links/k/reclaim", `{}`).refused(http.StatusBadRequest, "long_url", "")
	admin.call("POST /links/k/reclaim", aliased("other")).refused(http.StatusBadRequest, "alias", "must be left out")
	admin.call("POST /links/k/reclaim", `{"url": "example.org", "reuse": true}`).refused(http.StatusBadRequest, "reuse", "")
	admin.block("bad.example", false)
	admin.call("POST /links/k/reclaim", linkTo("https://bad.example/")).is(http.StatusBadRequest)
	admin.visit("k").is(http.StatusGone)

	rivals := together(4, func(int) answer { return admin.call("POST /links/k/reclaim", newDestination) })
	testkit.Equal(t, "reclaims that won", countStatus(rivals, http.StatusCreated), 1)
	testkit.Equal(t, "reclaims that lost", countStatus(rivals, http.StatusConflict), 3)
	ann.call("POST /links", aliased("k"), idempotencyKey, "first").is(http.StatusConflict)
	events := admin.events("subject=k")
	sameList(t, "the last events", events[len(events)-2:], "ann erase link k", "admin reclaim link k")
}

func TestReclaimedAliasStartsCleanOnEveryRouter(t *testing.T) {
	t.Parallel()
	routers := twoRouters(t, nil)
	admin, other := routers[0], routers[1]
	other.contract = admin.contract
	old := admin.create(`{"url": "https://example.com/", "alias": "k", "title": "Old", "tags": ["old"]}`)
	admin.edit("k", `{"notes": "Old"}`)
	admin.click("k", 3)
	admin.counted("/links/k/stats", 3, 0)
	// The routers still hold these clicks when the alias is reclaimed.
	other.click("k", 2)
	admin.click("k", 2)
	admin.erase("k")
	made := admin.call("POST /links/k/reclaim", newDestination, idempotencyKey, "once").link(http.StatusCreated)
	admin.click("k", 1)
	testkit.Equal(t, "it is as new", made.CreatedAt.After(old.CreatedAt) && made.Title == "" && *made.Clicks == 0, true)
	testkit.Eventually(t, "the other router has the new link", func() bool {
		return strings.Contains(other.visit("k+").Body, "example.org/new")
	})
	other.click("k", 1)
	// A router sends its clicks in order, so these come after all of the erased link's.
	admin.alias("known")
	admin.click("known", 1)
	other.click("known", 1)
	admin.counted("/links/known/stats", 2, 0)
	admin.counted("/links/k/stats", 2, 0)
	admin.counted("/stats", 4, 0)
	admin.visit("k").leadsTo("https://example.org/new")

	sameList(t, "links", admin.keys(""), "known", "k")
	sameList(t, "links with the old tag", admin.keys("tag=old"))
	sameList(t, "the history", admin.revisionsOfK(), "4 reclaim admin {} {long_url:https://example.org/new,owner_name:admin,state:active}")
	admin.revert("k", 1).refused(http.StatusBadRequest, "revision", "not in the link's history")
	admin.call("PATCH /links/k", `{"title": "Stale"}`, "If-Match", `"1"`).is(http.StatusPreconditionFailed)
	again := admin.call("POST /links/k/reclaim", newDestination, idempotencyKey, "once").link(http.StatusCreated)
	testkit.Equal(t, "the revision after a retry", again.Revision, made.Revision)
	admin.edit("k", `{"title": "Five"}`)
	testkit.Equal(t, "the title after a revert", admin.revert("k", 4).link(http.StatusOK).Title, "")

	admin.erase("k")
	testkit.Equal(t, "clicks after a second reclaim", *admin.call("POST /links/k/reclaim", newDestination).link(http.StatusCreated).Clicks, 0)
}

func TestReclaimCapturesNoOtherErasedKey(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.alias("Docs", "docs/install")
	admin.erase("Docs")
	admin.erase("docs!install")
	admin.call("POST /links/Docs/reclaim", `{"url": "example.org", "forward_path": true}`).
		refused(http.StatusConflict, "forward_path", "would take visits")
	admin.call("POST /links/docs!install/reclaim", newDestination).is(http.StatusCreated)
	admin.visit("docs/install").leadsTo("https://example.org/new")
}
