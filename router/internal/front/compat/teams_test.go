package compat_test

import (
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// callsOnATeam has a request for each route that is served, which goes for the link "hidden" or for all links. Each has
// the statuses that a member of the link's team and an outsider get.
var callsOnATeam = []struct {
	route, request   string
	member, outsider int
}{
	{"POST /rest/v3/short-urls", `POST /rest/v3/short-urls {"longUrl": "https://example.org/hidden", "findIfExists": true}`, 200, 200},
	{"POST /rest/v3/short-urls", `POST /rest/v3/short-urls {"longUrl": "https://example.org/", "customSlug": "hidden"}`, 400, 400},
	{"GET /rest/v3/short-urls", "GET /rest/v3/short-urls?searchTerm=hidden", 200, 200},
	{"GET /rest/v3/short-urls/shorten", "GET /rest/v3/short-urls/shorten?longUrl=https://example.org/hidden", 200, 200},
	{"GET /rest/v3/short-urls/{code}", "GET /rest/v3/short-urls/hidden", 200, 403},
	{"PATCH /rest/v3/short-urls/{code}", "PATCH /rest/v3/short-urls/hidden {}", 200, 403},
	{"GET /rest/v3/tags", "GET /rest/v3/tags", 200, 200},
	{"GET /rest/v3/tags/stats", "GET /rest/v3/tags/stats", 200, 200},
	{"GET /rest/v3/domains", "GET /rest/v3/domains", 200, 200},
	{"GET /rest/v3/visits", "GET /rest/v3/visits", 200, 200},
	{"POST /v4/shorten", `POST /v4/shorten {"long_url": "https://example.org/hidden"}`, 201, 201},
	{"POST /v4/bitlinks", `POST /v4/bitlinks {"long_url": "https://example.org/hidden"}`, 200, 200},
	{"POST /v4/expand", `POST /v4/expand {"bitlink_id": "s.example.com/hidden"}`, 200, 403},
	{"GET /v4/bitlinks/{id}/clicks", "GET /v4/bitlinks/s.example.com/hidden/clicks", 200, 403},
	{"GET /v4/bitlinks/{id}/clicks/summary", "GET /v4/bitlinks/s.example.com/hidden/clicks/summary", 200, 403},
	{"GET /v4/user", "GET /v4/user", 200, 200},
	{"GET /v4/groups", "GET /v4/groups", 200, 200},
	{"GET /v4/groups/{guid}", "GET /v4/groups/shortring", 200, 200},
	{"GET /v4/groups/{guid}/bitlinks", "GET /v4/groups/shortring/bitlinks", 200, 200},
	{"GET /v4/groups/{guid}/tags", "GET /v4/groups/shortring/tags", 200, 200},
	{"GET /v4/bsds", "GET /v4/bsds", 200, 200},
	{"GET /v4/bitlinks/{id}", "GET /v4/bitlinks/s.example.com/hidden", 200, 403},
	{"PATCH /v4/bitlinks/{id}", "PATCH /v4/bitlinks/s.example.com/hidden {}", 200, 403},
	{yourls + "shorturl", yourlsJSON + "shorturl&url=https://example.org/other&keyword=hidden", 400, 400},
	{yourls + "expand", yourlsJSON + "expand&shorturl=hidden", 200, 403},
	{yourls + "url-stats", yourlsJSON + "url-stats&shorturl=hidden", 200, 403},
	{yourls + "stats", yourlsJSON + "stats&filter=top&limit=10", 200, 200},
	{yourls + "db-stats", yourlsJSON + "db-stats", 200, 200},
	{yourls + "version", yourlsJSON + "version", 200, 200},
	{"DELETE /rest/v3/short-urls/{code}", "DELETE /rest/v3/short-urls/hidden", 204, 403},
	{"DELETE /v4/bitlinks/{id}", "DELETE /v4/bitlinks/s.example.com/hidden-too", 200, 403},
}

func TestNothingOfATeamShowsToOutsiders(t *testing.T) {
	admin := start(t)
	var covered []string
	for _, row := range callsOnATeam {
		covered = append(covered, row.route)
	}
	for _, route := range servedRoutes(admin) {
		testkit.Equal(t, route+" has a row in callsOnATeam", strings.Contains(route, " ?") || slices.Contains(covered, route), true)
	}

	member, outsider := admin.newUser("member", "author"), admin.newUser("outsider", "author")
	_, err := admin.node.Client.AddDomain(t.Context(), api.NewDomain{Host: "classified.example"})
	testkit.Must(t, err)
	_, err = admin.node.Client.Teams().Add(t.Context(), api.TeamFields{Name: "classified", Domains: api.Some([]string{"default", "classified.example"})})
	testkit.Must(t, err)
	_, err = admin.node.Client.Teams().SetMember(t.Context(), "classified", "member", api.MemberFields{})
	testkit.Must(t, err)
	for _, key := range []string{"hidden", "hidden-too"} {
		// The outsider still owns the link, as one who has left the team does.
		admin.seed(api.LinkData{Key: key, Team: "classified", Owner: "outsider", Title: "classified", Tags: []string{"classified"}, Clicks: 424_242})
	}
	for _, row := range callsOnATeam {
		got := outsider.call(row.request)
		testkit.Equal(t, "an outsider's status for "+row.request, got.Status, row.outsider)
		if strings.Contains(got.Body, "classified") || strings.Contains(got.Body, "424242") || strings.Contains(got.Body, "848484") {
			t.Errorf("%s shows an outsider: %.400s", row.request, got.Body)
		}
	}
	testkit.Equal(t, "a member's list has the link", strings.Contains(member.call("GET /rest/v3/short-urls").Body, "classified"), true)
	for _, row := range callsOnATeam {
		got := member.call(row.request)
		testkit.Equal(t, "a member's status for "+row.request, got.Status, row.member)
	}
}
