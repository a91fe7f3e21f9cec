package rest_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"shortring/internal/testkit"
	"shortring/ring"
)

func TestListFilters(t *testing.T) {
	admin := start(t)
	sameList(t, "links of a new node", admin.keys(""))
	ann := admin.newUser("Ann", "author")
	annID := ann.me().ID
	admin.create(`{"alias": "menu", "url": "example.com/Lunch", "title": "Café Größe", "tags": ["Food", "print"]}`)
	ann.create(`{"alias": "jobs", "url": "example.org/a+b", "tags": ["print"]}`)
	ann.create(`{"alias": "paused", "url": "example.org/p", "tags": ["food"]}`)
	ann.create(`{"alias": "binned", "url": "example.org/b", "tags": ["food"]}`)
	admin.create(`{"alias": "moved", "url": "example.net/old", "tags": ["old"]}`)
	admin.edit("paused", `{"disabled": true}`)
	admin.delete("binned")
	admin.edit("moved", `{"url": "example.net/new", "tags": ["new"]}`)

	for query, want := range map[string][]string{
		"":                        {"moved", "paused", "jobs", "menu"},
		"tag=FOOD":                {"paused", "menu"},
		"tag=foo":                 {},
		"tag=old":                 {},
		"tag=new":                 {"moved"},
		"q=JOB":                   {"jobs"},
		"q=lunch":                 {"menu"},
		"q=CAFE%CC%81+GR%C3%96SS": {"menu"},
		"q=a%2Bb":                 {"jobs"},
		"q=/old":                  {},
		"owner=ann":               {"paused", "jobs"},
		"owner=" + annID:          {"paused", "jobs"},
		"state=active":            {"moved", "jobs", "menu"},
		"state=disabled":          {"paused"},
		"state=deleted":           {"binned"},
		"state=deleted&tag=print": {},
		"owner=ann&tag=print&q=.": {"jobs"},
	} {
		sameList(t, "links for "+query, admin.keys(query), want...)
		sameList(t, "links one by one for "+query, admin.keys("limit=1&"+query), want...)
	}

	admin.delete("menu")
	sameList(t, "an author's links", ann.keys(""), "paused", "jobs")
	sameList(t, "an author's links by tag", ann.keys("tag=new"))
	sameList(t, "an author's deleted links", ann.keys("state=deleted"), "binned")
	for _, path := range []string{"/links", "/stats", "/export"} {
		admin.call("GET "+path+"?owner=nobody", "").refused(http.StatusNotFound, "owner", "does not exist")
		ann.call("GET "+path+"?owner=nobody", "").refused(http.StatusForbidden, "owner", "yourself")
		ann.call("GET "+path+"?owner=admin", "").refused(http.StatusForbidden, "owner", "yourself")
	}

	admin.call("DELETE /users/ann", "").is(http.StatusNoContent)
	sameList(t, "a removed user's links", admin.keys("owner="+annID), "paused", "jobs")
}

func TestCursorIsStableWhileLinksComeAndGo(t *testing.T) {
	admin := start(t)
	var want, got []string
	for i := range 30 {
		want = slices.Insert(want, 0, admin.create(aliased(fmt.Sprintf("k%02d", i))).Key)
	}
	for page := admin.page("limit=4"); ; page = admin.page("limit=4&cursor=" + *page.NextCursor) {
		testkit.Equal(t, "the page keeps to its limit", len(page.Items) <= 4, true)
		for _, item := range page.Items {
			got = append(got, item.Key)
		}
		if page.NextCursor == nil {
			break
		}
		admin.create(aliased(""))
		admin.delete(got[len(got)-1]) // This is the link that the cursor names.
		if ahead := len(got) + 1; ahead+1 < len(want) {
			admin.edit(want[ahead+1], `{"title": "edited"}`)
			admin.delete(want[ahead])
			want = slices.Delete(want, ahead, ahead+1)
		}
	}
	sameList(t, "links", got, want...)
}

func TestDamagedLinkIsNamedAndNeverAbsent(t *testing.T) {
	admin := start(t)
	admin.create(aliased("sound"))
	admin.create(aliased("torn"))
	testkit.Must(t, os.WriteFile(filepath.Join(admin.dir, ring.Path("torn")), []byte("https://exa"), 0o600))

	sameList(t, "links", admin.keys(""), "sound")
	sameList(t, "unreadable_keys", admin.page("").UnreadableKeys, "torn")
	admin.call("GET /links/torn", "").refused(http.StatusServiceUnavailable, "", "cannot be read")
	admin.call("POST /links", aliased("torn")).is(http.StatusServiceUnavailable)
}
