package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const (
	firefox = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"
	safari  = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1"
)

func (c caller) alias(keys ...string) {
	c.t.Helper()
	for _, key := range keys {
		c.create(toJSON(api.NewLink{URL: "https://example.com/", Alias: key}))
	}
}

// click visits as a browser, unless the headers say otherwise.
func (c caller) click(key string, times int, headers ...string) {
	c.t.Helper()
	for range times {
		reply := c.node.Do(http.MethodGet, "/"+key, "", append([]string{"User-Agent", firefox}, headers...)...)
		testkit.Equal(c.t, "status of "+key, reply.Status, http.StatusFound)
	}
}

func (c caller) stats(path string) api.Stats {
	c.t.Helper()
	return decode[api.Stats](c.call("GET "+path, ""), http.StatusOK)
}

// counted waits until the statistics show this many clicks and bots, and checks that they show no more.
func (c caller) counted(path string, clicks, bots int64) (stats api.Stats) {
	c.t.Helper()
	testkit.Eventually(c.t, "the visits show in "+path, func() bool {
		stats = c.stats(path)
		return stats.Clicks+stats.Bots >= clicks+bots || c.t.Failed()
	})
	testkit.Equal(c.t, path+": clicks and bots", [2]int64{stats.Clicks, stats.Bots}, [2]int64{clicks, bots})
	return stats
}

func sameShares[T any](t *testing.T, what string, got []T, want string) {
	t.Helper()
	testkit.Equal(t, what, fmt.Sprint(got), want)
}

func TestStatsOfALink(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.alias("docs/api")
	const path = "/links/docs!api/stats?from=2040-03-24&to=2040-03-27"
	admin.node.SetClock(time.Date(2040, time.March, 24, 22, 30, 0, 0, time.UTC))
	admin.click("docs/api", 2, "Referer", "https://www.example.org/a?b")
	admin.node.SetClock(time.Date(2040, time.March, 25, 22, 30, 0, 0, time.UTC)) // Berlin is now two hours ahead
	admin.click("Docs/API/", 1, "User-Agent", safari)
	admin.click("docs/api", 1, "User-Agent", "curl/8.5.0")

	stats := admin.counted(path, 3, 1)
	testkit.Equal(t, "visitors", stats.Visitors, 2)
	sameShares(t, "referrers", stats.Referrers, "[{example.org 2} {(direct) 1}]")
	sameShares(t, "devices", stats.Devices, "[{desktop 2} {mobile 1}]")
	sameShares(t, "systems", stats.Systems, "[{Windows 2} {iOS 1}]")
	sameShares(t, "browsers", admin.stats(path+"&top=1").Browsers, "[{Firefox 2} {(other) 1}]")
	testkit.Equal(t, "says how to get countries", strings.Contains(stats.Notes[0], "--geoip-db"), true)
	for query, want := range map[string]string{
		"": "[2 1 0 0]", "&tz=Europe/Berlin": "[2 0 1 0]", "&tz=Asia/Tokyo": "[0 2 1 0]", "&interval=month": "[3]",
	} {
		var series []int64
		for _, period := range admin.stats(path + query).Series {
			series = append(series, period.Clicks)
		}
		sameShares(t, "series of "+query, series, want)
	}
	hour := admin.counted("/links/docs!api/stats?from=2040-03-25T22:10:00Z&interval=hour", 1, 1)
	testkit.Equal(t, "clicks of all time", *hour.TotalClicks, 3)
	testkit.Equal(t, "last click", admin.get("docs/api").LastClickAt.Format("2006-01-02 15"), "2040-03-25 22")

	table := admin.call("GET "+path+"&format=csv", "").Body
	testkit.Equal(t, "CSV by Accept", admin.call("GET "+path, "", "Accept", "text/csv").Body, table)
	sameList(t, "CSV", strings.Split(table, "\n")[:7], "kind,name,clicks,bots,visitors", "total,2040-03-24T00:00:00Z/2040-03-28T00:00:00Z,3,1,2",
		"day,2040-03-24,2,0,", "day,2040-03-25,1,1,", "day,2040-03-26,0,0,", "day,2040-03-27,0,0,", "referrer,example.org,2,,")

	for query, field := range map[string]string{"top=0": "top", "top=251": "top", "format=xml": "format", "tz=%2B24:00": "tz", "from=x": "from", "tag=a": "tag"} {
		admin.call("GET /links/docs!api/stats?"+query, "").refused(http.StatusBadRequest, field, "")
	}
	admin.call("GET /links/absent/stats", "").is(http.StatusNotFound)
	admin.call("POST /links/docs!api/erase", "").is(http.StatusNoContent)
	admin.call("GET "+path, "").is(http.StatusGone)
}

func TestStatsOfATagAnOwnerAndEverything(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann, viewer := admin.newUser("ann", "author"), admin.newUser("vic", "viewer")
	ann.create(`{"url": "https://example.com/", "alias": "one", "tags": ["Spring"]}`)
	ann.alias("two", "never")
	admin.create(`{"url": "https://example.com/", "alias": "four", "tags": ["spring"]}`)
	admin.click("one", 1)
	admin.click("two", 2)
	admin.click("four", 4)

	leaders := func(stats api.Stats) (keys []string) {
		for _, link := range stats.TopLinks {
			keys = append(keys, fmt.Sprint(link.Key, " ", link.Clicks))
		}
		return keys
	}
	all := viewer.counted("/stats", 7, 0)
	testkit.Equal(t, "visitors over all links", all.Visitors, 1)
	sameList(t, "of all", leaders(all), "four 4", "two 2", "one 1")
	sameList(t, "of the top one", leaders(admin.counted("/stats?top=1", 7, 0)), "four 4")
	sameList(t, "of a tag", leaders(admin.counted("/stats?tag=SPRING", 5, 0)), "four 4", "one 1")
	sameList(t, "of an owner", leaders(admin.counted("/stats?owner=ann", 3, 0)), "two 2", "one 1")
	sameList(t, "of an author", leaders(ann.counted("/stats", 3, 0)), "two 2", "one 1")
	sameList(t, "of an author's tag", leaders(ann.counted("/stats?tag=spring", 1, 0)), "one 1")
	sameList(t, "of no link", leaders(admin.counted("/stats?tag=none", 0, 0)))

	sameList(t, "by clicks", admin.keys("sort=clicks&limit=1"), "four", "two", "one", "never")
	sameList(t, "an author's by clicks", ann.keys("sort=clicks"), "two", "one", "never")
	page := admin.page("sort=clicks&limit=1")
	testkit.Equal(t, "clicks in a list", *page.Items[0].Clicks, 4)
	admin.call("GET /links?cursor="+*page.NextCursor, "").refused(http.StatusBadRequest, "cursor", "this order")
	admin.call("GET /links?sort=size", "").refused(http.StatusBadRequest, "sort", "created or clicks")

	admin.delete("four")
	admin.counted("/stats", 3, 0)
	admin.counted("/links/four/stats", 4, 0)
	admin.call("POST /links/four/restore", "").is(http.StatusOK)
	admin.counted("/stats", 7, 0)
}
