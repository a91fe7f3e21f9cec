package rest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

func (c caller) export(query string) (items []api.LinkData) {
	c.t.Helper()
	for cursor := new(""); cursor != nil; {
		page := decode[api.ExportPage](c.call("GET /export?"+query+strings.TrimSuffix("&cursor="+*cursor, "&cursor="), ""), http.StatusOK)
		items, cursor = append(items, page.Items...), page.NextCursor
	}
	return items
}

func exportedKeys(items []api.LinkData) (keys []string) {
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	return keys
}

// steps lists changes that may be made to a link. Some are refused after others, which does not matter to the test.
var steps = [][2]string{
	{"PATCH", `{"title": "=1+1 \"é\" <b>", "tags": ["a,b", "Ünï"], "notes": "one\n\ttwo"}`},
	{"PATCH", `{"url": "https://bücher.example/a b?x=%zz#y"}`},
	{"PATCH", `{"expires_at": "2999-01-01T00:00:00.123456Z", "expired_url": "example.org/over"}`}, {"PATCH", `{"starts_at": "2020-01-01"}`},
	{"PATCH", `{"analytics": "counts"}`}, {"PATCH", `{"redirect_code": 307}`}, {"PATCH", `{"cache_seconds": 60}`}, {"PATCH", `{"max_clicks": 2}`},
	{"PATCH", `{"forward_query": true, "forward_path": true}`}, {"PATCH", `{"utm": {"source": "a b"}}`}, {"PATCH", `{"disabled": true}`},
	{"PATCH", `{"rules": [{"device": "Phone", "language": "DE", "url": "example.org/m"}, {"name": "x", "weight": 1, "url": "example.org/x"}, {"weight": 2, "url": "example.org/y"}]}`},
	{"GET"}, {"GET"}, {"DELETE"},
}

func TestExportImportExportIsEqualFieldForField(t *testing.T) {
	from, to := start(t), start(t)
	from.addDomain(brand)
	to.addDomain(brand)
	users, random := []caller{from, from.newUser("eve", "editor")}, rand.New(rand.NewPCG(9, 9))
	for i := range 40 {
		alias := []string{"", fmt.Sprint("Docs/é", i), fmt.Sprint("k", i)}[random.IntN(3)]
		made := users[random.IntN(2)].create(toJSON(api.NewLink{URL: somewhere, Alias: alias, Unguessable: alias == "" && i%2 == 0, Domain: []string{"", brand}[random.IntN(2)]}))
		path := "/api/v1/links/" + strings.NewReplacer("/", "!", "é", "%C3%A9").Replace(made.Key)
		for range random.IntN(8) {
			if step := steps[random.IntN(len(steps))]; step[0] == "GET" {
				from.at(made.Domain, strings.ReplaceAll("/"+made.Key, "é", "%C3%A9"))
			} else {
				from.node.Do(step[0], path+"?domain="+made.Domain, step[1], "Authorization", "Bearer "+users[random.IntN(2)].token)
			}
		}
	}
	from.create(`{"url": "example.com", "alias": "door", "password": "sesame", "confirm": true}`)
	from.newTeam("sales")
	to.newTeam("sales")
	from.createIn("sales", "plain")
	from.setKeys("plain", "simple").is(http.StatusOK)
	from.create(newLinkOf("erased*", somewhere))
	from.call("POST /links/erased/erase", "").is(http.StatusNoContent)
	from.create(`{"url": "example.com", "alias": "limited", "max_clicks": 5, "template": true, "bare_url": "example.com/home"}`)
	from.click("limited", 2)
	from.counted("/links/limited/stats", 2, 0)
	from.imports(plainly, "created, created",
		api.LinkData{Key: "swept", LongURL: somewhere, State: "deleted", Swept: true, CreatedAt: longAgo, ExpiresAt: longAgo, UpdatedAt: longAgo.Add(time.Hour)},
		api.LinkData{Key: "old", LongURL: somewhere, CreatedAt: time.Unix(-1, 0), Clicks: 1 << 33})
	from.inSteps("POST /takedowns", api.Takedown{Owner: "eve"})
	// Both nodes get the block, but the second gets it only after it has imported the links.
	const block = `{"host": "example.com"}`
	from.call("POST /blocks", block).is(http.StatusCreated)

	first := from.export("tombstones=true")
	testkit.Equal(t, "links", len(first), 46)
	for field, schema := range from.contract.Components.Schemas["LinkData"].Value.Properties {
		testkit.Equal(t, "some link has "+field, strings.Contains(toJSON(first), `"`+field+`":`), !schema.Value.WriteOnly)
	}
	to.imports(api.ImportMode{Whole: true}, strings.Repeat("created, ", len(first)-1)+"created", first...)
	to.unlock("door", "sesame").is(http.StatusSeeOther)
	to.unlock("door", "wrong").is(http.StatusForbidden)
	to.imports(wholly, strings.Repeat("unchanged, ", len(first)-1)+"unchanged", first...)
	to.call("POST /blocks", block).is(http.StatusCreated)
	second := to.export("tombstones=true")
	for i := range min(len(first), len(second)) {
		testkit.Equal(t, "link", toJSON(second[i]), toJSON(first[i]))
	}
	testkit.Equal(t, "links after the import", len(second), len(first))
}

