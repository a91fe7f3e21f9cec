// Package permit turns the refusals of access.Can into the errors that callers see. It decides nothing itself.
package permit

import (
	"errors"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
)

// Check returns nil if the user may do the action to the thing, and otherwise a problem with the status 403.
func Check(user access.User, action access.Action, thing access.Thing) error {
	return Explain(access.Can(user, action, thing))
}

// CheckAny returns nil if there is any thing to which the user may do the action, and otherwise a problem with the
// status 403.
func CheckAny(user access.User, action access.Action) error {
	return Explain(access.CanAny(user, action))
}

// Explain turns an *access.Refusal into a problem with the status 403. It returns any other error, or nil, unchanged.
// An operation that can name the refused link or domain writes its own message instead of calling Explain.
func Explain(err error) error {
	refusal, ok := errors.AsType[*access.Refusal](err)
	switch {
	case !ok:
		return err
	case refusal.Reason == access.ScopeLacksAction:
		return api.Errorf(http.StatusForbidden, "this token needs the scope %s to %s", refusal.Needs, refusal.Action)
	case refusal.Reason == access.TeamRoleLacksAction:
		return api.Errorf(http.StatusForbidden, "a %s of the team may not %s", refusal.TeamRole, refusal.Action)
	case refusal.Action == access.ReadMembers:
		return api.Errorf(http.StatusForbidden, "only an admin and the team's own members may see who is in it")
	case refusal.Action == access.ManageMembers:
		return api.Errorf(http.StatusForbidden, "only an admin and the team's managers may do that")
	case refusal.Action == access.CreateLink, refusal.Action == access.EditLink, refusal.Action == access.PassLinkOn:
		return api.Errorf(http.StatusForbidden, "a %s may read links, but not make or change them", refusal.Role)
	}
	return api.Errorf(http.StatusForbidden, "only an admin may do that, and this token's role is %s", refusal.Role)
}
