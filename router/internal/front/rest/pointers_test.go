package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func (c caller) setKeys(key string, further ...string) answer {
	c.t.Helper()
	return c.call("PATCH /links/"+key, toJSON(api.LinkEdit{FurtherKeys: api.Some(further)}))
}

// startLoose starts a node whose default domain has loose aliases.
func startLoose(t *testing.T) caller {
	t.Helper()
	admin := start(t)
	testkit.Equal(t, "the domain is loose", admin.editDomain("default", `{"loose_aliases": true}`).LooseAliases, true)
	return admin
}

func TestFurtherKeysShareADestinationAndClicks(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(aliased("handbook"))
	sameList(t, "the keys", admin.setKeys("handbook", "/hb", "manual", "hb", "handbook", " ").link(http.StatusOK).FurtherKeys, "hb", "manual")
	for _, key := range []string{"handbook", "hb", "hb", "MANUAL"} {
		admin.click(key, 1)
	}
	admin.counted("/links/hb/stats", 4, 0)
	testkit.Equal(t, "the link that a further key gets", admin.get("manual").Key, "handbook")
	sameList(t, "the list", admin.keys(""), "handbook")
	sameList(t, "a search for a further key", admin.keys("q=manual"), "handbook")
	testkit.Equal(t, "the count", *admin.page("limit=1").Total, 1)

	admin.edit("handbook", `{"url": "https://example.com/new", "forward_path": true}`)
	admin.visit("hb/page").leadsTo("https://example.com/new/page")
	admin.edit("handbook", `{"disabled": true}`)
	admin.visit("hb").gone("disabled")
	admin.edit("handbook", `{"disabled": false}`)
	admin.call("POST /links/handbook/revert", `{"revision": 1}`).is(http.StatusOK)
	admin.visit("hb").leadsTo(somewhere)

	admin.call("DELETE /links/hb", "").refused(http.StatusConflict, "key", "name the link by its own key")
	admin.setKeys("handbook", "manual").is(http.StatusOK)
	admin.visit("hb").gone("deleted")
	admin.call("GET /links/hb", "").gone("taken off")
	admin.call("POST /links", aliased("hb")).refused(http.StatusConflict, "alias", "further key")
	admin.imports(api.ImportMode{Update: true}, "409", api.LinkData{Key: "hb", LongURL: somewhere})
	admin.setKeys("handbook", "manual", "hb").is(http.StatusOK)
	admin.visit("hb").leadsTo(somewhere)
}

func TestFurtherKeysKeepALinksGuards(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(`{"url": "https://example.com/", "alias": "locked", "password": "secret"}`)
	admin.create(`{"url": "https://example.com/", "alias": "twice", "max_clicks": 2}`)
	admin.setKeys("locked", "door").is(http.StatusOK)
	admin.setKeys("twice", "again").is(http.StatusOK)
	for range 2 {
		admin.visit("door").is(http.StatusOK)
	}
	admin.click("twice", 1)
	admin.click("again", 1)
	admin.visit("again").gone("")
	secret := admin.create(`{"url": "https://example.com/", "unguessable": true}`).Key
	admin.setKeys(secret, "easy").refused(http.StatusBadRequest, "further_keys", "unguessable")
}

func TestARefusedEditTakesNoKey(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann := admin.newUser("ann", "author")
	admin.create(`{"url": "https://example.com/", "alias": "docs", "forward_path": true}`)
	admin.setKeys("docs", "wiki").is(http.StatusOK)
	ann.alias("own")
	many := make([]string, 21)
	for i := range many {
		many[i] = fmt.Sprint("free", i)
	}
	ann.setKeys("own", many...).refused(http.StatusBadRequest, "further_keys", "more than 20")
	ann.setKeys("own", "free0", "a b").refused(http.StatusBadRequest, "further_keys", "a b")
	ann.setKeys("own", "free0", "docs").refused(http.StatusConflict, "further_keys", "is taken")
	ann.setKeys("own", "free0", "wiki").refused(http.StatusConflict, "further_keys", "is taken")
	ann.setKeys("own", "free0", "docs/page").refused(http.StatusConflict, "further_keys", "a link that you may not edit")
	ann.setKeys("docs", "free0").is(http.StatusForbidden)
	ann.call("PATCH /links/own", `{"further_keys": ["free0"], "url": "ftp://example.com/"}`).is(http.StatusBadRequest)
	ann.call("PATCH /links/own", `{"further_keys": ["free0"]}`, "If-Match", `"7"`).is(http.StatusPreconditionFailed)
	admin.visit("free0").is(http.StatusNotFound)
}

