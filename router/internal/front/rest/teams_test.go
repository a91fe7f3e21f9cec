package rest_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func (c caller) newTeam(name string, domains ...string) api.Team {
	c.t.Helper()
	return decode[api.Team](c.call("POST /teams", toJSON(api.TeamFields{Name: name, Domains: api.Some(domains)})), http.StatusCreated)
}

func (c caller) join(team, user, role string) {
	c.t.Helper()
	c.call("PUT /teams/"+url.PathEscape(team)+"/members/"+user, toJSON(api.MemberFields{Role: role})).is(http.StatusOK)
}

// newMember adds an author with a role in a team, and returns a caller who is that author.
func (c caller) newMember(team, name, role string) caller {
	c.t.Helper()
	member := c.newUser(name, "author")
	c.join(team, name, role)
	return member
}

func (c caller) createIn(team, alias string) api.Link {
	c.t.Helper()
	return c.create(toJSON(api.NewLink{URL: somewhere, Alias: alias, Team: team}))
}

// passOn repeats a request until its last step, and returns how many links changed and in how many steps.
func (c caller) passOn(request string, to api.PassOn) (changed, steps int) {
	c.t.Helper()
	for next := new(""); next != nil; steps++ {
		to.Cursor = *next
		progress := decode[api.Progress](c.call(request, toJSON(to)), http.StatusOK)
		changed += progress.Changed
		next = progress.NextCursor
	}
	return changed, steps
}

func TestMembersShareTheLinksOfTheirTeams(t *testing.T) {
	t.Parallel()
	admin := start(t)
	sales := admin.newTeam("Sales & Co")
	admin.newTeam("design")
	ann, bob := admin.newMember("Sales & Co", "ann", "member"), admin.newMember("Sales & Co", "bob", "")
	admin.join("design", "bob", "reader")
	ann.alias("anns")
	made := ann.createIn(" sales & co", "shared")
	admin.createIn("design", "drawn")
	bob.alias("bobs")

	testkit.Equal(t, "the team", made.Team+" "+made.TeamID, "Sales & Co "+sales.ID)
	sameList(t, "bob's list", bob.keys("limit=1"), "bobs", "drawn", "shared")
	sameList(t, "ann's list", ann.keys(""), "shared", "anns")
	sameList(t, "a team's list", bob.keys("team="+sales.ID), "shared")
	sameList(t, "a teammate's links", bob.keys("owner=ann"), "shared")
	sameList(t, "the links of nobody", bob.keys("owner=nobody"))
	sameList(t, "an owner's links, for an admin", admin.keys("owner=ann"), "shared", "anns")
	testkit.Equal(t, "the count", *bob.page("limit=1").Total, 3)

	edited := bob.edit("shared", `{"tags": ["old"]}`)
	testkit.Equal(t, "the names", edited.OwnerName+" "+edited.UpdatedByName, "ann bob")
	bob.call("PATCH /links/drawn", `{"title": "t"}`).refused(http.StatusForbidden, "", "a reader of the team may not edit")
	admin.edit("drawn", `{"tags": ["old"]}`)
	testkit.Equal(t, "links that a rename reaches", bob.inRenameSteps(`"tags": ["old"], "to": "new"`), 1)

	for _, key := range []string{"shared", "shared", "drawn", "anns", "bobs"} {
		admin.click(key, 1)
	}
	admin.counted("/stats", 5, 0)
	testkit.Equal(t, "bob's groups by team", fmt.Sprint(bob.groupNames("group_by=team")), "[Sales & Co=2 design=1]")
	testkit.Equal(t, "bob's groups by owner", fmt.Sprint(bob.groupNames("group_by=owner&team=design")), "[admin=1]")
	testkit.Equal(t, "bob's clicks", bob.stats("/stats").Clicks, 4)

	admin.call("PATCH /teams/"+sales.ID, `{"name": "Revenue"}`).is(http.StatusOK)
	testkit.Equal(t, "the team after a rename", bob.get("shared").Team, "Revenue")
	admin.call("DELETE /teams/revenue/members/ann", "").is(http.StatusNoContent)
	sameList(t, "ann's list once she has left", ann.keys(""), "anns")
	ann.call("GET /links/shared", "").is(http.StatusForbidden)
	testkit.Equal(t, "her clicks once she has left", ann.stats("/stats").Clicks, 1)
}

// groupNames returns the groups of a report on the last 30 days, each as its name and its clicks.
func (c caller) groupNames(query string) (groups []string) {
	c.t.Helper()
	for _, group := range c.stats("/stats?" + query).Groups {
		groups = append(groups, fmt.Sprint(group.Name, "=", group.Clicks))
	}
	return groups
}

