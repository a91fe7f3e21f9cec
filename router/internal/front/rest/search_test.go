package rest_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// finds checks that a list has exactly these keys, and that its first page says how many they are.
func (c caller) finds(query, keys string) {
	c.t.Helper()
	want := strings.Fields(keys)
	sameSet(c.t, query, c.keys(query), want)
	page := c.page(query)
	testkit.Equal(c.t, "the total of "+query, toJSON(page.Total)+" "+toJSON(page.TotalOver), fmt.Sprint(len(want), " false"))
}

func TestSearchLooksInEveryField(t *testing.T) {
	t.Parallel()
	admin := start(t)
	for _, fields := range []string{
		`"alias": "walrus-key", "url": "example.com/1"`,
		`"alias": "title", "url": "example.com/2", "title": "The Spring Sale in Köln"`,
		`"alias": "url", "url": "example.com/heron?x=1"`,
		`"alias": "tag", "url": "example.com/3", "tags": ["badger", "sale"]`,
		`"alias": "notes", "url": "example.com/4", "notes": "Ask \"Otter\"\nabout the spring\tsale", "tags": ["badger"]`,
		`"alias": "utm", "url": "example.com/5", "utm": {"campaign": "lynx spring", "content": "ibex"}`,
		`"alias": "rule", "url": "example.com/6", "rules": [{"device": "ios", "url": "example.org/marten"}]`,
		`"alias": "after", "url": "example.com/7", "expired_url": "example.org/stoat"`,
	} {
		admin.create("{" + fields + "}")
	}
	for text, keys := range map[string]string{
		"ALRUS": "walrus-key", "KÖLN": "title", "heron?x": "url", "adge": "tag notes", "otter": "notes", "lynx": "utm", "ibex": "utm",
		"marten": "rule", "stoat": "after", "absent": "",
		"sale spring": "title notes", "badger otter": "notes", "badger heron": "",
		`"spring sale"`: "title notes", `"sale spring"`: "", `“spring sale” köln`: "title",
		// A quote that has no partner is an ordinary character.
		`"otter about`: "notes", `"spring sale`: "",
		// The names of stored fields are no part of a link's text.
		"active": "", "campaign": "",
	} {
		admin.finds("q="+url.QueryEscape(text), keys)
	}
	admin.edit("notes", `{"notes": "Ask Vole"}`)
	admin.finds("q=otter", "")
	admin.finds("q=vole", "notes")
}

func TestFiltersCombine(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.addDomain(brand)
	admin.newUser("ann", "author")
	at := func(day, hour int) time.Time { return time.Date(2020, time.March, day, hour, 0, 0, 0, time.UTC) }
	both := []string{"a", "b"}
	withUTM := api.ShownOptions{UTM: api.UTM{Source: "Mail", Medium: "m", Campaign: "spring sale", Term: "t", Content: "c"}}
	admin.imports(plainly, "created, created, created, created, created, created",
		api.LinkData{Key: "live", LongURL: "example.com/?utm_source=old", Tags: both, CreatedAt: at(1, 0), ShownOptions: withUTM},
		api.LinkData{Key: "over", LongURL: "example.com/", Tags: both, CreatedAt: at(1, 23), ExpiresAt: at(5, 0), Owner: "ann"},
		api.LinkData{Key: "off", LongURL: "example.org/", Tags: both[:1], CreatedAt: at(2, 12), ExpiresAt: at(5, 0), State: "disabled"},
		api.LinkData{Key: "gone", LongURL: "example.org/", Tags: both, CreatedAt: at(2, 12), State: "deleted"},
		api.LinkData{Key: "inurl", LongURL: "example.org/?utm_campaign=Spring%20Sale&utm_source=old", CreatedAt: at(3, 0), Owner: "ann"},
		api.LinkData{Key: "there", Domain: brand, LongURL: "example.com/", Tags: both[1:], CreatedAt: at(4, 0)})
	for query, keys := range map[string]string{
		"":             "live over off inurl there",
		"state=active": "live inurl there", "state=expired": "over", "state=disabled": "off", "state=deleted": "gone",
		"tag=a": "live over off", "tag=a&tag=B": "live over", "tag=a&tag=b&state=deleted": "gone", "tag=a&tag=c": "",
		"tag=b&owner=ann": "over", "tag=b&domain=" + brand: "there", "host=example.org&tag=a": "off", "q=example.org&owner=ann": "inurl",

		"created_from=2020-03-02": "off inurl there", "created_to=2020-03-01": "live over",
		"created_from=2020-03-02&created_to=2020-03-02":                  "off",
		"created_from=2020-03-02&created_to=2020-03-02&tz=Europe/Berlin": "over off",
		"created_from=2020-03-01T22:00:00Z&tag=a&state=expired":          "over",

		"utm_campaign=SPRING+SALE": "live inurl", "utm_campaign=spring": "", "utm_source=old": "inurl", "utm_source=mail": "live",
		"utm_medium=m&utm_term=t&utm_content=c": "live", "utm_campaign=spring+sale&owner=ann": "inurl",
	} {
		admin.finds(query, keys)
	}
}

