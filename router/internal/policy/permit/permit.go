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

// Explain turns an *access.Refusal into a problem with the status 403. It returns any other error, or nil, unchanged.
// An operation that can name the refused link or domain writes its own message instead of calling Explain.
func Explain(err error) error {
	refusal, ok := errors.AsType[*access.Refusal](err)
	switch {
	case !ok:
		return err
	case refusal.Action == access.CreateLink, refusal.Action == access.EditLink:
		return api.Errorf(http.StatusForbidden, "a %s may read links, but not make or change them", refusal.Role)
	}
	return api.Errorf(http.StatusForbidden, "only an admin may do that, and this token's role is %s", refusal.Role)
}
