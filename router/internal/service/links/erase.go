package links

import (
	"context"
	"net/http"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
)

// Erase removes a link's content for good. Its key stays taken.
func (s *Service) Erase(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, markErased)
	return err
}

// markErased replaces a record with a new, erased one, so that even JSON members which this release does not know are
// dropped. It keeps forward_path, so that the paths under the link still get 410 and nobody can capture them.
func markErased(record *link.Record) error {
	options := link.Options{ForwardPath: record.Options.ForwardPath}
	*record = link.Record{
		Key: record.Key, Revision: record.Revision, State: link.Erased, Settings: link.Settings{Options: options},
	}
	return nil
}

// EraseUser does one step of erasing a user and all their links, and returns the cursor for the next step. The first
// step revokes the user's tokens and sessions, so that the user can make no new link meanwhile. The account is erased
// last, so that an interrupted erasure can be started again with the user's name.
func (s *Service) EraseUser(ctx context.Context, caller Caller, idOrName, cursor string) (api.Progress, error) {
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
	}
	progress, err := s.changeMatching(ctx, caller, erasingUser+" "+id, link.Filter{Owner: id}, cursor, markErased)
	if err == nil && progress.NextCursor == nil && hasAccount {
		err = s.accounts.EraseUser(ctx, caller.User, id)
	}
	return progress, err
}