func TestFurtherKeysNeitherCaptureNorAreCaptured(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	ann.create(`{"url": "https://example.com/", "alias": "docs", "forward_path": true}`)
	ann.setKeys("docs", "wiki", "help/faq").is(http.StatusOK)
	for _, key := range []string{"WIKI", "wiki/page"} {
		bob.call("POST /links", aliased(key)).refused(http.StatusConflict, "alias", "a link that you may not edit")
	}
	bob.call("POST /links", `{"url": "https://example.com/", "alias": "Help", "forward_path": true}`).is(http.StatusConflict)
	ann.create(`{"url": "https://example.com/", "alias": "Help", "forward_path": true}`)

	ann.alias("jobs/open")
	bob.alias("bobs")
	bob.setKeys("bobs", "Jobs").is(http.StatusOK)
	bob.call("PATCH /links/bobs", `{"forward_path": true}`).refused(http.StatusConflict, "forward_path", "/Jobs/")
}

func TestAFurtherKeyDoesNotOutliveItsLink(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.alias("old", "kept")
	admin.setKeys("old", "older").is(http.StatusOK)
	admin.setKeys("kept", "in-use").is(http.StatusOK)
	admin.call("POST /links/old/erase", "").is(http.StatusNoContent)
	admin.visit("older").gone("deleted")
	admin.call("POST /links/old/reclaim", `{"url": "https://example.com/other"}`).is(http.StatusCreated)
	admin.visit("older").gone("deleted")

	admin.call("POST /links/in-use/reclaim", `{"url": "https://example.com/third"}`).is(http.StatusConflict)
	admin.call("POST /links/older/reclaim", `{"url": "ftp://example.com/"}`).is(http.StatusBadRequest)
	admin.call("POST /links/older/reclaim", `{"url": "https://example.com/third"}`).is(http.StatusCreated)
	admin.visit("older").leadsTo("https://example.com/third")
	admin.click("older", 1)
	admin.counted("/links/older/stats", 1, 1)
}

func TestExportAndImportKeepFurtherKeys(t *testing.T) {
	t.Parallel()
	from, to := start(t), start(t)
	from.create(aliased("handbook"))
	from.setKeys("handbook", "hb").is(http.StatusOK)
	rows := from.export("tombstones=true")
	to.imports(api.ImportMode{DryRun: true}, "created", rows...)
	to.visit("hb").is(http.StatusNotFound)
	to.imports(plainly, "created", rows...)
	to.imports(plainly, "unchanged", rows...)
	to.visit("hb").leadsTo(somewhere)
	rows[0].FurtherKeys = []string{"manual"}
	to.imports(plainly, "409", rows...)
	to.imports(api.ImportMode{Update: true}, "updated", rows...)
	to.visit("manual").leadsTo(somewhere)
	to.imports(plainly, "409, 400", api.LinkData{Key: "other", LongURL: somewhere, FurtherKeys: []string{"manual"}},
		api.LinkData{LongURL: somewhere, FurtherKeys: []string{"free"}})
}

func TestALooseDomainIgnoresCaseHyphensAndUnderscores(t *testing.T) {
	t.Parallel()
	admin := startLoose(t)
	admin.addDomain(brand)
	testkit.Equal(t, "the key is kept as it was typed", admin.create(aliased("On-Call")).Key, "On-Call")
	admin.create(aliased("wiki"))
	admin.create(aliased("ad-min"))
	admin.setKeys("On-Call", "pager_duty").is(http.StatusOK)
	admin.create(`{"url": "https://example.com/{1}", "alias": "Big_Bug", "template": true}`)
	admin.create(`{"url": "https://example.com/new", "alias": "bigbug/new-one"}`)
	for _, path := range []string{"On-Call", "oncall", "ON_CALL", "o-n_c-all.", "Pager-Duty", "Wi-Ki", "ad-min"} {
		admin.visit(path).leadsTo(somewhere)
	}
	admin.visit("big-bug/A-1").leadsTo("https://example.com/A-1")
	admin.visit("big-bug/New_One").leadsTo("https://example.com/new")
	admin.visit("on-calls").is(http.StatusNotFound)
	admin.click("on_call", 2)
	admin.counted("/links/on_call/stats", 2, 5)
	sameList(t, "the list", admin.keys("q=call"), "On-Call")

	for _, key := range []string{"on_call", "oncall", "ONCALL", "WI_KI", "pagerduty"} {
		admin.call("POST /links", aliased(key)).refused(http.StatusConflict, "alias", "spelling")
	}
	admin.createOn(brand, "on-call")
	admin.at(brand, "/on_call").is(http.StatusNotFound)

	admin.editDomain("default", `{"loose_aliases": false}`)
	admin.visit("On-Call").leadsTo(somewhere)
	admin.visit("on_call").is(http.StatusNotFound)
}

