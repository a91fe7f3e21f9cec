package console

import (
	"net/url"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/service/accounts"
)

const (
	teamsPath = "/admin/teams"
	teamPath  = "/admin/team"
	// maxTeamChoices is the most teams that a menu offers. With more, a team's name is typed.
	maxTeamChoices = 120
)

// teamPages serves the pages of teams and their members.
type teamPages struct{ *front.Services }

// teamRoutes returns the routes of teams, and those that pass links on.
func (k *Console) teamRoutes() []route {
	teams := teamPages{k.Services}
	return []route{
		{method: "GET", path: teamsPath, serve: teams.showTeams},
		{method: "POST", path: teamsPath, serve: teams.addTeam},
		{method: "GET", path: teamPath, serve: teams.showTeam},
		{method: "POST", path: teamPath, serve: teams.editTeam, needs: access.ManageTeams},
		{method: "POST", path: teamPath + "/remove", serve: teams.removeTeam, needs: access.ManageTeams},
		{method: "POST", path: teamPath + "/members", serve: teams.setMember},
		{method: "POST", path: teamPath + "/members/remove", serve: teams.removeMember},
		{method: "GET", path: passOnPath, serve: teams.showPassOn, needs: access.ManageUsers},
		// The form is admitted as a read, because each of its steps is admitted separately as a write.
		{method: "POST", path: passOnPath, serve: teams.passOn, work: admission.Reading, needs: access.ManageUsers},
	}
}

type teamPage struct {
	api.Team
	Members                     rows[api.Member]
	SeesMembers, ManagesMembers bool
}

var teamFields = []editField{
	{name: "name", label: "Name"}, {name: "domains", label: "Domains", empty: "(any)"}, {name: "groups", label: "Groups", empty: "(none)"},
}

func teamValues(team api.Team) url.Values {
	return url.Values{
		"name": {team.Name}, "domains": {strings.Join(link.DisplayHosts(team.Domains), ", ")},
		"groups": {strings.Join(api.FormatGroups(team.Groups), "\n")},
	}
}

// teamMenu describes the control in which the caller picks a team.
type teamMenu struct {
	// Shown is false if the caller may know of no team.
	Shown bool
	// Choices begins with the choice of no team. It is nil if there are too many teams for a menu.
	Choices []choice
	// teams holds the teams that may be picked, even if they are too many for a menu.
	teams []api.Team
}

// MoveChoices returns the choices for moving links. It begins with a blank that is refused, so that links never leave
// their teams because a menu was left alone. The choice of no team is a space, which no name of a team is.
func (m teamMenu) MoveChoices() []choice {
	if m.Choices == nil {
		return nil
	}
	return append([]choice{{"", "Choose…"}, {" ", m.Choices[0].Label}}, m.Choices[1:]...)
}

// teamMenuOf returns the control for the teams in which the caller may do an action. none labels the choice of no team.
func teamMenuOf(all *front.Services, c *call, action access.Action, none string) teamMenu {
	teams, _ := all.Accounts.Teams(c.Caller.User) // A caller who may see no team gets no control.
	teams = slices.DeleteFunc(teams, func(team api.Team) bool { return !c.may(action, access.OfTeam(team.ID)) })
	menu := teamMenu{Shown: len(teams) > 0, teams: teams}
	if len(teams) < maxTeamChoices {
		menu.Choices = []choice{{"", none}}
		for _, team := range teams {
			menu.Choices = append(menu.Choices, choice{team.Name, brief(team.Name)})
		}
	}
	return menu
}

// likeliest returns the name of the team that a form for a new link on a domain begins with, or "" for none. It picks
// one of the caller's own teams that has the domain. Failing that, a caller who may have no links outside a team gets
// their first team that allows any domain.
func (m teamMenu) likeliest(c *call, domain string) (name string) {
	needsTeam := !c.may(access.CreateLink, access.OwnedBy(c.Caller.User.ID))
	for _, team := range m.teams {
		switch {
		case team.Role == "":
		case slices.Contains(team.Domains, domain):
			return team.Name
		case needsTeam && name == "" && len(team.Domains) == 0:
			name = team.Name
		}
	}
	return name
}

