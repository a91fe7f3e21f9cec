package access

import (
	"fmt"
	"slices"
)

// Can returns nil if the user may do the action to the thing, and otherwise a *Refusal.
//
// A team's thing is governed by the team. Owning it counts for nothing once the owner has left the team.
func Can(user User, action Action, thing Thing) error {
	if err := CanAny(user, action); err != nil {
		return err
	}
	if thing.onDomain && len(user.Domains) > 0 && !slices.Contains(user.Domains, thing.label) {
		return user.refusal(OtherDomain, action)
	}
	granted := user.extentOf(action)
	role, isMember := user.Teams[thing.team]
	if granted != all && thing.team != "" {
		granted = teamPermissions[action][role]
	}
	switch {
	case granted == all, granted == own && thing.owner == user.ID:
		return nil
	case isMember:
		return &Refusal{Reason: TeamRoleLacksAction, Action: action, Role: user.Role, TeamRole: role}
	case user.extentOf(action) == none:
		return user.refusal(RoleLacksAction, action)
	}
	return user.refusal(OtherOwner, action)
}

// May reports whether Can allows the action. It is for callers that only choose, and refuse nothing.
func May(user User, action Action, thing Thing) bool {
	return Can(user, action, thing) == nil
}

// CanAny returns nil if there is any thing to which the user may do the action, and otherwise a *Refusal.
func CanAny(user User, action Action) error {
	if user.extentOf(action) == none && !user.hasTeamFor(action) {
		return user.refusal(RoleLacksAction, action)
	}
	return checkScopes(user, action)
}

// MayAny reports whether CanAny allows the action.
func MayAny(user User, action Action) bool {
	return CanAny(user, action) == nil
}

// extentOf returns whose things the user's role lets them do the action to.
func (u User) extentOf(action Action) extent {
	column := u.Role
	if u.ID == Public.ID {
		column = anonymous
	}
	granted := permissions[action][column]
	if granted == own && u.ID == "" {
		return none // The empty id would own every thing that has no owner.
	}
	return granted
}

// hasTeamFor reports whether the user's role in some team allows the action.
func (u User) hasTeamFor(action Action) bool {
	for _, role := range u.Teams {
		if teamPermissions[action][role] != none {
			return true
		}
	}
	return false
}

// Reach describes the things that a user may do an action to. A list applies it as a filter.
type Reach struct {
	// Everyones says that a thing may be anyone's. Owner and Teams are then empty.
	Everyones bool
	// Owner is the id of the user, if the action covers those of their things that are in no team.
	Owner string
	// Teams holds the sorted ids of the teams of which the action covers every thing.
	Teams []string
	// Domains holds the labels of the domains on which a thing must be. If it is empty, any domain will do.
	Domains []string
}

// ReachOf returns the things for which Can allows the action. If there are none, it returns a *Refusal.
func ReachOf(user User, action Action) (Reach, error) {
	if err := CanAny(user, action); err != nil {
		return Reach{}, err
	}
	reach := Reach{Domains: user.Domains}
	granted := user.extentOf(action)
	if granted == all {
		reach.Everyones = true
		return reach, nil
	}
	if granted == own {
		reach.Owner = user.ID
	}
	for team, role := range user.Teams {
		if teamPermissions[action][role] == all {
			reach.Teams = append(reach.Teams, team)
		}
	}
	slices.Sort(reach.Teams)
	return reach, nil
}

// CoversAll reports whether the user may do the action to the things of every owner, on every domain.
func CoversAll(user User, action Action) bool {
	return May(user, action, SomeoneElses) && len(user.Domains) == 0
}

// Reason says why an action was refused.
type Reason string

// The reasons for a refusal.
const (
	RoleLacksAction     Reason = "the role does not allow it"
	ScopeLacksAction    Reason = "the token's scopes do not allow it"
	OtherDomain         Reason = "the domain is not one of the user's"
	TeamRoleLacksAction Reason = "the user's role in the team does not allow it"
	// OtherOwner is given alike for a thing of another user and for one of another team, so that it tells nothing.
	OtherOwner Reason = "the thing is someone else's"
)

// Refusal is the error with which Can refuses. It holds what a caller needs to word an answer.
type Refusal struct {
	Reason Reason
	Action Action
	// Role is the role of the user who was refused.
	Role Role
	// TeamRole is set with TeamRoleLacksAction, and Needs with ScopeLacksAction.
	TeamRole TeamRole
	Needs    Scope
}

func (u User) refusal(reason Reason, action Action) *Refusal {
	return &Refusal{Reason: reason, Action: action, Role: u.Role}
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("a user with the role %s may not %s: %s", r.Role, r.Action, r.Reason)
}
