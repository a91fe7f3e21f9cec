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

// inApril asks for the two days in which startCampaigns has most of its clicks.
const inApril = "from=2040-04-01&to=2040-04-02"

// startCampaigns starts a node with four clicked links, and returns its admin and the author ann.
//
//	link    owner  tags         campaign         clicks in April   on 30 March
//	mail    admin  sale, news   spring, as utm   5, by 2 visitors  1
//	post    ann    sale, own    spring, in URL   3
//	plain   ann                                  2                 4
//	there   admin  shop         autumn, in URL   1, on a branded domain
func startCampaigns(t *testing.T) (admin, ann caller) {
	t.Helper()
	admin = start(t)
	admin.addDomain(brand)
	ann = admin.newUser("ann", "author")
	admin.create(`{"alias": "mail", "url": "example.com", "tags": ["sale", "news"],
		"utm": {"source": "letter", "medium": "email", "campaign": "spring"}}`)
	ann.create(`{"alias": "post", "url": "example.org/?utm_source=blog&utm_campaign=spring", "tags": ["sale", "own"]}`)
	ann.alias("plain")
	admin.create(`{"alias": "there", "domain": "` + brand + `", "url": "example.com/?utm_campaign=autumn", "tags": ["shop"]}`)
	admin.node.SetClock(time.Date(2040, time.March, 30, 12, 0, 0, 0, time.UTC))
	admin.click("mail", 1)
	admin.click("plain", 4)
	admin.node.SetClock(time.Date(2040, time.April, 2, 12, 0, 0, 0, time.UTC))
	admin.click("mail", 4)
	admin.click("mail", 1, "User-Agent", safari)
	admin.click("post", 3)
	admin.click("plain", 2)
	admin.click("there", 1, "Host", brand)
	admin.counted("/stats?from=2040-03-30&to=2040-04-02", 16, 0)
	return admin, ann
}

// groups returns the groups of a report on April, each as its name, clicks and visitors.
func (c caller) groups(query string) string {
	c.t.Helper()
	var groups []string
	for _, group := range c.stats("/stats?" + inApril + "&" + query).Groups {
		groups = append(groups, fmt.Sprintf("%s %d/%d", group.Name, group.Clicks, group.Visitors))
	}
	return strings.Join(groups, ", ")
}

// tags returns all pages of a list of tags, each tag as its name, links and clicks.
func (c caller) tags(query string) string {
	c.t.Helper()
	var tags []string
	for cursor := new(""); cursor != nil; {
		page := decode[api.TagPage](c.call("GET /tags?"+query+strings.TrimSuffix("&cursor="+*cursor, "&cursor="), ""), http.StatusOK)
		for _, tag := range page.Items {
			tags = append(tags, fmt.Sprintf("%s %d/%d", tag.Name, tag.Links, tag.Clicks))
		}
		cursor = page.NextCursor
	}
	return strings.Join(tags, ", ")
}

func TestReportsTakeFiltersAndGroups(t *testing.T) {
	t.Parallel()
	admin, _ := startCampaigns(t)
	for query, clicks := range map[string]int64{
		"": 11, "tag=sale": 8, "tag=sale&tag=own": 3, "owner=ann": 5, "domain=" + brand: 1, "domain=127.0.0.1": 10,
		"host=example.org": 3, "q=letter": 5,
		"utm_campaign=Spring": 8, "utm_campaign=spring&utm_source=blog": 3, "state=active&wait=8": 11, "state=expired": 0,
		"created_to=2020-01-01": 0, "created_from=2020-01-01": 11,
	} {
		testkit.Equal(t, "clicks of "+query, admin.stats("/stats?"+inApril+"&"+query).Clicks, clicks)
	}
	for query, want := range map[string]string{
		"group_by=link":                   "mail 5/2, post 3/1, plain 2/1, there 1/1",
		"group_by=link&top=2":             "mail 5/2, post 3/1",
		"group_by=tag":                    "sale 8/2, news 5/2, own 3/1, shop 1/1",
		"group_by=owner":                  "admin 6/2, ann 5/1",
		"group_by=domain":                 "127.0.0.1 10/2, " + brand + " 1/1",
		"group_by=utm_source":             "letter 5/2, blog 3/1",
		"group_by=utm_medium":             "email 5/2",
		"group_by=utm_campaign":           "spring 8/2, autumn 1/1",
		"group_by=utm_campaign&owner=ann": "spring 3/1",
		"group_by=tag&q=absent":           "",
	} {
		testkit.Equal(t, query, admin.groups(query), want)
	}
	branded := admin.stats("/stats?" + inApril + "&group_by=link&tag=shop").Groups
	testkit.Equal(t, "a link's group", toJSON(branded), toJSON([]api.Group{
		{Name: "there", Clicks: 1, Visitors: 1, Domain: brand, ShortURL: "https://" + brand + "/there"},
	}))

	admin.rename("", "news", "own")
	admin.delete("mail")
	testkit.Equal(t, "groups after a rename and a delete", admin.groups("group_by=tag&q=example.org"), "news 3/1, sale 3/1")
	admin.call("POST /links/mail/restore", "").is(http.StatusOK)
	testkit.Equal(t, "groups after a restore", admin.groups("group_by=tag"), "news 8/2, sale 8/2, shop 1/1")
}

