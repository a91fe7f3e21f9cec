package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func (s site) addTeam(name string) api.Team {
	s.t.Helper()
	team, err := s.Client.Teams().Add(s.t.Context(), api.TeamFields{Name: name})
	testkit.Must(s.t, err)
	return team
}

func (s site) join(team, user, role string) {
	s.t.Helper()
	_, err := s.Client.Teams().SetMember(s.t.Context(), team, user, api.MemberFields{Role: role})
	testkit.Must(s.t, err)
}

// membersOf returns the names and the roles of a team's members.
func (s site) membersOf(team string) string {
	s.t.Helper()
	members, err := s.Client.Teams().Members(s.t.Context(), team)
	testkit.Must(s.t, err)
	var all []string
	for _, member := range members.Items {
		all = append(all, member.UserName+"="+member.Role)
	}
	return strings.Join(all, " ")
}

func TestAnAdminSetsUpATeamAndItsManagerFillsIt(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	boss, ann := s.member("boss", "author"), s.member("ann", "author")
	admin := s.signedIn(s.Token)
	add := admin.get("/admin/teams").formWith("name").with("name", markup)
	page := admin.submit(add).is(http.StatusSeeOther).Header.Get("Location")
	admin.submit(add).leadsTo(page)
	admin.submit(admin.get(page).formWith("user").with("user", "boss", "role", "manager")).is(http.StatusSeeOther)
	admin.submit(admin.get(page).formWith("groups").with("groups", "staff\r\ncn=leads,ou=x=Manager\r\n")).is(http.StatusSeeOther)
	testkit.Equal(t, "the groups", admin.get(page).formWith("groups").Get("groups"), "cn=leads,ou=x=manager\r\nstaff=member")

	b := s.signedIn(boss.Secret)
	refused := b.submit(b.get(page).formWith("user").with("user", "nobody", "role", "reader")).is(http.StatusNotFound)
	testkit.Equal(t, "what was typed", refused.formWith("user").Get("user")+" "+refused.formWith("user").Get("role"), "nobody reader")
	b.submit(refused.formWith("user").with("user", "ann")).is(http.StatusSeeOther)
	testkit.Equal(t, "the members", s.membersOf(markup), "ann=reader boss=manager")
	testkit.Equal(t, "a manager gets the settings", b.get(page).values("groups") != nil, false)
	testkit.Equal(t, "a reader may add members", s.signedIn(ann.Secret).get(page).is(http.StatusOK).values("user") != nil, false)
}

func TestLinksAreMadeInATeamAndMoved(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	ann, rita := s.member("ann", "author"), s.member("rita", "author")
	s.addTeam("Sales")
	s.addTeam("secret")
	s.join("sales", "ann", "member")
	s.join("sales", "rita", "reader")
	b := s.signedIn(ann.Secret)
	made := b.submit(b.get("/admin/links").formWith("long_url").with("long_url", original, "custom_alias", "plan", "team", "Sales"))
	list := b.get(made.is(http.StatusSeeOther).Header.Get("Location"))
	testkit.Equal(t, "the team that stays selected", list.formWith("long_url").Get("team"), "Sales")
	testkit.Equal(t, "the page names another team", strings.Contains(list.Body, "secret"), false)
	testkit.Equal(t, "the filter's team", b.get("/admin/links?team=sales").formWith("q").Get("team"), "Sales")

	read := s.signedIn(rita.Secret).get("/admin/link?key=plan").is(http.StatusOK)
	read.says("owned by ann")
	testkit.Equal(t, "a reader is offered changes", strings.Contains(read.Body, `value="delete"`), false)

	b.submit(b.get("/admin/link?key=plan").formWith("title").with("title", "A plan")).is(http.StatusSeeOther)
	testkit.Equal(t, "the team after another edit", s.link("plan").Team, "Sales")
	b.post("/admin/links/change", "action=move&bulk_team=&link=default/plan").is(http.StatusBadRequest).says("choose where")
	testkit.Equal(t, "the team after a move to nowhere", s.link("plan").Team, "Sales")
	b.post("/admin/links/change", "action=move&bulk_team=+&link=default/plan").is(http.StatusSeeOther)
	testkit.Equal(t, "the team after a move", s.link("plan").Team, "")
	b.submit(b.get("/admin/link?key=plan").formWith("owner").with("owner", "rita")).leadsTo("/admin/links?done=passed-on")
	testkit.Equal(t, "the owner", s.link("plan").OwnerName, "rita")
}

