package accounts

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
)

// The lookups in this file are for other operations, which check the caller's permissions themselves.

var userID = regexp.MustCompile(`^[a-z2-7]{10}$`)

// OwnerID returns the id that a field means: a user's, the public's, or what may be that of a user who was removed.
func (s *Service) OwnerID(field, idOrName string) (string, error) {
	idOrName = strings.TrimSpace(idOrName)
	user, found := s.view().FindUser(idOrName)
	switch {
	case found:
		return user.ID, nil
	case link.Fold(idOrName) == access.Public.Name:
		return access.Public.ID, nil
	case userID.MatchString(idOrName):
		return idOrName, nil
	}
	return "", NoSuchUser(field, idOrName)
}

// FindUser returns the user with this id, or else the user with this name in any letter case.
func (s *Service) FindUser(ctx context.Context, idOrName string) (access.User, error) {
	return findUser(s.viewWithUser(ctx, idOrName), idOrName)
}

// NameOf returns the name of the user with this id, or "" if there is no such user.
func (s *Service) NameOf(id string) string {
	user, _ := s.view().User(id)
	return user.Name
}

// TokenExists reports whether anyone has a token with this id.
func (s *Service) TokenExists(id string) bool {
	_, found := s.view().Token(id)
	return found
}

// SessionExists reports whether anyone has a session with this id.
func (s *Service) SessionExists(id string) bool {
	_, found := s.view().Session(id)
	return found
}

// viewWithUser returns a view in which to look for a user. If a user is named whom the mirror lacks, it first brings
// the mirror up to date, because another router may have added that user a moment ago.
func (s *Service) viewWithUser(ctx context.Context, idOrName string) accounts.View {
	if _, found := s.view().FindUser(idOrName); !found && idOrName != "" {
		_ = s.Shards.RefreshMirror(ctx) // If the context has ended, the mirror must do as it is.
	}
	return s.view()
}

func findUser(view accounts.View, idOrName string) (access.User, error) {
	user, found := view.FindUser(idOrName)
	if !found {
		return user, api.FieldErrorf(http.StatusNotFound, "user", "%.200q does not exist", idOrName)
	}
	return user, nil
}

// findUserFor returns a user to whose things the caller may do an action.
// A refusal takes precedence over a 404, so that the answer does not tell who exists.
func findUserFor(view accounts.View, caller access.User, action access.Action, idOrName string) (access.User, error) {
	user, err := findUser(view, idOrName)
	return user, cmp.Or(permit.Check(caller, action, access.OwnedBy(user.ID)), err)
}
