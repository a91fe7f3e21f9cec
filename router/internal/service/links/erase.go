package links

import (
	"context"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/accounts"
)

// Erase removes a link's content for good. Its key stays taken.
func (s *Service) Erase(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, markErased)
	return err
}

// markErased replaces a record with a new, erased one, so that even JSON members which this release does not know are
// dropped. It keeps forward_path, so that the paths under the link still get 410 and nobody can capture them.
func markErased(record *link.Record) error {
	options := link.Options{ForwardPath: record.Options.TakesPaths()}
	*record = link.Record{
		Key: record.Key, Revision: record.Revision, State: link.Erased, Settings: link.Settings{Options: options},
	}
	return nil
}

// EraseUser does one step of erasing a user and the links that they hold, and returns the cursor for the next step.
// A link that they made in a team is the team's, and stays.
//
// The first step revokes the user's tokens and sessions, so that the user can make no new link meanwhile. The account is erased
// last, so that an interrupted erasure can be started again with the user's name.
func (s Stepper) EraseUser(ctx context.Context, caller Caller, idOrName, cursor string) (api.Progress, error) {
	if err := permit.Check(caller.User, access.ManageUsers, access.Shared); err != nil {
		return api.Progress{}, err
	}
	id, err := s.accounts.OwnerID("user", idOrName)
	hasAccount := id != access.Public.ID
	switch {
	case err != nil:
		return api.Progress{}, err
	case id == caller.User.ID:
		return api.Progress{}, api.FieldErrorf(http.StatusConflict, "user",
			"is yourself, whose token would end halfway; have another admin do it")
	case hasAccount && cursor == "":
		if err := s.accounts.RevokeTokensOf(ctx, caller.User, id); err != nil {
			return api.Progress{}, err
		}
		if err := s.checkWasUser(ctx, caller, id); err != nil {
			return api.Progress{}, err
		}
	}
	held := link.Filter{Owner: id, Within: &link.Holders{User: id}}
	progress, err := s.changeMatching(ctx, caller, erasingUser+" "+id, []link.Filter{held}, cursor, markErased)
	if err == nil && progress.NextCursor == nil && hasAccount {
		err = s.accounts.EraseUser(ctx, caller.User, id)
	}
	return progress, err
}

// checkWasUser returns a 404 if nothing shows that a user ever had this id. The name of a removed user may look like an
// id, and erasing by that name would report success and erase nothing.
//
// A user whom a release of format 1 removed has no kept name, but may own links. A user who has been erased has
// neither, but is in the audit log, so an erasure can be repeated. The log comes last because its search is slowest.
func (s Stepper) checkWasUser(ctx context.Context, caller Caller, id string) error {
	known, err := s.accounts.HasNameFor(ctx, id)
	if err == nil && !known {
		known, err = s.anyLinkMatches(ctx, caller, link.Filter{Owner: id})
	}
	if err == nil && !known {
		known, err = s.accounts.IsInAuditLog(ctx, id)
	}
	if err == nil && !known {
		return accounts.NoSuchUser("user", id)
	}
	return err
}

// anyLinkMatches reports whether any link matches the filter. Deleted links count too.
func (s *Service) anyLinkMatches(ctx context.Context, caller Caller, filter link.Filter) (bool, error) {
	list := stagedList{kind: lookingForAny, stages: inStates(filter, "", link.Deleted), pageSize: 1}
	cursor := ""
	for {
		records, next, err := s.nextStagedPage(ctx, caller, list, cursor)
		if err != nil || len(records) > 0 || next == nil {
			return len(records) > 0, err
		}
		cursor = *next
	}
}