// inRenameSteps renames tags to the end, and returns how many links changed.
func (c caller) inRenameSteps(fields string) (changed int) {
	c.t.Helper()
	for next := new(""); next != nil; {
		progress := decode[api.Progress](c.call("POST /tags/rename", fmt.Sprintf(`{%s, "cursor": %q}`, fields, *next)), http.StatusOK)
		changed += progress.Changed
		next = progress.NextCursor
	}
	return changed
}

func TestAContributorReadsAllLinksAndChangesTheirOwn(t *testing.T) {
	t.Parallel()
	admin := start(t)
	cy := admin.newUser("cy", "contributor")
	admin.create(`{"url": "https://example.com/", "alias": "theirs", "tags": ["old"], "password": "secret"}`)
	cy.create(`{"url": "https://example.com/", "alias": "own", "tags": ["old"]}`)
	sameList(t, "the list", cy.keys(""), "own", "theirs")
	testkit.Equal(t, "links that a rename reaches", cy.inRenameSteps(`"tags": ["old"], "to": "new"`), 1)
	sameList(t, "the tags of someone else's link", cy.get("theirs").Tags, "old")
	testkit.Equal(t, "the hash in an export", cy.export("owner=admin")[0].PasswordHash, "")
}

func TestWhoMayChangeALinksOwnerAndTeam(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	admin.newTeam("secret")
	ann, bob, boss := admin.newMember("sales", "ann", "member"), admin.newMember("sales", "bob", "member"), admin.newMember("sales", "boss", "manager")
	admin.newUser("stranger", "author")
	ann.alias("plan")

	ann.call("PATCH /links/plan", `{"team": "secret"}`).refused(http.StatusNotFound, "team", "does not exist, or you are not in it")
	for _, name := range []string{"stranger", "nobody"} {
		ann.call("PATCH /links/plan", `{"owner": "`+name+`"}`).refused(http.StatusForbidden, "owner", "in a team with you")
	}
	ann.edit("plan", `{"team": "sales"}`)
	for _, theft := range []string{`{"owner": "bob"}`, `{"team": null}`} {
		bob.call("PATCH /links/plan", theft).refused(http.StatusForbidden, "", "a member of the team may not change a link's owner or team")
	}
	testkit.Equal(t, "the revision after naming what it has", bob.edit("plan", `{"owner": "ANN", "team": "Sales"}`).Revision, 2)
	testkit.Equal(t, "the new owner", boss.edit("plan", `{"owner": "bob"}`).OwnerName, "bob")
	testkit.Equal(t, "the team after its owner took it out", bob.edit("plan", `{"team": ""}`).TeamID, "")
	ann.call("GET /links/plan", "").is(http.StatusForbidden)

	admin.call("PATCH /links/plan", `{"owner": "nobody"}`).refused(http.StatusNotFound, "owner", "does not exist")
	admin.call("POST /links/bulk-edit", `{"keys": ["plan"], "owner": "stranger", "team": "secret"}`).is(http.StatusOK)
	moved := admin.get("plan")
	testkit.Equal(t, "after a bulk edit", moved.OwnerName+" "+moved.Team, "stranger secret")
	sameList(t, "the fields in the audit log", admin.audit("subject=plan&user=admin")[0].Fields, "owner", "team")
}

func TestAViewerMakesLinksOnlyInTheirTeams(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	vic := admin.newUser("vic", "viewer")
	admin.join("sales", "vic", "member")
	vic.call("POST /links", aliased("")).refused(http.StatusForbidden, "team", "is needed")
	vic.delete(vic.createIn("sales", "").Key)
}

func TestRetriesAndReuseKeepToOneTeam(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	admin.newTeam("secret")
	ann := admin.newMember("sales", "ann", "member")
	own, shared := `{"url": "https://example.com/", "reuse": true}`, `{"url": "https://example.com/", "reuse": true, "team": "sales"}`
	first, second := ann.create(own), ann.create(shared)
	testkit.Equal(t, "the reused link of no team", ann.call("POST /links", own).link(http.StatusOK).Key, first.Key)
	testkit.Equal(t, "the reused link of the team", ann.call("POST /links", shared).link(http.StatusOK).Key, second.Key)

	once := []string{"Idempotency-Key", "k"}
	made := ann.create(aliased(""), once...)
	ann.call("POST /links", toJSON(api.NewLink{URL: somewhere, Team: "sales"}), once...).is(http.StatusUnprocessableEntity)
	admin.edit(made.Key, `{"team": "secret", "title": "not for ann"}`)
	ann.call("POST /links", aliased(""), once...).refused(http.StatusConflict, "Idempotency-Key", "passed on")
}

