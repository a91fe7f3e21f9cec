package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// startCampaigns starts a site on which Ann's link "tea" has 3 clicks today and had 2 ten days ago, and the admin's
// link "cake" has 1 click today.
func startCampaigns(t *testing.T) site {
	t.Helper()
	s := startSite(t)
	// The router's clock is far from midnight, so that its date cannot change during a test.
	noon := time.Now().UTC().Truncate(24 * time.Hour).Add(-12 * time.Hour)
	s.SetClock(noon.AddDate(0, 0, -10))
	s.create(s.member("ann", "author").Secret, api.NewLink{
		LongURL: "https://example.com/?utm_source=news&utm_medium=mail&utm_campaign=spring", CustomAlias: "tea", Tags: []string{"all", "Paris, Texas"},
	})
	s.create(s.Token, api.NewLink{LongURL: original, CustomAlias: "cake", Tags: []string{"all"}, Team: s.addTeam("Bakers & Co").ID})
	s.click("tea", "")
	s.click("tea", "")
	s.awaitClicks(2)
	s.SetClock(noon)
	for _, key := range []string{"tea", "tea", "tea", "cake"} {
		s.click(key, "")
	}
	s.awaitClicks(6)
	return s
}

func TestEachGroupLeadsToItsReport(t *testing.T) {
	t.Parallel()
	s := startCampaigns(t)
	b := s.signedIn(s.Token)
	host := strings.TrimPrefix(s.URL, "http://")
	for _, groupBy := range api.Groupings {
		page := b.search(b.get("/admin/overview?range=7d").formWith("group_by").with("group_by", groupBy)).is(http.StatusOK)
		testkit.Equal(t, "the choice", page.formWith("group_by").Get("group_by"), groupBy)
		rows := map[string]string{
			"link": host + "/tea 3 1; " + host + "/cake 1 1", "tag": "all 4 1; Paris, Texas 3 1", "owner": "ann 3 1; admin 1 1",
			"team": "Bakers & Co 1 1", "utm_source": "news 3 1", "utm_medium": "mail 3 1", "utm_campaign": "spring 3 1",
		}
		if want, known := rows[groupBy]; known {
			testkit.Equal(t, "groups by "+groupBy, page.rows("groups"), want)
		}
		followed := 0
		for node := range page.byID("groups").Descendants() {
			if node.Data == "a" {
				clicks := textOf(node.Parent.NextSibling.NextSibling)
				report := b.get(attribute(node, "href")).is(http.StatusOK)
				testkit.Equal(t, report.asked+": clicks", textOf(report.byID("clicks")), clicks)
				followed++
			}
		}
		testkit.Equal(t, "there are groups by "+groupBy, followed > 0, true)
	}
	b.get("/admin/overview?group_by=utm_source&q=cake").says("No group has clicks")
	testkit.Equal(t, "the field with the focus", attribute(b.get("/admin/overview?group_by=x").is(http.StatusBadRequest).focus(), "name"), "group_by")
}

func TestAComparisonShowsTheChange(t *testing.T) {
	t.Parallel()
	s := startCampaigns(t)
	b := s.signedIn(s.Token)
	page := b.follow(b.get("/admin/overview?range=7d&group_by=owner"), "compare")
	testkit.Equal(t, "the total", textOf(page.byID("clicks").Parent), "Clicks 4 +100.0% from 2")
	testkit.Equal(t, "the groups", page.rows("groups"), "ann 3 +50.0% from 2 1 no change; admin 1 up from 0 1 up from 0")
	page.says("Compared with ")
	testkit.Equal(t, "the total without it", textOf(b.follow(page, "compare").byID("clicks").Parent), "Clicks 4")

	link := b.get(page.href(strings.TrimPrefix(s.URL, "http://") + "/tea"))
	testkit.Equal(t, "the total of a top link", textOf(link.byID("clicks").Parent), "Clicks 3 +50.0% from 2")
}

func TestTheFilterAndTheGroupsLastThroughRangesAndReachTheCSV(t *testing.T) {
	t.Parallel()
	s := startCampaigns(t)
	b := s.signedIn(s.Token)
	page := b.get("/admin/overview?tag=all&tag=Paris,+Texas&group_by=utm_campaign&compare=previous")
	testkit.Equal(t, "clicks of 30 days", textOf(page.byID("clicks")), "5")
	from := s.Now().UTC().AddDate(0, 0, -6).Format(time.DateOnly)
	for _, week := range []screen{b.get(page.href("7 days")), b.search(page.formWith("from").with("from", from))} {
		testkit.Equal(t, week.asked, week.rows("groups"), "spring 3 +50.0% from 2 1 no change")
		testkit.Equal(t, week.asked+": clicks", textOf(week.byID("clicks")), "3")
		want, err := s.Client.Stats(t.Context(), api.StatsQuery{
			Filter: api.LinkFilter{Tags: []string{"all", "Paris, Texas"}}, From: from, GroupBy: "utm_campaign", Compare: api.ComparePrevious,
		})
		testkit.Must(t, err)
		var file strings.Builder
		testkit.Must(t, want.WriteCSV(&file))
		testkit.Equal(t, week.asked+": CSV", b.follow(week, "csv").Body, file.String())
	}
}