func (p teamPages) showTeams(c *call) error {
	teams, err := p.Accounts.Teams(c.Caller.User)
	if err != nil {
		return err
	}
	return render(c, "teams", "teams", "Teams", pageOf(c, teams))
}

func (p teamPages) addTeam(c *call) error {
	fields := api.TeamFields{Name: c.form.Get("name"), Domains: api.Some(c.form.list("domains"))}
	team, err := p.Accounts.AddTeamOnce(c.Ctx, c.Caller.User, fields, accounts.OnceKey(c.idempotencyKey()))
	if c.form.fail(err) {
		return p.showTeams(c)
	}
	return redirect(c.HTTP, address(teamPath, "id", team.ID, "done", "added"))
}

func (p teamPages) showTeam(c *call) error {
	team, err := p.Accounts.Team(c.Caller.User, c.query.Get("id"))
	if err != nil {
		return err
	}
	thing := access.OfTeam(team.ID)
	page := teamPage{Team: team, SeesMembers: c.may(access.ReadMembers, thing), ManagesMembers: c.may(access.ManageMembers, thing)}
	if page.SeesMembers {
		members, err := p.Accounts.Members(c.Caller.User, team.ID)
		if err != nil {
			return err
		}
		page.Members = pageOf(c, members)
	}
	// The page has several forms, and a refused one must keep what was typed in it.
	typed := c.form.Only("user", "role")
	c.form.showStored(teamFields, teamValues(team))
	c.form.Set("user", typed.Get("user"))
	c.form.Set("role", typed.Get("role"))
	return render(c, "team", "teams", team.Name, page)
}

func (p teamPages) editTeam(c *call) error {
	plan := planOf(c.form.beginEdit(teamFields), teamValues, func(wanted *form, stored api.Team) api.TeamFields {
		return api.TeamFields{
			Name:    wanted.Get("name"),
			Domains: givenIf(wanted.Get("domains") != teamValues(stored).Get("domains"), wanted.list("domains")),
			Groups:  api.Some(api.ParseGroups(strings.Split(browserNormalizer.Replace(wanted.Get("groups")), "\n"))),
		}
	})
	_, err := p.Accounts.ReviseTeam(c.Ctx, c.Caller.User, c.query.Get("id"), plan)
	return finish(c, err, teamPath, "saved", p.showTeam)
}

func (p teamPages) removeTeam(c *call) error {
	if c.form.confirmed() {
		if c.form.fail(ignoreNotFound(p.Steps.RemoveTeam(c.Ctx, c.Caller, c.query.Get("id")))) {
			return p.showTeam(c)
		}
		return redirect(c.HTTP, address(teamsPath, "done", "removed"))
	}
	team, err := p.Accounts.Team(c.Caller.User, c.query.Get("id"))
	if err != nil {
		return err
	}
	return ask(c, "teams", question{
		Title: "Remove this team?", Action: "Remove", Back: address(teamPath, "id", team.ID),
		Text: team.Name + " and its list of members will be gone. That is possible only once its links have been passed on.",
	})
}

func (p teamPages) setMember(c *call) error {
	fields := api.MemberFields{Role: c.form.Get("role")}
	_, err := p.Accounts.SetMember(c.Ctx, c.Caller.User, c.query.Get("id"), c.form.Get("user"), fields)
	return finish(c, err, teamPath, "saved", p.showTeam)
}

func (p teamPages) removeMember(c *call) error {
	if _, err := p.Accounts.FindTeam(c.Caller.User, access.ManageMembers, "team", c.query.Get("id")); err != nil {
		return err
	}
	userID := c.form.Get("member")
	if userID == c.Caller.User.ID && !c.form.confirmed() && !c.may(access.ManageTeams, access.Shared) {
		return ask(c, "teams", question{
			Title: "Leave this team?", Action: "Leave", Back: address(teamPath, "id", c.query.Get("id")),
			Text: "You will no longer manage it. Only another manager or an admin can add you again.",
		})
	}
	err := p.Accounts.RemoveMember(c.Ctx, c.Caller.User, c.query.Get("id"), userID)
	if err == nil && userID == c.Caller.User.ID {
		// A manager who has left may no longer open the team's page.
		return redirect(c.HTTP, address(teamsPath, "done", "removed"))
	}
	return finish(c, ignoreNotFound(err), teamPath, "removed", p.showTeam)
}