func TestNearMatchesKnowFurtherKeys(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(aliased("handbook"))
	admin.setKeys("handbook", "manual").is(http.StatusOK)
	similar := func(who caller) []api.Link {
		return decode[api.SimilarLinks](who.call("GET /links/manuel/similar", ""), http.StatusOK).Items
	}
	testkit.Equal(t, "matches", len(similar(admin)), 1)
	testkit.Equal(t, "matches for someone who may not read the link", len(similar(admin.newUser("ann", "author"))), 0)
}

func TestOneOfManySpellingsGetsALooseAlias(t *testing.T) {
	t.Parallel()
	admin := startLoose(t)
	spellings := []string{"a-b-c", "a_b_c", "abc", "ABC", "A-bc", "ab-c"}
	made := together(len(spellings), func(i int) answer { return admin.call("POST /links", aliased(spellings[i])) })
	testkit.Equal(t, "links made at once", countStatus(made, http.StatusCreated), 1)
	for _, pair := range [][2]string{{"xy", "x-y"}, {"y-z", "yz"}, {"v-w", "v_w"}} {
		admin.imports(plainly, "created, 409", api.LinkData{Key: pair[0], LongURL: somewhere}, api.LinkData{Key: pair[1], LongURL: somewhere})
	}
	first := admin.create(aliased("Try-Again"), "Idempotency-Key", "k")
	testkit.Equal(t, "a retry's link", admin.create(aliased("Try-Again"), "Idempotency-Key", "k").CreatedAt, first.CreatedAt)

	admin.create(`{"url": "https://example.com/", "alias": "team-docs", "forward_path": true}`)
	admin.newUser("ann", "author").call("POST /links", aliased("team_docs/page")).refused(http.StatusConflict, "alias", "may not edit")
	admin.visit("team_docs/page").leadsTo("https://example.com/page")
}

func TestOlderAliasesBecomeLooseToo(t *testing.T) {
	t.Parallel()
	admin := start(t)
	rows := make([]api.LinkData, api.MaxBulkItems)
	for i := range rows {
		rows[i] = api.LinkData{Key: fmt.Sprint("filler", i), LongURL: somewhere}
	}
	admin.sendRows(plainly, rows...)
	admin.create(`{"url": "https://example.com/first", "alias": "on-call"}`)
	admin.create(`{"url": "https://example.com/second", "alias": "On_Call"}`)
	admin.alias("aK3x9Qz", "Binned")
	admin.setKeys("on-call", "Pager").is(http.StatusOK)
	admin.delete("Binned")
	secret := admin.create(`{"url": "https://example.com/", "unguessable": true}`).Key
	admin.call("POST /domains/default/loosen", "").refused(http.StatusConflict, "domain", "loose_aliases")

	for next := admin.editDomain("default", `{"loose_aliases": true}`).LoosenCursor; next != nil; {
		next = decode[api.Progress](admin.call("POST /domains/default/loosen", toJSON(api.Step{Cursor: *next})), http.StatusOK).NextCursor
	}
	admin.visit("oncall").leadsTo("https://example.com/first")
	admin.visit("pa-ger").leadsTo("https://example.com/first")
	admin.visit("On_Call").leadsTo("https://example.com/second")
	admin.visit("bin-ned").gone("deleted")
	for _, key := range []string{"ak3x9qz", strings.ToLower(secret)} {
		admin.visit(key).is(http.StatusNotFound)
	}
	admin.imports(plainly, "unchanged", api.LinkData{Key: "On_Call", LongURL: "https://example.com/second"})
}

func TestAReclaimedLinkGetsNoneOfTheOldFurtherKeys(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(aliased("handbook"))
	admin.setKeys("handbook", "hb").is(http.StatusOK)
	admin.erase("handbook")
	admin.call("POST /links/handbook/reclaim", `{"url": "https://example.com/new"}`).is(http.StatusCreated)
	admin.setKeys("handbook", "hb").is(http.StatusConflict)
	admin.visit("hb").is(http.StatusGone)
}

func TestALinkOnALooseDomainIsChangedByAnySpelling(t *testing.T) {
	t.Parallel()
	admin := startLoose(t)
	admin.create(aliased("On-Call"))
	testkit.Equal(t, "the link that was edited", admin.edit("on_call", `{"title": "Rota"}`).Key, "On-Call")
}
