package links

import (
	"context"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/accounts"
)

// Erase removes all of a link but its key, which stays taken.
func (s *Service) Erase(ctx context.Context, caller Caller, target Target) error {
	_, err := s.change(ctx, caller, target, markErased)
	return err
}

func markErased(record *link.Record) error {
	*record = link.Record{Key: record.Key, Revision: record.Revision, State: link.Erased}
	return nil
}

// EraseUser does one step of erasing a user and all their links. Their tokens go first, so that no
// new link comes meanwhile, and they themselves last, so that it can be begun again by their name.
func (s *Service) EraseUser(ctx context.Context, caller Caller, users *accounts.Service, idOrName, cursor string) (api.Progress, error) {
	if err := accounts.MustBeAdmin(caller.User); err != nil {
		return api.Progress{}, err
	}
	user, exists := s.catalog.Current().FindUser(idOrName)
	switch {
	case !exists && !accounts.MayBeOwner(idOrName):
		return api.Progress{}, api.FieldErrorf(http.StatusNotFound, "user", "%.200q does not exist; name one who was removed by their id", idOrName)
	case !exists:
		user.ID = idOrName
	case user.ID == caller.User.ID:
		return api.Progress{}, api.FieldErrorf(http.StatusConflict, "user", "is yourself, whose token would end halfway; have another admin do it")
	case cursor == "":
		if err := users.RevokeTokensOf(ctx, caller.User, user.ID); err != nil {
			return api.Progress{}, err
		}
	}
	progress, err := s.changeMatching(ctx, caller, link.Filter{Owner: user.ID}, cursor, markErased)
	if err == nil && progress.NextCursor == nil && exists {
		err = users.RemoveUser(ctx, caller.User, user.ID)
	}
	return progress, err
}