func TestATeamsDomains(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.addDomain("sales.example")
	admin.addDomain("open.example")
	admin.newTeam("sales", "sales.example")
	admin.newTeam("design", "default")
	ann, reader, outsider := admin.newMember("sales", "ann", "member"), admin.newMember("sales", "rita", "reader"), admin.newUser("out", "author")
	on := func(domain, team string) string {
		return toJSON(api.NewLink{URL: somewhere, Domain: domain, Team: team})
	}

	ann.create(on("sales.example", "sales"))
	ann.call("POST /links", on("open.example", "sales")).refused(http.StatusForbidden, "team", "only on its own domains: sales.example")
	ann.call("PATCH /links/"+ann.create(on("", "")).Key, `{"team": "sales"}`).is(http.StatusForbidden)
	for _, refused := range []caller{reader, outsider} {
		refused.call("POST /links", on("sales.example", "")).refused(http.StatusForbidden, "domain", "is not one on which you may")
		refused.imports(api.ImportMode{}, "403", api.LinkData{LongURL: somewhere, Domain: "sales.example"})
	}
	outsider.create(on("", ""))
	sameList(t, "an outsider's domains", outsider.domainNames(), "default", "open.example")
	sameList(t, "a reader's domains", reader.domainNames(), "default", "open.example", "sales.example")
	admin.call("PATCH /users/out", `{"domains": ["sales.example"]}`).is(http.StatusOK)
	outsider.create(on("sales.example", ""))
}

func TestALeaversLinksArePassedOnInSteps(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	admin.newTeam("archive")
	leaver, heir := admin.newMember("sales", "leaver", "member"), admin.newMember("archive", "heir", "member")
	id := leaver.me().ID
	many := make([]api.NewLink, 300)
	for i := range many {
		many[i].URL = somewhere
	}
	leaver.call("POST /links/bulk", toJSON(api.BulkCreate[api.NewLink]{Links: many})).is(http.StatusOK)
	leaver.createIn("sales", "shared")
	leaver.alias("binned")
	leaver.delete("binned")

	admin.call("DELETE /users/leaver", "").is(http.StatusNoContent)
	testkit.Equal(t, "the name of a removed owner", admin.get("shared").OwnerName, "leaver")
	testkit.Equal(t, "the members that are left", admin.call("GET /teams/sales/members", "").Body, `{"items":[]}`+"\n")
	request := "POST /users/" + id + "/pass-on"
	admin.call(request, "{}").refused(http.StatusBadRequest, "", "give an owner or a team")
	admin.call(request, `{"owner": "nobody"}`).refused(http.StatusNotFound, "owner", "does not exist")
	admin.call("POST /users/aaaaaaaaaa/pass-on", `{"owner": "heir"}`).refused(http.StatusNotFound, "user", "does not exist")
	changed, steps := admin.passOn(request, api.PassOn{Owner: "heir", Team: "archive"})
	testkit.Equal(t, "links passed on", changed, 302)
	testkit.Equal(t, "it took several steps", steps > 2, true)
	testkit.Equal(t, "the heir's links", len(heir.keys("team=archive&owner=heir&limit=1000")), 300)
	testkit.Equal(t, "a team's link stays in it", admin.get("shared").Team, "sales")
	heir.call("POST /links/binned/restore", "").is(http.StatusOK)

	admin.call("DELETE /teams/sales", "").refused(http.StatusConflict, "team", "still has links")
	changed, _ = admin.passOn("POST /teams/sales/pass-on", api.PassOn{})
	testkit.Equal(t, "the team's links passed on", changed, 1)
	admin.call("DELETE /teams/sales", "").is(http.StatusNoContent)
	heir.get("shared")
	admin.newTeam("sales")
}

func TestErasingAUserLeavesTheirTeamItsLinks(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	ann, bob := admin.newMember("sales", "ann", "member"), admin.newMember("sales", "bob", "member")
	ann.alias("own")
	ann.createIn("sales", "shared")
	testkit.Equal(t, "her name before", bob.get("shared").OwnerName, "ann")
	testkit.Equal(t, "links erased", admin.inSteps("POST /users/ann/erase", api.Takedown{}), 1)
	admin.visit("shared").leadsTo(somewhere)
	testkit.Equal(t, "her name after", bob.get("shared").OwnerName, "")
	testkit.Equal(t, "she is among the members", strings.Contains(bob.call("GET /teams/sales/members", "").Body, "ann"), false)
}