func TestExportGivesWhatIsAskedAndMayBeSeen(t *testing.T) {
	admin := startBranded(t)
	ann, viewer := admin.newUser("ann", "author"), admin.newUser("vic", "viewer")
	ann.create(`{"url": "example.com", "alias": "door", "password": "sesame", "tags": ["t"]}`)
	ann.alias("deleted", "erased")
	ann.delete("deleted")
	ann.call("POST /links/erased/erase", "").is(http.StatusNoContent)
	for query, want := range map[string]string{
		"": "door sale sale sale", "tag=T": "door", "domain=" + brand + "&tombstones=true": "sale",
		"owner=ann&tombstones=true": "door deleted", "tombstones=true": "door sale sale sale deleted erased",
	} {
		sameList(t, query, exportedKeys(admin.export(query)), strings.Fields(want)...)
	}
	sameList(t, "an author's", exportedKeys(ann.export("tombstones=true")), "door", "deleted")
	for user, getsHash := range map[*caller]bool{&admin: true, &ann: true, &viewer: false} {
		door := user.export("tag=t")[0]
		testkit.Equal(t, "protected, and the hash", [2]bool{door.PasswordProtected, door.PasswordHash != ""}, [2]bool{true, getsHash})
	}
	admin.call("GET /export?cursor=deleted.", "").refused(http.StatusBadRequest, "cursor", "")
	admin.call("GET /export?tombstones=maybe", "").refused(http.StatusBadRequest, "tombstones", "true or false")
}

// faultyShard returns pages of one link each, and fails in the way that its field fault names.
type faultyShard struct {
	wire.Shard
	fault atomic.Value
}

func (s *faultyShard) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	query.Limit = 1
	page, err := s.Shard.List(ctx, query)
	switch s.fault.Load() {
	case "down":
		return wire.Page{}, wire.ErrUnavailable
	case "damaged":
		page.Unreadable = []string{"someones"}
	}
	return page, err
}

func (s *faultyShard) Summaries(ctx context.Context, keys []string) ([]wire.Result, error) {
	if s.fault.Load() == "uncounted" {
		return nil, clicks.ErrDamaged
	}
	return s.Shard.Summaries(ctx, keys)
}

func TestExportFailsRatherThanLeaveAnythingOut(t *testing.T) {
	var shard faultyShard
	admin := start(t, func(config *router.Config) { shard.Shard, config.Nodes.Local = config.Nodes.Local, &shard })
	ann := admin.newUser("ann", "author")
	ann.alias("k1", "k2", "k3", "k4", "k5", "k6")
	for _, step := range []string{"DELETE /links/k1", "DELETE /links/k2", "POST /links/k3/erase", "POST /links/k4/erase"} {
		ann.call(step, "").is(http.StatusNoContent)
	}
	for fault, cause := range map[string]string{"down": "", "damaged": "someones", "uncounted": "clicks"} {
		shard.fault.Store(fault)
		admin.call("GET /export", "").refused(http.StatusServiceUnavailable, "", cause)
		ann.call("GET /export", "").hides("someones").is(http.StatusServiceUnavailable)
	}
	shard.fault.Store("")
	sameList(t, "keys", exportedKeys(admin.export("tombstones=true")), "k6", "k5", "k2", "k1", "k4", "k3")
}