func TestReportsCompareWithThePreviousRange(t *testing.T) {
	t.Parallel()
	admin, _ := startCampaigns(t)
	previous := func(path string) string {
		stats := admin.stats(path + "?compare=previous&" + inApril)
		if stats.Previous == nil {
			return "none"
		}
		return fmt.Sprint(stats.Previous.From.Format(time.DateTime), " ", stats.Previous.To.Equal(stats.From), stats.Previous.Clicks)
	}
	testkit.Equal(t, "the previous range of all links", previous("/stats"), "2040-03-30 00:00:00 true 5")
	testkit.Equal(t, "the previous range of one link", previous("/links/plain/stats"), "2040-03-30 00:00:00 true 4")

	table := admin.call("GET /stats?format=csv&compare=previous&group_by=owner&"+inApril, "").Body
	head, _, _ := strings.Cut(table, "link,")
	testkit.Equal(t, "the table", head, `kind,name,clicks,bots,visitors,previous_name,previous_clicks,previous_bots,previous_visitors
total,2040-04-01T00:00:00Z/2040-04-03T00:00:00Z,11,0,2,2040-03-30T00:00:00Z/2040-04-01T00:00:00Z,5,0,1
day,2040-04-01,0,0,,2040-03-30,5,0,
day,2040-04-02,11,0,,2040-03-31,0,0,
group,admin,6,,2,,1,,1
group,ann,5,,1,,4,,1
`)
}

func TestTagsAreListedWithTheirLinksAndClicks(t *testing.T) {
	t.Parallel()
	admin, _ := startCampaigns(t)
	admin.imports(plainly, "created, created",
		api.LinkData{Key: "old", LongURL: somewhere, Tags: []string{"shop"}, Clicks: 100},
		api.LinkData{Key: "gone", LongURL: somewhere, Tags: []string{"shop", "unused"}, Clicks: 1000, State: "deleted"})
	const all = "news 1/6, own 1/3, sale 2/9, shop 2/101"
	for query, want := range map[string]string{
		"": all, "limit=1": all, "wait=8": all, "prefix=S": "sale 2/9, shop 2/101", "prefix=s&limit=1": "sale 2/9, shop 2/101",
		"prefix=ale": "", "owner=ann": "own 1/3, sale 1/3", "domain=" + brand: "shop 1/1",
	} {
		testkit.Equal(t, "tags?"+query, admin.tags(query), want)
	}
	first := admin.call("GET /tags?format=csv&limit=3", "")
	testkit.Equal(t, "the first table", first.Body, "name,links,clicks\nnews,1,6\nown,1,3\nsale,2,9\n")
	last := admin.call("GET /tags?cursor="+first.Header.Get("Next-Cursor"), "", "Accept", "text/csv")
	testkit.Equal(t, "the last table", last.Body, "name,links,clicks\nshop,2,101\n")
	testkit.Equal(t, "the cursor after it", last.Header.Get("Next-Cursor"), "")
}

func TestAnAuthorLearnsNothingOfOtherLinks(t *testing.T) {
	t.Parallel()
	_, ann := startCampaigns(t)
	testkit.Equal(t, "tags", ann.tags(""), "own 1/3, sale 1/3")
	testkit.Equal(t, "tags by prefix", ann.tags("prefix=n"), "")
	for query, keys := range map[string]string{"": "post plain", "tag=sale": "post", "q=letter": "", "utm_campaign=autumn": ""} {
		ann.finds(query, keys)
	}
	for by, want := range map[string]string{
		"link": "post 3/1, plain 2/1", "tag": "own 3/1, sale 3/1", "owner": "ann 5/1", "domain": "127.0.0.1 5/1",
		"utm_source": "blog 3/1", "utm_medium": "", "utm_campaign": "spring 3/1",
	} {
		testkit.Equal(t, "groups by "+by, ann.groups("group_by="+by), want)
	}
	stats := ann.stats("/stats?compare=previous&" + inApril)
	testkit.Equal(t, "clicks, now and before", [2]int64{stats.Clicks, stats.Previous.Clicks}, [2]int64{5, 4})
}

func TestUsersTextIsNoFormulaInCSV(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.create(`{"alias": "sum", "url": "example.com/?utm_source=%40SUM(A1)", "tags": ["=1+1", "a;=2"]}`)
	admin.click("sum", 1)
	admin.counted("/stats", 1, 0)
	for request, rows := range map[string]string{
		"/tags?":                     "\n'=1+1,1,1\n\"a;=2\",1,1\n",
		"/stats?group_by=tag":        "\ngroup,'=1+1,1,,1\ngroup,\"a;=2\",1,,1\n",
		"/stats?group_by=utm_source": "\ngroup,'@SUM(A1),1,,1\n",
	} {
		table := admin.call("GET "+request+"&format=csv", "").Body
		if !strings.Contains(table, rows) {
			t.Errorf("%s gives %q, which lacks %q", request, table, rows)
		}
	}
}