func TestExportAndImportKeepTheTeam(t *testing.T) {
	t.Parallel()
	from, to := start(t), start(t)
	from.newTeam("sales")
	from.createIn("sales", "shared")
	rows := from.export("team=sales")
	to.imports(api.ImportMode{}, "404", rows...)
	to.newTeam("Sales")
	to.imports(api.ImportMode{}, "created", rows...)
	testkit.Equal(t, "the team", to.get("shared").Team, "Sales")
}

func TestBadTeamsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	admin := start(t)
	taken := admin.newTeam("Sales")
	for body, want := range map[string]struct {
		status       int
		field, cause string
	}{
		`{"name": " "}`:                              {400, "name", "is empty"},
		`{"name": "a\nb"}`:                           {400, "name", ""},
		`{"name": "SALES"}`:                          {409, "name", "is taken"},
		`{"name": "` + taken.ID + `"}`:               {409, "name", "is taken"},
		`{"name": "x", "domains": ["none.example"]}`: {400, "domains", "none.example"},
		`{"name": "x", "groups": {"staff": "boss"}}`: {400, "groups", "manager, member or reader"},
		`{"name": "x", "groups": {" ": "member"}}`:   {400, "groups", "one line"},
	} {
		admin.call("POST /teams", body).refused(want.status, want.field, want.cause)
	}
	admin.call("PUT /teams/sales/members/admin", `{"role": "boss"}`).refused(http.StatusBadRequest, "role", "manager, member or reader")
	admin.call("PUT /teams/sales/members/nobody", "{}").refused(http.StatusNotFound, "user", "does not exist")
	admin.call("DELETE /teams/sales/members/admin", "").refused(http.StatusNotFound, "user", "is not in this team")
	same := together(8, func(int) answer { return admin.call("POST /teams", `{"name": "once"}`) })
	testkit.Equal(t, "teams made with one name", countStatus(same, http.StatusCreated), 1)
}

func TestTheAuditLogNamesTeamsAndMembers(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	admin.newMember("sales", "ann", "reader")
	admin.call("DELETE /teams/sales/members/ann", "").is(http.StatusNoContent)
	testkit.Equal(t, "entries about the team", len(admin.audit("kind=team&subject=sales")), 3)
	admin.call("DELETE /teams/sales", "").is(http.StatusNoContent)
	var lines []string
	for _, entry := range admin.audit("kind=team") {
		lines = append(lines, fmt.Sprint(entry.Action, " ", entry.DescribeSubject(), " ", entry.Fields))
	}
	sameList(t, "the log", lines, "create sales []", "add-member sales: ann [reader]", "remove-member sales: ann []", "delete sales []")
}

func TestAnAuthorGivesALinkOnlyToSomeoneWhoMayHoldIt(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	admin.newTeam("agency")
	ann := admin.newMember("sales", "ann", "member")
	admin.join("agency", "ann", "member")
	admin.newMember("agency", "outsider", "member")
	admin.newUser("vic", "viewer")
	admin.join("sales", "vic", "member")
	ann.createIn("sales", "plan")
	ann.call("PATCH /links/plan", `{"owner": "outsider"}`).refused(http.StatusForbidden, "owner", "in the link's team")
	ann.call("PATCH /links/plan", `{"owner": "outsider", "team": ""}`).refused(http.StatusForbidden, "owner", "in the link's team")
	ann.call("PATCH /links/plan", `{"owner": "vic", "team": ""}`).refused(http.StatusForbidden, "owner", "outside a team")
	testkit.Equal(t, "the new owner", ann.edit("plan", `{"owner": "vic"}`).OwnerName, "vic")
}

func TestAManagerCannotEndAnothersInvitation(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newTeam("sales")
	admin.newTeam("agency")
	admin.newMember("sales", "boss", "manager").call("POST /invitations", `{"user": "guest", "team": "sales"}`).is(http.StatusCreated)
	rival := admin.newMember("agency", "rival", "manager")
	rival.call("PUT /teams/agency/members/guest", `{"role": "reader"}`).refused(http.StatusConflict, "user", "has been invited")
	for _, name := range []string{"guest", "nobody"} {
		rival.call("DELETE /teams/agency/members/"+name, "").refused(http.StatusNotFound, "user", "is not in this team")
	}
}
