package links

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/policy/permit"
)

// TakeDown does one step of disabling all links of an owner or to a host, or of undoing that.
func (s *Service) TakeDown(ctx context.Context, caller Caller, request api.Takedown) (api.Progress, error) {
	if err := permit.Check(caller.User, access.TakeDownLink, access.SomeoneElses); err != nil {
		return api.Progress{}, err
	}
	// What could match no link is refused, or the admin would take "none" for "done".
	if host := strings.TrimSpace(request.Host); strings.HasPrefix(host, "*") || strings.HasPrefix(host, ".") {
		return api.Progress{}, api.FieldErrorf(http.StatusBadRequest, "host", "must be one whole host; a block covers subdomains too")
	}
	filter, err := s.Filter(caller, api.LinkQuery{Host: request.Host})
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
	return s.changeMatching(ctx, caller, kind, filter, request.Cursor, func(record *link.Record) error {
		if request.Lift {
			record.LiftTakedown()
		} else {
			record.TakeDown()
		}
		return nil
	})
}

// setDisabled makes it a takedown if an admin disables someone else's link.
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
		record.State, record.TakenDown = link.Active, ""
	}
	return nil
}

// changeMatching alters the next page of the links that a filter picks: first those that are
// in use, and then the deleted, which could be restored.
func (s *Service) changeMatching(
	ctx context.Context, caller Caller, kind string, filter link.Filter, cursor string, alter func(*link.Record) error,
) (progress api.Progress, err error) {
	list := stages{kind: kind, filter: filter, states: []link.State{"", link.Deleted}, pageSize: changesPerWrite}
	records, next, err := s.walk(ctx, caller, list, cursor)
	if err != nil {
		return progress, err
	}
	keys := make([]wire.Answer, len(records))
	for i, record := range records {
		keys[i].Record.Key = record.Key
	}
	answers := s.changeAll(ctx, caller, keys, 0, true, func(record *link.Record) error {
		still := filter
		if still.State = record.State; record.State == link.Erased || !still.Matches(*record) {
			return nil
		}
		return alter(record)
	})
	for i, answer := range answers {
		if answer.Err != nil {
			return progress, answer.Err
		}
		if answer.Record.Edition() != records[i].Edition() {
			progress.Changed++
		}
	}
	progress.NextCursor = next
	return progress, nil
}