func TestListsPageBothWays(t *testing.T) {
	t.Parallel()
	admin := start(t)
	for i := range 7 {
		admin.tagged(fmt.Sprint("link", i), "t")
		admin.click(fmt.Sprint("link", i), i%3)
	}
	admin.counted("/stats", 6, 0)
	keysOf := func(page api.LinkPage) (keys string) {
		for _, item := range page.Items {
			keys += item.Key[len("link"):]
		}
		return keys
	}
	testkit.Eventually(t, "the order has all clicks", func() bool {
		var clicks []int64
		for _, item := range admin.page("sort=clicks").Items {
			clicks = append(clicks, *item.Clicks)
		}
		return slices.Equal(clicks, []int64{2, 2, 1, 1, 0, 0, 0})
	})
	for _, filter := range []string{"", "tag=t", "q=link", "sort=clicks", "q=link&sort=clicks"} {
		all := keysOf(admin.page(filter))
		query := filter + "&limit=3"
		first := admin.page(query)
		second := admin.page(query + "&cursor=" + *first.NextCursor)
		third := admin.page(query + "&cursor=" + *second.NextCursor)
		backOne := admin.page(query + "&cursor=" + *third.PrevCursor)
		backTwo := admin.page(query + "&cursor=" + *backOne.PrevCursor)
		onAgain := admin.page(query + "&cursor=" + *backTwo.NextCursor)
		var got []string
		for _, page := range []api.LinkPage{first, second, third, backOne, backTwo, onAgain} {
			got = append(got, keysOf(page))
			testkit.Equal(t, query+": the total", toJSON(page.Total), "7")
		}
		sameList(t, query+": the pages", got, all[:3], all[3:6], all[6:], all[3:6], all[:3], all[3:6])
		testkit.Equal(t, query+": cursors past the ends", toJSON([]*string{first.PrevCursor, backTwo.PrevCursor, third.NextCursor}),
			"[null,null,null]")
	}
}

func TestBadFilters(t *testing.T) {
	t.Parallel()
	admin := start(t)
	var tooManyTags string
	for i := range 65 {
		tooManyTags += fmt.Sprint("&tag=", i)
	}
	for _, route := range []string{"GET /links?", "GET /stats?"} {
		for query, field := range map[string]string{
			"created_from=yesterday": "created_from", "created_to=2020-13-01": "created_to", "created_to=2020-01-01&tz=Mars": "tz",
			"state=over": "state", tooManyTags: "tag", "q=a&q=b": "q", "utm_source=a&utm_source=b": "utm_source",
			"wait=0": "wait", "wait=9": "wait",
		} {
			admin.call(route+query, "").refused(http.StatusBadRequest, field, "")
		}
	}
	for request, field := range map[string]string{
		"/stats?state=deleted": "state", "/stats?group_by=title": "group_by", "/stats?compare=next": "compare",
		"/stats?wait=1&resume=no+such": "resume", "/export?tag=a&tag=b": "tag", "/links/key/stats?group_by=tag": "group_by",
		"/tags?limit=1001": "limit", "/tags?cursor=nonsense": "cursor", "/tags?format=xml": "format", "/tags?wait=9": "wait",
	} {
		admin.call("GET "+request, "").refused(http.StatusBadRequest, field, "")
	}
}
