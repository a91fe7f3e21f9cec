package rest_test

import (
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// teamSecret is part of every text that the hidden team has: its name, its domain, its member's name and all the fields
// of its links but their keys.
const teamSecret = "classified"

// hideATeam makes a team with links in every state, with clicks and history. The outsider made one of them, and has
// left since. It returns the team's things and its id.
func hideATeam(admin, outsider caller) (things, string) {
	admin.addDomain(teamSecret + ".example")
	team := admin.newTeam(teamSecret+"-team", teamSecret+".example", "default")
	insider := admin.newMember(team.Name, teamSecret+"-user", "manager")
	insider.join(team.Name, "outsider", "member")
	for alias, maker := range map[string]caller{"hidden": insider, "hidden-too": outsider, "hidden-gone": outsider} {
		maker.create(toJSON(api.NewLink{
			URL: "https://example.com/" + teamSecret + "?utm_campaign=" + teamSecret, Alias: alias, Team: team.Name,
			Title: teamSecret, Tags: []string{"t" + teamSecret, "t"}, Notes: teamSecret,
		}))
		insider.edit(alias, `{"title": "more `+teamSecret+`"}`)
		admin.click(alias, 1, "Referer", "https://"+teamSecret+".example.org/")
	}
	admin.counted("/stats", 3, 0)
	insider.delete("hidden-gone")
	insider.call("DELETE /teams/"+team.ID+"/members/outsider", "").is(http.StatusNoContent)
	return things{key: "hidden", token: insider.newToken("").ID, session: insider.signIn(), user: insider.me().Name, team: team.Name}, team.ID
}

// Every route has a row in permissions, so a new route cannot escape this test.
func TestNothingOfATeamShowsToOutsiders(t *testing.T) {
	t.Parallel()
	for _, ownTeam := range []bool{false, true} {
		admin := start(t)
		outsider := admin.newUser("outsider", "author")
		hidden, teamID := hideATeam(admin, outsider)
		if ownTeam {
			admin.newTeam("agency")
			admin.join("agency", "outsider", "manager")
		}
		ownedOnce, absent := hidden, hidden
		ownedOnce.key = "hidden-too"
		absent.team = "no-such-team"
		absent.user = "no-such-user"
		for _, row := range permissions {
			for _, on := range []things{hidden, ownedOnce} {
				got := outsider.call(on.fill(row.request), on.fill(row.body))
				// A reply may repeat what its request said, but no more than it would for a name that does not exist.
				echoed := strings.NewReplacer(on.team, absent.team, on.user, absent.user).Replace(got.Body)
				if strings.Contains(echoed, teamSecret) || strings.Contains(echoed, teamID) {
					t.Errorf("%s shows an outsider: %.400s", got.asked, got.Body)
				}
				absent.key = on.key
				if absent.fill(row.request+row.body) == on.fill(row.request+row.body) {
					testkit.Equal(t, got.asked+" names the team's member", echoed != got.Body, false)
					continue
				}
				other := outsider.call(absent.fill(row.request), absent.fill(row.body))
				testkit.Equal(t, "the status of "+got.asked, got.Status, other.Status)
				if got.Status >= http.StatusBadRequest {
					testkit.Equal(t, "the reply to "+got.asked, echoed, other.Body)
				}
			}
		}
		for _, query := range []string{"q=hidden", "q=" + teamSecret, "tag=t" + teamSecret, "state=deleted", "utm_campaign=" + teamSecret} {
			testkit.Equal(t, "the count of "+query, *outsider.page(query).Total, 0)
		}
		testkit.Equal(t, "the clicks", outsider.stats("/stats").Clicks, 0)
		testkit.Equal(t, "the tags", outsider.tags(""), "")
		testkit.Equal(t, "edits to the team's link", admin.get("hidden-too").Revision, 2)
	}
}

func TestAFurtherKeyDoesNotShowAnOutsiderItsLinksKey(t *testing.T) {
	t.Parallel()
	admin := start(t)
	outsider := admin.newUser("outsider", "author")
	admin.newTeam("sales")
	admin.createIn("sales", teamSecret)
	admin.setKeys(teamSecret, "door").is(http.StatusOK)
	for _, row := range permissions {
		if strings.Contains(row.request+row.body, "{key}") {
			on := things{key: "door"}
			if got := outsider.call(on.fill(row.request), on.fill(row.body)); strings.Contains(got.Body, teamSecret) {
				t.Errorf("%s shows an outsider: %.400s", got.asked, got.Body)
			}
		}
	}
	outsider.call("GET /links/door", "").refused(http.StatusForbidden, "", "")
}
