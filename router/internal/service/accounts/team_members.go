package accounts

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/table"
)

const (
	// maxMembers keeps a team small enough to be listed in one reply, and to be removed in one change.
	maxMembers = 9000
	// maxTeamsPerUser bounds the filter of a user's lists.
	maxTeamsPerUser = 1000
	// maxMemberships bounds the mirror, as maxUsers does.
	maxMemberships = 500_000
)

// Members returns the members of a team, sorted by name.
func (s *Service) Members(caller access.User, idOrName string) ([]api.Member, error) {
	view := s.view()
	team, err := findTeam(view, caller, access.ReadMembers, "team", idOrName)
	if err != nil {
		return nil, err
	}
	shown := []api.Member{}
	for membership := range view.MembersOf(team.ID) {
		user, _ := view.User(membership.User)
		shown = append(shown, showMember(user, membership))
	}
	slices.SortFunc(shown, func(a, b api.Member) int { return strings.Compare(link.Fold(a.UserName), link.Fold(b.UserName)) })
	return shown, nil
}

// SetMember puts a user in a team, or changes their role there. The provider's groups then no longer decide that.
func (s *Service) SetMember(
	ctx context.Context, caller access.User, team, userName string, fields api.MemberFields,
) (member api.Member, err error) {
	err = s.changeMembers(ctx, caller, team, func(plan *accounts.Plan, team access.Team) error {
		user, err := findUser(plan.View, strings.TrimSpace(userName))
		if err != nil {
			return err
		}
		role, err := parseTeamRole(fields.Role)
		if err != nil {
			return api.Invalid("role", err)
		}
		wanted := accounts.Membership{User: user.ID, Team: team.ID, Role: role}
		if _, isMember := plan.Membership(user.ID, team.ID); !isMember {
			if err := cmp.Or(s.checkNotInvitedElsewhere(plan, user), checkRoomForMember(plan.View, wanted)); err != nil {
				return err
			}
		}
		plan.SetMembership(wanted)
		member = showMember(user, wanted)
		return nil
	})
	return member, err
}

// RemoveMember takes a user out of a team. The team keeps the links that they made in it.
func (s *Service) RemoveMember(ctx context.Context, caller access.User, team, userName string) error {
	return s.changeMembers(ctx, caller, team, func(plan *accounts.Plan, team access.Team) error {
		user, _ := plan.FindUser(strings.TrimSpace(userName))
		membership, isMember := plan.Membership(user.ID, team.ID)
		if !isMember {
			// This leaves no trace in the audit log, so it must not tell whether there is such a user.
			return api.FieldErrorf(http.StatusNotFound, "user", "%.200q is not in this team", userName)
		}
		plan.EndMembership(membership)
		return nil
	})
}

// changeMembers makes the change that build plans for a team's members, if the caller still manages them.
func (s *Service) changeMembers(ctx context.Context, caller access.User, teamName string, build func(*accounts.Plan, access.Team) error) error {
	return s.change(ctx, caller, func(plan *accounts.Plan) error {
		team, err := findTeam(plan.View, plan.AsCaller(caller), access.ManageMembers, "team", teamName)
		if err != nil {
			return err
		}
		plan.ExpectMembership(caller.ID, team.ID)
		return build(plan, team)
	})
}

// checkNotInvitedElsewhere keeps a manager from adding someone who has yet to use another manager's invitation, because
// that invitation would stop working.
func (s *Service) checkNotInvitedElsewhere(plan *accounts.Plan, user access.User) error {
	invitation, found := plan.InvitationOf(user.ID)
	if !found || invitation.Team == "" || !isOpen(plan.View, invitation, s.Clock()) || access.May(plan.By, access.ManageUsers, access.Shared) {
		return nil
	}
	return api.FieldErrorf(http.StatusConflict, "user", "has been invited, and can be added once they have set their password")
}

// checkRoomForMember refuses a new membership that would pass a bound.
func checkRoomForMember(view accounts.View, wanted accounts.Membership) error {
	switch {
	case view.Count(table.Members) >= maxMemberships:
		return api.Errorf(http.StatusConflict, "all teams together have %d members, which is the limit", maxMemberships)
	case view.CountMembers(wanted.Team) >= maxMembers:
		return api.FieldErrorf(http.StatusConflict, "team", "has %d members, which is the limit", maxMembers)
	case view.CountTeamsOf(wanted.User) >= maxTeamsPerUser:
		return api.FieldErrorf(http.StatusConflict, "user", "is in %d teams, which is the limit", maxTeamsPerUser)
	}
	return nil
}

// followGroups gives a user who signs in the memberships that their provider's groups bring, and ends those that
// groups brought earlier and no longer do. It leaves alone what a manager has set.
func followGroups(plan *accounts.Plan, userID string, groups []string) {
	brought := map[string]access.TeamRole{}
	for _, group := range groups {
		for team := range plan.TeamsWithGroup(group) {
			brought[team.ID] = access.HigherInTeam(brought[team.ID], team.Groups[group])
		}
	}
	teams := 0
	for _, present := range plan.MembershipsOf(userID) {
		role, stays := brought[present.Team]
		delete(brought, present.Team)
		if present.ByGroup && !stays {
			plan.EndMembership(present)
			continue
		}
		teams++
		if present.ByGroup && present.Role != role {
			present.Role = role
			plan.SetMembership(present)
		}
	}
	for team, role := range brought {
		wanted := accounts.Membership{User: userID, Team: team, Role: role, ByGroup: true}
		// A team that is full must not keep the person from signing in.
		if teams < maxTeamsPerUser && checkRoomForMember(plan.View, wanted) == nil {
			plan.SetMembership(wanted)
			teams++
		}
	}
}

func parseTeamRole(typed string) (access.TeamRole, error) {
	role := cmp.Or(access.TeamRole(strings.ToLower(strings.TrimSpace(typed))), access.Member)
	if !slices.Contains(access.TeamRoles, role) {
		return "", errors.New("must be manager, member or reader")
	}
	return role, nil
}

func showMember(user access.User, membership accounts.Membership) api.Member {
	return api.Member{UserID: user.ID, UserName: user.Name, Role: string(membership.Role), ByGroup: membership.ByGroup}
}
