package links

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
)

// TakeDown does one step of disabling all the links that have a given owner or that point to a given host, or one step
// of lifting such a takedown. It returns the cursor for the next step.
func (s Stepper) TakeDown(ctx context.Context, caller Caller, request api.Takedown) (api.Progress, error) {
	if err := permit.Check(caller.User, access.TakeDownLink, access.SomeoneElses); err != nil {
		return api.Progress{}, err
	}
	// A wildcard would match no link. It is refused, or the admin might think that the takedown had worked.
	host := strings.TrimSpace(request.Host)
	if strings.HasPrefix(host, "*") || strings.HasPrefix(host, ".") {
		return api.Progress{}, api.FieldErrorf(http.StatusBadRequest, "host",
			"must be one whole host; a block covers subdomains too")
	}
	filter, err := s.Filter(caller, access.TakeDownLink, api.LinkFilter{Host: request.Host})
	if err == nil && request.Owner != "" {
		filter.Owner, err = s.accounts.OwnerID("owner", request.Owner)
	}
	if err != nil {
		return api.Progress{}, err
	}
	if !filter.Indexed() {
		return api.Progress{}, api.Errorf(http.StatusBadRequest, "give an owner or a host, or both")
	}
	kind := fmt.Sprintf("%s %q %q %t", takingDown, filter.Owner, filter.Host, request.Lift)
	return s.changeMatching(ctx, caller, kind, []link.Filter{filter}, request.Cursor, func(record *link.Record) error {
		if request.Lift {
			record.LiftTakedown()
		} else {
			record.TakeDown()
		}
		return nil
	})
}

// setDisabled disables or enables a link. If an admin disables someone else's link, that is a takedown, which only an
// admin can undo.
func (c Caller) setDisabled(record *link.Record, disabled bool) error {
	mayTakeDown := c.may(access.TakeDownLink, access.Link(record))
	switch {
	case disabled && mayTakeDown && record.Owner != c.User.ID:
		record.TakeDown()
	case disabled:
		record.State = link.Disabled
	case record.TakenDown != "" && !mayTakeDown:
		return api.FieldErrorf(http.StatusForbidden, "disabled", "was set by an admin, and only an admin can undo it")
	default:
		record.State = link.Active
		record.TakenDown = ""
	}
	return nil
}
