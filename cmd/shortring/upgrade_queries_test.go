package main

import (
	"fmt"
	"net/http"
	"strings"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// newFilters are filters that a shard of format 1 would partly ignore, each with the keys of the site's links that it
// picks.
var newFilters = []struct {
	filter api.LinkFilter
	keys   string
}{
	{filter: api.LinkFilter{Tags: []string{"spring", "sale"}}, keys: "茶"},
	{filter: api.LinkFilter{Tags: []string{"spring", "load"}}},
	{filter: api.LinkFilter{UTMSource: "poster"}, keys: "poster"},
	{filter: api.LinkFilter{CreatedTo: "2001-01-01"}},
	{filter: api.LinkFilter{State: "expired"}},
}

// wantRefusedForUpgrade fails the test unless a call got 503, with the upgrade as the reason.
func (u *rollingUpgrade) wantRefusedForUpgrade(what string, err error) {
	u.t.Helper()
	if problemStatus(err) != http.StatusServiceUnavailable || !strings.Contains(err.Error(), "is being upgraded") {
		u.t.Errorf("%s got %d: %v", what, problemStatus(err), err)
	}
}

// keysListed returns the keys that a node lists for a filter. On a busy machine a page may fail, and a shard of format 1
// may end it early, even with no link.
func (u *rollingUpgrade) keysListed(asked *process, filter api.LinkFilter) string {
	u.t.Helper()
	client := u.clientOf(asked)
	query := api.LinkQuery{Filter: filter}
	var keys []string
	asked.Await(fmt.Sprintf("its list of %+v ends", filter), func() bool {
		page, err := client.Links(u.t.Context(), query)
		for _, link := range page.Items {
			keys = append(keys, link.Key)
		}
		if page.NextCursor != nil {
			query.Cursor = *page.NextCursor
		}
		return err == nil && page.NextCursor == nil
	})
	return strings.Join(keys, " ")
}

// checkMixedQueries checks a new node of a cluster that still has old ones. It must answer what the old release could,
// and refuse each query that an old shard would answer wrongly.
func (u *rollingUpgrade) checkMixedQueries(asked *process) {
	u.t.Helper()
	for _, filter := range []api.LinkFilter{{Tags: []string{"spring"}}, {Text: "<cake>"}} {
		testkit.Equal(u.t, fmt.Sprintf("the list of %+v", filter), u.keysListed(asked, filter), "茶")
	}
	ctx, admin := u.t.Context(), u.clientOf(asked)
	for _, c := range newFilters {
		_, err := admin.Links(ctx, api.LinkQuery{Filter: c.filter})
		u.wantRefusedForUpgrade(fmt.Sprintf("the list of %+v", c.filter), err)
		_, err = admin.Stats(ctx, api.StatsQuery{Filter: c.filter})
		u.wantRefusedForUpgrade(fmt.Sprintf("the report of %+v", c.filter), err)
	}
	_, err := admin.Stats(ctx, api.StatsQuery{Filter: api.LinkFilter{Text: "<cake>"}})
	u.wantRefusedForUpgrade("the report of a search", err)
	_, err = admin.Stats(ctx, api.StatsQuery{GroupBy: "tag"})
	u.wantRefusedForUpgrade("a report with groups", err)
	_, err = admin.Tags(ctx, api.TagQuery{})
	u.wantRefusedForUpgrade("the list of tags", err)
}

// checkNewQueries checks that the queries which were refused during the upgrade find the old release's links and clicks.
// The load must have stopped, and its clicks must have arrived.
func (u *rollingUpgrade) checkNewQueries() {
	u.t.Helper()
	for _, c := range newFilters {
		testkit.Equal(u.t, fmt.Sprintf("the list of %+v", c.filter), u.keysListed(u.router, c.filter), c.keys)
	}
	// Only links with the tag of the load have been clicked.
	var clicks int64
	for _, count := range u.site.snapshot().clicks {
		clicks += count
	}
	admin := u.clientOf(u.router)
	stats, err := admin.Stats(u.t.Context(), api.StatsQuery{GroupBy: "tag"})
	testkit.Must(u.t, err)
	groups := map[string]int64{}
	for _, group := range stats.Groups {
		groups[group.Name] = group.Clicks
	}
	testkit.Equal(u.t, "the clicks by tag", fmt.Sprint(groups), fmt.Sprint(map[string]int64{"load": clicks}))
	tags, err := admin.Tags(u.t.Context(), api.TagQuery{Prefix: "s"})
	testkit.Must(u.t, err)
	testkit.Equal(u.t, "the tags", fmt.Sprint(tags.Items), fmt.Sprint([]api.Tag{{Name: "sale", Links: 1}, {Name: "spring", Links: 1}}))
}