func TestFormsOfferWhatATeamsPeopleMayDo(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	viewer := s.member("viv", "viewer")
	s.addTeam("Sales")
	s.join("sales", "viv", "manager")
	s.create(s.Token, api.NewLink{LongURL: original, CustomAlias: "theirs"})
	b := s.signedIn(viewer.Secret)
	b.submit(b.get("/admin/missing?key=ours").formWith("long_url").with("long_url", original)).is(http.StatusSeeOther)
	testkit.Equal(t, "the team of a link from the page about a missing key", s.link("ours").Team, "Sales")

	list := b.get("/admin/links")
	testkit.Equal(t, "the team that a viewer's form begins with", list.formWith("long_url").Get("team"), "Sales")
	testkit.Equal(t, "the links that cannot be ticked", strings.Count(list.Body, `" disabled>`), 1)
	testkit.Equal(t, "the other's link is that one", strings.Contains(list.Body, `"Select theirs" disabled>`), true)

	asked := b.post("/admin/team/members/remove?id=sales", "member="+viewer.UserID).is(http.StatusOK)
	asked.says("Leave this team?")
	b.submit(asked.formWith("confirmed")).leadsTo("/admin/teams?done=removed")
}

func TestALeaversLinksArePassedOn(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	leaver := s.member("leaver", "author")
	s.member("heir", "author")
	one, other := s.create(leaver.Secret, api.NewLink{LongURL: original}).Key, s.create(leaver.Secret, api.NewLink{LongURL: original}).Key
	testkit.Must(t, s.Client.RemoveUser(t.Context(), "leaver"))
	b := s.signedIn(s.Token)
	b.submit(b.get("/admin/link?key="+one).formWith("owner").with("owner", "admin")).is(http.StatusSeeOther)
	page := b.get("/admin/pass-on?user=" + leaver.UserID)
	page.says("Pass on the links of leaver")
	page.says("1 link")
	b.submit(page.formWith("owner").with("owner", "nobody")).is(http.StatusNotFound).says("does not exist")
	b.submit(page.formWith("owner").with("owner", "heir")).leadsTo("/admin/users?done=passed-on")
	testkit.Equal(t, "the owners", s.link(one).OwnerName+" "+s.link(other).OwnerName, "admin heir")
}

func TestNothingOfATeamShowsToOutsiders(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	insider, outsider := s.member("classified-user", "author"), s.member("outsider", "author")
	team := s.addTeam("classified-team")
	s.join(team.ID, insider.UserID, "manager")
	s.join(s.addTeam("agency").ID, outsider.UserID, "manager")
	s.create(insider.Secret, api.NewLink{
		LongURL: "https://example.com/classified", Alias: "hidden", Team: team.ID, Title: "classified", Tags: []string{"tclassified"},
	})
	s.click("hidden", "https://classified.example/")
	s.awaitClicks(1)
	fill := strings.NewReplacer("{key}", "hidden", "{user}", insider.UserID, "{team}", team.ID, "{host}", "default", "{token}", insider.ID)
	b := s.signedIn(outsider.Secret)
	// Every route has a row in routePairs, so a new route cannot escape this test.
	for _, row := range routePairs {
		got := b.use(row, fill)
		testkit.Equal(t, got.asked+" shows the team", strings.Contains(got.Body, "classified"), false)
	}
	testkit.Equal(t, "the revision of the team's link", s.link("hidden").Revision, 1)
}

func TestGroupsBringPeopleIntoTeamsAndOutAgain(t *testing.T) {
	t.Parallel()
	p := startProvider(t, false)
	for name, groups := range map[string]map[string]string{"sales": {"sellers": "member", "leads": "manager"}, "design": {"artists": "reader"}} {
		_, err := p.Client.Teams().Add(t.Context(), api.TeamFields{Name: name, Groups: api.Some(groups)})
		testkit.Must(t, err)
	}
	teamsAfter := func(groups ...string) string {
		p.signIn(person("ann@work.example", groups...))
		return fmt.Sprintf("%s; %s", p.membersOf("sales"), p.membersOf("design"))
	}
	testkit.Equal(t, "in two groups of a team", teamsAfter("sellers", "leads", "other"), "ann@work.example=manager; ")
	testkit.Equal(t, "in other groups", teamsAfter("sellers", "artists"), "ann@work.example=member; ann@work.example=reader")
	p.join("design", "ann@work.example", "member")
	testkit.Equal(t, "what a manager has set stays", teamsAfter("artists"), "; ann@work.example=member")
	testkit.Equal(t, "in no group", teamsAfter(), "; ann@work.example=member")
}
