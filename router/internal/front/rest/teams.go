package rest

import (
	"net/http"

	"shortring/internal/api"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
)

// teamCalls serves the routes of teams.
type teamCalls struct{ *front.Services }

// teamRoutes returns the routes of teams and their members, and those that pass links on.
func (a *API) teamRoutes() []route {
	teams := teamCalls{a.Services}
	return []route{
		{method: "POST", path: "/teams", serve: teams.add},
		{method: "GET", path: "/teams", serve: teams.list},
		{method: "GET", path: "/teams/{team}", serve: teams.get, cost: admission.Light},
		{method: "PATCH", path: "/teams/{team}", serve: teams.edit},
		{method: "DELETE", path: "/teams/{team}", serve: teams.remove},
		{method: "GET", path: "/teams/{team}/members", serve: teams.listMembers},
		{method: "PUT", path: "/teams/{team}/members/{user}", serve: teams.setMember},
		{method: "DELETE", path: "/teams/{team}/members/{user}", serve: teams.removeMember},
		{method: "POST", path: "/teams/{team}/pass-on", serve: teams.passOnTeamsLinks, cost: admission.Heavy},
		{method: "POST", path: "/users/{user}/pass-on", serve: teams.passOnUsersLinks, cost: admission.Heavy},
	}
}

func (t teamCalls) add(c call) error {
	fields, err := readBody[api.TeamFields](c)
	if err != nil {
		return err
	}
	team, err := t.Accounts.AddTeam(c.Ctx, c.Caller.User, fields)
	return respond(c, http.StatusCreated, team, err)
}

func (t teamCalls) list(c call) error {
	teams, err := t.Accounts.Teams(c.Caller.User)
	return respond(c, http.StatusOK, api.List[api.Team]{Items: teams}, err)
}

func (t teamCalls) get(c call) error {
	team, err := t.Accounts.Team(c.Caller.User, c.pathPart("team"))
	return respond(c, http.StatusOK, team, err)
}

func (t teamCalls) edit(c call) error {
	fields, err := readBody[api.TeamFields](c)
	if err != nil {
		return err
	}
	team, err := t.Accounts.EditTeam(c.Ctx, c.Caller.User, c.pathPart("team"), fields)
	return respond(c, http.StatusOK, team, err)
}

func (t teamCalls) remove(c call) error {
	return respondEmpty(c, t.Steps.RemoveTeam(c.Ctx, c.Caller, c.pathPart("team")))
}

func (t teamCalls) listMembers(c call) error {
	members, err := t.Accounts.Members(c.Caller.User, c.pathPart("team"))
	return respond(c, http.StatusOK, api.List[api.Member]{Items: members}, err)
}

func (t teamCalls) setMember(c call) error {
	fields, err := readBody[api.MemberFields](c)
	if err != nil {
		return err
	}
	member, err := t.Accounts.SetMember(c.Ctx, c.Caller.User, c.pathPart("team"), c.pathPart("user"), fields)
	return respond(c, http.StatusOK, member, err)
}

func (t teamCalls) removeMember(c call) error {
	return respondEmpty(c, t.Accounts.RemoveMember(c.Ctx, c.Caller.User, c.pathPart("team"), c.pathPart("user")))
}

func (t teamCalls) passOnTeamsLinks(c call) error {
	to, err := readBody[api.PassOn](c)
	if err != nil {
		return err
	}
	progress, err := t.Steps.PassOnTeamsLinks(c.Ctx, c.Caller, c.pathPart("team"), to)
	return respond(c, http.StatusOK, progress, err)
}

func (t teamCalls) passOnUsersLinks(c call) error {
	to, err := readBody[api.PassOn](c)
	if err != nil {
		return err
	}
	progress, err := t.Steps.PassOnUsersLinks(c.Ctx, c.Caller, c.pathPart("user"), to)
	return respond(c, http.StatusOK, progress, err)
}
