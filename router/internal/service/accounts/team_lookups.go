package accounts

import (
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
)

// FindTeam returns the team that a field names by its id or its name, if the caller may do the action in it.
func (s *Service) FindTeam(caller access.User, action access.Action, field, idOrName string) (access.Team, error) {
	return findTeam(s.view(), caller, action, field, idOrName)
}

// findTeam gives the same error for a team that the caller may not see as for one that does not exist.
func findTeam(view accounts.View, caller access.User, action access.Action, field, idOrName string) (access.Team, error) {
	idOrName = strings.TrimSpace(idOrName)
	team, found := view.FindTeam(idOrName)
	if !found || !SeesTeam(caller, team.ID) {
		return access.Team{}, api.FieldErrorf(http.StatusNotFound, field, "%.200q does not exist, or you are not in it", idOrName)
	}
	return team, permit.Check(caller, action, access.OfTeam(team.ID))
}

// SeesTeam reports whether the caller may know of a team. A token's scopes make no difference to that.
func SeesTeam(caller access.User, teamID string) bool {
	caller.Scopes = nil
	return access.May(caller, access.SeeTeam, access.OfTeam(teamID))
}

// TeamsAllowOn reports whether the teams leave the caller free to do an action on a domain. An added domain that teams
// have is kept for those who may do the action in one of them, and for the users whose own domains name it.
func (s *Service) TeamsAllowOn(caller access.User, action access.Action, label string) bool {
	if label == link.DefaultDomain {
		return true
	}
	caller.Scopes = nil
	isKept := false
	for team := range s.view().TeamsWithDomain(label) {
		if access.May(caller, action, access.OfTeam(team.ID)) {
			return true
		}
		isKept = true
	}
	return !isKept || slices.Contains(caller.Domains, label)
}

// FindNewOwner returns the id of the user to whom the caller wants to give links. A caller who may not pass everyone's
// links on can give them only to teammates, and so cannot find out which other names exist.
func (s *Service) FindNewOwner(caller access.User, field, idOrName string) (string, error) {
	view := s.view()
	idOrName = strings.TrimSpace(idOrName)
	user, found := view.FindUser(idOrName)
	if access.May(caller, access.PassLinkOn, access.SomeoneElses) {
		if !found {
			return "", api.FieldErrorf(http.StatusNotFound, field, "%.200q does not exist", idOrName)
		}
		return user.ID, nil
	}
	isShared := func(membership accounts.Membership) bool { return caller.Teams[membership.Team] != "" }
	if !found || user.ID != caller.ID && !slices.ContainsFunc(view.MembershipsOf(user.ID), isShared) {
		return "", api.FieldErrorf(http.StatusForbidden, field, "must be yourself, or someone who is in a team with you")
	}
	return user.ID, nil
}

// TeamsHaveGroups reports whether a sign-in through the provider needs the person's groups, to give them their teams.
func (s *Service) TeamsHaveGroups() bool {
	return s.view().TeamsHaveGroups()
}

// AsCaller returns the user with this id, with their teams. It is the zero user if there is none.
func (s *Service) AsCaller(id string) access.User {
	view := s.view()
	user, _ := view.User(id)
	return view.AsCaller(user)
}

// TeamID is FindTeam for a field that picks links. An admin may also give the id of a team that was removed, since a link
// that was made at that very moment is still in it.
func (s *Service) TeamID(caller access.User, action access.Action, field, idOrName string) (string, error) {
	team, err := s.FindTeam(caller, action, field, idOrName)
	id := strings.TrimSpace(idOrName)
	if team.ID == "" && userID.MatchString(id) && access.May(caller, access.ManageTeams, access.Shared) {
		return id, nil
	}
	return team.ID, err
}
