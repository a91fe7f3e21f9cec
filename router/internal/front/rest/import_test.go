package rest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/routertest"
)

const elsewhereURL = "https://example.org/elsewhere"

var (
	plainly, updating, wholly = api.ImportMode{}, api.ImportMode{Update: true}, api.ImportMode{Update: true, Whole: true}

	longAgo = time.Date(2014, time.March, 4, 5, 6, 7, 0, time.UTC)
)

func (c caller) sendRows(mode api.ImportMode, rows ...api.LinkData) []api.ImportResult {
	c.t.Helper()
	return decode[api.ImportResults](c.call("POST /links/bulk-import", toJSON(api.Import[api.LinkData]{Links: rows, ImportMode: mode})), http.StatusOK).Results
}

// wantOutcomes checks the results of an import. want has one item for each row, with commas between them. An item is
// the row's outcome, or a part of its status and error.
func wantOutcomes(t *testing.T, what string, results []api.ImportResult, want string) {
	t.Helper()
	var got []string
	for _, result := range results {
		got = append(got, result.Outcome)
		if result.Error != nil {
			got[len(got)-1] += fmt.Sprint(" ", result.Error.Status, " ", result.Error.Detail)
		}
	}
	if !slices.EqualFunc(got, strings.Split(want, ", "), strings.Contains) {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// imports imports the rows twice, and checks the outcomes both times. The first import is a dry run, which must store
// nothing.
func (c caller) imports(mode api.ImportMode, want string, rows ...api.LinkData) []api.ImportResult {
	c.t.Helper()
	dry, before := mode, toJSON(c.export("tombstones=true"))
	dry.DryRun = true
	wantOutcomes(c.t, "dry run", c.sendRows(dry, rows...), want)
	testkit.Equal(c.t, "links after a dry run", toJSON(c.export("tombstones=true")), before)
	results := c.sendRows(mode, rows...)
	wantOutcomes(c.t, "import", results, want)
	return results
}

func TestImportCarriesOverWhatARowHas(t *testing.T) {
	admin := start(t)
	admin.addDomain(brand)
	ann := admin.newUser("ann", "author")
	rows := []api.LinkData{
		{Key: "Sale", LongURL: somewhere, Title: " Sale ", Tags: []string{"a", "A", "b"}, CreatedAt: longAgo, Clicks: 70, Owner: "ann"},
		{Key: "sale", LongURL: elsewhereURL, ShownOptions: api.ShownOptions{ForwardPath: true}},
		{Key: "SALE", Domain: brand, LongURL: placeOf(brand)},
		{Key: "past", LongURL: somewhere, ExpiresAt: longAgo},
		{Key: "spent", LongURL: somewhere, Clicks: 9, ShownOptions: api.ShownOptions{MaxClicks: 5}},
		{Key: "locked", LongURL: somewhere, PasswordProtected: true, State: "active"},
		{Key: "deleted", LongURL: somewhere, State: "deleted"},
		{Key: "erased", State: "erased"},
	}
	admin.imports(plainly, strings.Repeat("created, ", len(rows)-1)+"created", rows...)
	for _, mode := range []api.ImportMode{plainly, updating, wholly} {
		admin.imports(mode, strings.Repeat("unchanged, ", len(rows)-1)+"unchanged", rows...)
	}
	sale := ann.get("Sale")
	testkit.Equal(t, "Sale", fmt.Sprintln(sale.Title, sale.Tags, sale.CreatedAt, *sale.Clicks, sale.Revision), fmt.Sprintln("Sale [a b]", longAgo, 70, 1))
	admin.visit("Sale").leadsTo(somewhere)
	admin.visit("sale").leadsTo(elsewhereURL)
	admin.visit("SALE/more").leadsTo(elsewhereURL + "/more")
	admin.at(brand, "/SALE").leadsTo(placeOf(brand))
	for _, key := range []string{"past", "spent", "locked", "deleted", "erased"} {
		admin.visit(key).gone("")
	}
	admin.call("POST /links", aliased("erased")).refused(http.StatusConflict, "alias", "never given out twice")
	admin.call("POST /links/deleted/restore", "").is(http.StatusOK)
	admin.visit("deleted").leadsTo(somewhere)

	testkit.Equal(t, "a link without its password", admin.get("locked").State, "disabled")
	admin.edit("locked", `{"password": "new", "disabled": false}`)
	admin.imports(wholly, "unchanged", rows[5])
	admin.unlock("locked", "new").is(http.StatusSeeOther)
}

func TestImportRejectsBadRowsOneByOne(t *testing.T) {
	admin := start(t)
	var rows, want []string
	for row, cause := range map[string]string{
		`"key": "good"`: "created", `"key": "api/x"`: "400 key", `"domain": "no.example"`: "domain", `"long_url": "ftp://x/"`: "400 long_url",
		`"long_url": "` + admin.node.URL + `/x"`: "itself", `"clicks": -1`: "400 clicks", `"clicks": "many"`: "400 clicks", `"max_clicks": 1.5`: "400 max_clicks",
		`"created_at": "2999-01-01T00:00:00Z"`: "400 created_at", `"created_at": "yesterday"`: `"yesterday" where a time`, `"colour": 1`: "400 colour",
		`"state": "gone"`: "400 state", `"state": "deleted"`: "400 key is needed", `"owner": "nobody"`: "404 owner", `"password_hash": "x"`: "400 password_hash",
		`"title": "\ud800"`: "surrogate", `"key": "hidden", "state": "deleted", "swept": true`: "400 swept",
	} {
		rows, want = append(rows, `{"long_url": "example.com", `+row+`}`), append(want, cause)
	}
	wantOutcomes(t, "rows", decode[api.ImportResults](admin.call("POST /links/bulk-import", bulkOf(rows...)), http.StatusOK).Results, strings.Join(want, ", "))
	sameList(t, "links", admin.keys(""), "good")
	admin.call("POST /links/bulk-import", bulkOf()).refused(http.StatusBadRequest, "links", "0 items")
	admin.call("POST /links/bulk-import", `{"links": [{}], "update": 1}`).refused(http.StatusBadRequest, "update", "true or false")
}

func TestImportOverwritesOnlyWhenAsked(t *testing.T) {
	admin := start(t)
	admin.create(`{"url": "` + somewhere + `", "alias": "k", "title": "Mine", "tags": ["t"], "forward_query": true}`)
	admin.imports(updating, "unchanged", api.LinkData{Key: "k", LongURL: somewhere, Tags: []string{"T"}})
	admin.imports(api.ImportMode{Whole: true}, "another title and tags and forward_query", api.LinkData{Key: "k", LongURL: somewhere})
	moved := api.LinkData{Key: "k", LongURL: elsewhereURL}
	admin.imports(plainly, "another long_url; update", moved)
	admin.visit("k").leadsTo(somewhere)

	admin.imports(updating, "updated", moved)
	admin.at(unlisted, "/k?q").leadsTo(elsewhereURL + "?q")
	testkit.Equal(t, "a title that the row leaves out", admin.get("k").Title, "Mine")
	admin.imports(wholly, "updated", moved)
	admin.at(unlisted, "/k?q").leadsTo(elsewhereURL)
	sameList(t, "audit log", admin.events("kind=link"), "admin create link k", "admin edit link k long_url", "admin edit link k title,tags,forward_query")

	// Rows that disagree about one key must not undo each other, however often they are imported.
	rival, fresh := api.LinkData{Key: "k", LongURL: somewhere}, api.LinkData{Key: "fresh", LongURL: somewhere}
	admin.imports(updating, "updated, earlier row, unchanged, created, unchanged", rival, moved, rival, fresh, fresh)
	admin.imports(updating, "unchanged, earlier row", rival, moved)
	sameList(t, "audit log", admin.events("subject=fresh"), "admin create link fresh")

	admin.imports(updating, "erases nothing", api.LinkData{Key: "k", State: "erased"})
	admin.delete("k")
	admin.imports(updating, "never given out twice", rival)
	admin.call("POST /links/k/erase", "").is(http.StatusNoContent)
	admin.imports(updating, "never given out twice", rival)
}

func TestImportGivesNobodyMoreThanTheyMayDo(t *testing.T) {
	admin := start(t)
	ann := admin.newUser("ann", "author")
	admin.create(aliased("theirs"))
	admin.addDomain(brand)
	admin.call("PATCH /users/ann", `{"domains": ["default"]}`).is(http.StatusOK)
	results := ann.imports(wholly, "409, created, 403, 403 domain",
		api.LinkData{Key: "theirs", LongURL: elsewhereURL}, api.LinkData{Key: "mine", LongURL: somewhere, Owner: "admin"},
		api.LinkData{Key: "nobodys", State: "erased"}, api.LinkData{Key: "mine", Domain: brand, LongURL: somewhere})
	testkit.Equal(t, "what an author learns", results[0].Error.Detail, `key "theirs" is taken`)
	admin.visit("theirs").leadsTo(somewhere)
	testkit.Equal(t, "owner", admin.get("mine").Owner, ann.me().ID)
	ann.imports(updating, "only an admin", api.LinkData{Key: "mine", LongURL: somewhere, State: "disabled", TakenDown: "active"})

	admin.inSteps("POST /takedowns", api.Takedown{Owner: "ann"})
	for _, user := range []caller{ann, admin} {
		for _, state := range []string{"active", "disabled", "deleted"} {
			user.imports(wholly, "no import undoes that", api.LinkData{Key: "mine", LongURL: somewhere, State: state})
		}
	}
	admin.imports(wholly, "updated", api.LinkData{Key: "mine", LongURL: elsewhereURL})
	admin.visit("mine").gone("disabled")
}

func TestImportStoresNoBlockedDestination(t *testing.T) {
	admin := start(t)
	admin.create(aliased("k"))
	admin.block("example.org", false)
	admin.imports(wholly, "blocked, blocked, blocked, blocked, blocked",
		api.LinkData{Key: "k", LongURL: elsewhereURL}, api.LinkData{LongURL: elsewhereURL},
		api.LinkData{Key: "deleted", LongURL: elsewhereURL, State: "deleted"},
		api.LinkData{Key: "expired", LongURL: somewhere, ExpiresAt: longAgo, ShownOptions: api.ShownOptions{ExpiredURL: elsewhereURL}},
		api.LinkData{Key: "ruled", LongURL: somewhere, ShownOptions: api.ShownOptions{Rules: []api.Rule{{Device: "phone", URL: elsewhereURL}}}})
	sameList(t, "links", exportedKeys(admin.export("tombstones=true")), "k")
	admin.visit("k").leadsTo(somewhere)
}

func TestImportedClicksAddToTalliesAndNeverDouble(t *testing.T) {
	admin := start(t)
	withClicks := func(key string, clicks int64) api.LinkData {
		return api.LinkData{Key: key, LongURL: somewhere, Clicks: clicks}
	}
	admin.imports(plainly, "created, created, created", withClicks("k", 10), withClicks("rival", 12), withClicks("none", 0))
	sameList(t, "by clicks", admin.keys("sort=clicks"), "rival", "k", "none")
	admin.click("k", 3)
	stats := admin.counted("/links/k/stats", 3, 0)
	testkit.Equal(t, "total", *stats.TotalClicks, 13)
	testkit.Equal(t, "a note on imported clicks", strings.Contains(fmt.Sprint(stats.Notes), "have no dates"), true)
	for path, want := range map[string]int64{"/links/k/stats": 10, "/stats": 22, "/stats?tag=t": 0, "/stats?domain=default": 0} {
		testkit.Equal(t, "imported clicks of "+path, decode[api.Stats](admin.call("GET "+path, ""), http.StatusOK).ImportedClicks, want)
	}
	testkit.Equal(t, "others' clicks that an author sees", decode[api.Stats](admin.newUser("ann", "author").call("GET /stats", ""), http.StatusOK).ImportedClicks, 0)
	sameList(t, "by clicks", admin.keys("sort=clicks&limit=1"), "k", "rival", "none")

	admin.imports(wholly, "unchanged, unchanged, unchanged", admin.export("")...)
	admin.imports(plainly, "unchanged", withClicks("k", 20))
	admin.imports(updating, "updated, unchanged, updated", withClicks("k", 20), withClicks("rival", 1), withClicks("none", 21))
	admin.imports(updating, "unchanged", withClicks("k", 20))
	testkit.Equal(t, "total", *admin.get("k").Clicks, 20)
	sameList(t, "by clicks", admin.keys("sort=clicks"), "none", "k", "rival")
}

func TestImportRepeatedAfterAnUnknownOutcomeAddsNothing(t *testing.T) {
	var shard forgetfulShard
	admin := start(t, func(config *router.Config) { shard.Shard, config.Nodes.Local = config.Nodes.Local, &shard })
	rows := []api.LinkData{
		{Key: "k", LongURL: somewhere}, {LongURL: somewhere}, {LongURL: somewhere, Title: "t"}, {LongURL: somewhere, ExpiresAt: longAgo},
		{LongURL: somewhere, Unguessable: true}, {LongURL: somewhere},
	}
	shard.loseNext.Store(true)
	wantOutcomes(t, "with the answer lost", admin.sendRows(plainly, rows...), "503, 503, 503, 503, 503, 503")
	const unchanged = "unchanged, unchanged, unchanged, unchanged, unchanged, unchanged"
	results := admin.imports(plainly, unchanged, rows...)
	testkit.Equal(t, "links", len(admin.keys("")), 5)
	testkit.Equal(t, "the link of a row that comes twice", results[5].ShortURL, results[1].ShortURL)
	testkit.Equal(t, "length of an unguessable key", len(results[4].ShortURL)-len(admin.node.URL+"/"), 22)

	drawn := strings.TrimPrefix(results[1].ShortURL, admin.node.URL+"/")
	admin.visit(drawn).leadsTo(somewhere)
	admin.edit(drawn, `{"url": "`+elsewhereURL+`"}`)
	admin.imports(wholly, unchanged, rows...)
	admin.visit(drawn).leadsTo(elsewhereURL)
	admin.delete(drawn)
	admin.imports(updating, unchanged, rows...)
	admin.visit(drawn).gone("deleted")
	admin.newUser("eve", "editor").imports(plainly, "created, unchanged", rows[1], rows[1])
}

// BenchmarkImport includes the client's work on JSON, which stands for the CPU time that the import command uses.
func BenchmarkImport(b *testing.B) {
	node := routertest.Start(b, shardtest.Start(b))
	rows, made := make([]api.LinkData, api.MaxBulkItems), 0
	b.ReportAllocs()
	for b.Loop() {
		for i := range rows {
			made++
			rows[i] = api.LinkData{
				Key: fmt.Sprintf("%x", uint32(made)*2654435761), LongURL: fmt.Sprint("https://www.example.com/articles/how-a-long-address-gets-short?id=", made),
				Title: "How a long address gets short", Tags: []string{"news", "spring"}, CreatedAt: longAgo.Add(time.Duration(made) * time.Minute), Clicks: int64(made % 500),
			}
		}
		answer, err := node.Client.Import(b.Context(), rows, plainly)
		testkit.Must(b, err)
		testkit.Equal(b, "outcome", answer.Results[0].Outcome, api.ImportCreated)
	}
	b.ReportMetric(float64(made)/b.Elapsed().Seconds(), "rows/s")
}
