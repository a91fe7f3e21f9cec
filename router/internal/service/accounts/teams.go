package accounts

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/revision"
)

const (
	// maxTeams keeps the list of all teams small enough for one reply.
	maxTeams = 5000
	// maxGroupsPerTeam and maxGroupBytes bound the provider's groups that are mapped to one team.
	maxGroupsPerTeam = 20
	maxGroupBytes    = 256
)

// AddTeam adds a team, which has no members yet.
func (s *Service) AddTeam(ctx context.Context, caller access.User, fields api.TeamFields) (api.Team, error) {
	return s.AddTeamOnce(ctx, caller, fields, "")
}

// AddTeamOnce is AddTeam for a request that may be repeated. If an earlier call with the same key added the team that
// has the name, it returns that team.
func (s *Service) AddTeamOnce(ctx context.Context, caller access.User, fields api.TeamFields, key OnceKey) (added api.Team, err error) {
	if err := permit.Check(caller, access.ManageTeams, access.Shared); err != nil {
		return added, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		domains := hosts.NewTable(s.Catalog.Current())
		if earlier, found := plan.FindTeam(strings.TrimSpace(fields.Name)); found && earlier.ID == key.newID(earlier.Created) {
			added = showTeam(domains, caller, earlier)
			return errAlreadyDone
		}
		if plan.Count(table.Teams) >= maxTeams {
			return api.Errorf(http.StatusConflict, "there are %d teams, which is the limit", maxTeams)
		}
		now := link.Stamp(s.Clock())
		team, err := withTeamFields(plan.View, domains, access.Team{ID: key.newID(now), Created: now}, fields)
		if err != nil {
			return err
		}
		plan.AddTeam(team)
		added = showTeam(domains, caller, team)
		return nil
	})
	return added, err
}

// Teams returns the teams that the caller may see, sorted by name.
func (s *Service) Teams(caller access.User) ([]api.Team, error) {
	reach, err := access.ReachOf(caller, access.SeeTeam)
	if err != nil {
		return nil, permit.Explain(err)
	}
	view := s.view()
	domains := hosts.NewTable(s.Catalog.Current())
	shown := []api.Team{}
	if reach.Everyones {
		for team := range view.Teams(accounts.Place{}) {
			shown = append(shown, showTeam(domains, caller, team))
		}
	}
	for _, id := range reach.Teams {
		if team, found := view.Team(id); found {
			shown = append(shown, showTeam(domains, caller, team))
		}
	}
	slices.SortFunc(shown, func(a, b api.Team) int { return strings.Compare(link.Fold(a.Name), link.Fold(b.Name)) })
	return shown, nil
}

// Team returns the team that has an id or a name.
func (s *Service) Team(caller access.User, idOrName string) (api.Team, error) {
	team, err := s.FindTeam(caller, access.SeeTeam, "team", idOrName)
	if err != nil {
		return api.Team{}, err
	}
	return showTeam(hosts.NewTable(s.Catalog.Current()), caller, team), nil
}

// EditTeam changes a team's name, domains or groups.
func (s *Service) EditTeam(ctx context.Context, caller access.User, idOrName string, fields api.TeamFields) (api.Team, error) {
	return s.ReviseTeam(ctx, caller, idOrName, revision.Setting[api.Team](fields))
}

// ReviseTeam is EditTeam for an edit that depends on what is stored.
func (s *Service) ReviseTeam(
	ctx context.Context, caller access.User, idOrName string, edit revision.Plan[api.Team, api.TeamFields],
) (edited api.Team, err error) {
	if err := permit.Check(caller, access.ManageTeams, access.Shared); err != nil {
		return edited, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		team, err := findTeam(plan.View, caller, access.ManageTeams, "team", idOrName)
		if err != nil {
			return err
		}
		domains := hosts.NewTable(s.Catalog.Current())
		stored := showTeam(domains, caller, team)
		fields, err := edit.Fields(stored)
		if err != nil {
			return err
		}
		team, err = withTeamFields(plan.View, domains, team, fields)
		if err != nil {
			return err
		}
		plan.EditTeam(team)
		edited = showTeam(domains, caller, team)
		return edit.Check(stored, edited)
	})
	return edited, err
}

// RemoveTeam removes a team with its memberships. The caller must have seen to it that the team has no links.
func (s *Service) RemoveTeam(ctx context.Context, caller access.User, id string) error {
	return s.change(ctx, caller, func(plan *accounts.Plan) error {
		team, err := findTeam(plan.View, caller, access.ManageTeams, "team", id)
		if err == nil {
			plan.RemoveTeam(team)
		}
		return err
	})
}

func showTeam(domains *hosts.Table, caller access.User, team access.Team) api.Team {
	shown := api.Team{
		ID: team.ID, Name: team.Name, Role: string(caller.Teams[team.ID]), Domains: domains.Names(team.Domains),
		Groups: map[string]string{}, CreatedAt: team.Created,
	}
	if access.May(caller, access.ReadMembers, access.OfTeam(team.ID)) {
		for group, role := range team.Groups {
			shown.Groups[group] = string(role)
		}
	}
	return shown
}

// withTeamFields validates the fields that are given, and returns the team with those fields set.
func withTeamFields(view accounts.View, domains *hosts.Table, team access.Team, fields api.TeamFields) (_ access.Team, err error) {
	if fields.Domains.Given {
		if team.Domains, err = parseDomains(domains, fields.Domains.Value); err != nil {
			return team, err
		}
	}
	if fields.Groups.Given {
		if team.Groups, err = parseGroups(fields.Groups.Value); err != nil {
			return team, err
		}
	}
	team.Name, err = link.ParseLine(cmp.Or(fields.Name, team.Name), maxNameBytes)
	if err != nil {
		return team, api.Invalid("name", err)
	}
	if link.FoldTag(team.Name) == "" {
		return team, api.FieldErrorf(http.StatusBadRequest, "name", "is empty")
	}
	if holder, taken := view.FindTeam(team.Name); taken && holder.ID != team.ID {
		return team, api.FieldErrorf(http.StatusConflict, "name", "%q is taken", team.Name)
	}
	return team, nil
}

// parseGroups validates the roles that a provider's groups bring. It returns nil if there are none.
func parseGroups(typed map[string]string) (groups map[string]access.TeamRole, _ error) {
	if len(typed) > maxGroupsPerTeam {
		return nil, api.FieldErrorf(http.StatusBadRequest, "groups", "has more than %d groups", maxGroupsPerTeam)
	}
	for typedGroup, typedRole := range typed {
		group, err := link.ParseLine(typedGroup, maxGroupBytes)
		if err != nil || group == "" {
			return nil, api.FieldErrorf(http.StatusBadRequest, "groups",
				"has %.100q, which is not one line of 1 to %d bytes", typedGroup, maxGroupBytes)
		}
		role, err := parseTeamRole(typedRole)
		if err != nil {
			return nil, api.FieldErrorf(http.StatusBadRequest, "groups", "gives %q the role %.100q, which %v", group, typedRole, err)
		}
		if groups == nil {
			groups = map[string]access.TeamRole{}
		}
		groups[group] = role
	}
	return groups, nil
}
