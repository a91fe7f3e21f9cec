package console

import (
	"cmp"
	"slices"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
)

const passOnPath = "/admin/pass-on"

// passOnPage is the form that gives away all links of the user or the team that the URL names.
type passOnPage struct {
	// From is the name of that user or team.
	From   string
	OfTeam bool
	// Count is nil if the links could not be counted.
	Count *linkCount
	Teams teamMenu
}

func (p teamPages) showPassOn(c *call) error {
	filter := api.LinkFilter{Team: c.query.Get("team")}
	page := passOnPage{OfTeam: filter.Team != ""}
	if page.OfTeam {
		team, err := p.Accounts.Team(c.Caller.User, filter.Team)
		if err != nil {
			return err
		}
		page.From = team.Name
		page.Teams = teamMenuOf(p.Services, c, access.CreateLink, "No team: each goes to its owner")
		page.Teams.Choices = slices.DeleteFunc(page.Teams.Choices, func(one choice) bool { return one.Value == team.Name })
	} else {
		id, err := p.Accounts.OwnerID("user", c.query.Get("user"))
		if err != nil {
			return err
		}
		filter.Owner = id
		page.From = cmp.Or(p.Accounts.DisplayNames(c.Ctx, []string{id})[id], id)
		page.Teams = teamMenuOf(p.Services, c, access.CreateLink, "No team")
	}
	page.Count = countLinks(p.Services, c, filter)
	return render(c, "pass-on", page.section(), "Pass links on", page)
}

// countLinks returns the number of links that match a filter, or nil if they could not be counted.
func countLinks(all *front.Services, c *call, filter api.LinkFilter) *linkCount {
	list, err := all.Links.List(c.Ctx, c.Caller, api.LinkQuery{Filter: filter, Limit: 1, Wait: waitSeconds})
	if err != nil {
		return nil
	}
	return countOf(list)
}

func (page passOnPage) section() string {
	if page.OfTeam {
		return "teams"
	}
	return "users"
}

// passOn does the next steps of passing links on, and then leads back to the user or the team that had them.
func (p teamPages) passOn(c *call) error {
	team, user := c.query.Get("team"), c.query.Get("user")
	steps, err := doSteps(c, p.Gate, func(one admission.Call, cursor string) (api.Progress, error) {
		to := api.PassOn{Owner: c.form.Get("owner"), Team: c.form.Get("team"), Cursor: cursor}
		if team != "" {
			return p.Steps.PassOnTeamsLinks(one.Ctx, one.Caller, team, to)
		}
		return p.Steps.PassOnUsersLinks(one.Ctx, one.Caller, user, to)
	})
	failed := c.form.fail(err)
	switch {
	case steps.Cursor != "":
		steps.Path = passOnPath
		steps.IfLeft = "If you leave now, the other links stay where they are. The same form finishes the job later."
		return render(c, "steps", passOnPage{OfTeam: team != ""}.section(), "Passing links on", steps)
	case failed:
		return p.showPassOn(c)
	case team != "":
		return redirect(c.HTTP, address(teamPath, "id", team, "done", "passed-on"))
	case p.Accounts.NameOf(user) != "":
		return redirect(c.HTTP, address(userPath, "id", user, "done", "passed-on"))
	}
	return redirect(c.HTTP, address(usersPath, "done", "passed-on"))
}
