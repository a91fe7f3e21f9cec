package accounts

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/shards"
)

const (
	// SessionLifetime is how long a sign-in through a provider lasts before the provider is asked again.
	SessionLifetime = 12 * time.Hour

	// maxSessionsPerUser is kept by ending the oldest.
	maxSessionsPerUser = 10
)

// SignIn gives a role to someone for whom a provider has vouched, and returns the secret of a token for one session.
// They are known by their login alone. The name is only for a user who is new, and never finds one who is not.
func (s *Service) SignIn(ctx context.Context, login access.Login, name string, role access.Role) (secret string, err error) {
	known, err := s.userOf(ctx, login)
	if err != nil {
		return "", err
	}
	// The provider's token has not expired by this router's clock, so that clock is not ahead.
	// Tokens that have lapsed go now, or the sign-in would make them work again.
	if err := s.pruneAt(ctx, s.Clock()); err != nil {
		return "", err
	}
	id, secret, now := cmp.Or(known.ID, cluster.NewID()), cluster.NewSecret(), link.Stamp(s.Clock())
	return secret, s.change(shards.ActingAs(ctx, access.User{ID: id}), func(catalog *cluster.Catalog) error {
		user, found := catalog.UserOf(login)
		if !found {
			if len(catalog.Users) >= maxUsers {
				return errTooManyUsers
			}
			user = access.User{ID: id, Name: freeName(catalog, name, id), Created: now, Login: login}
		}
		user.Role = role
		user.SignedIn = now
		if access.May(user, access.ManageUsers, access.Shared) {
			user.Domains = nil // They could lift the limit themselves.
		}
		endOldSessions(catalog, user.ID)
		if len(catalog.Tokens) >= maxTokens {
			return api.Errorf(http.StatusConflict, "there are %d tokens, which is the limit; an admin must revoke some", maxTokens)
		}
		catalog.Users[user.ID] = user
		catalog.AddExpiringToken(user, "sign-in", secret, now, now.Add(SessionLifetime))
		return nil
	})
}

// SignOut revokes the token that has this secret, if it still works.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	if err := s.Shards.Refresh(ctx); err != nil { // another router may have made it a moment ago
		return err
	}
	user, found := s.Catalog.Current().Bearer(secret, s.Clock())
	if !found {
		return nil
	}
	return s.change(shards.ActingAs(ctx, user), func(catalog *cluster.Catalog) error {
		maps.DeleteFunc(catalog.Tokens, func(_ string, token cluster.Token) bool { return token.ID == user.Via })
		return nil
	})
}

// Dismiss revokes all tokens of someone to whom their provider's word no longer gives a role.
func (s *Service) Dismiss(ctx context.Context, login access.Login) error {
	user, err := s.userOf(ctx, login)
	if err != nil || user.ID == "" || len(tokensOf(s.Catalog.Current(), user.ID, s.Clock())) == 0 {
		return err
	}
	return s.change(shards.ActingAs(ctx, access.User{}), func(catalog *cluster.Catalog) error {
		revokeAll(catalog, user.ID)
		return nil
	})
}

// userOf returns the zero value for a login that is new.
func (s *Service) userOf(ctx context.Context, login access.Login) (access.User, error) {
	if s.Catalog.Current() == nil {
		return access.User{}, shards.ErrNoCatalog
	}
	err := s.Shards.Refresh(ctx)
	user, _ := s.Catalog.Current().UserOf(login)
	return user, err
}

// freeName adds the id to a name that is taken, and makes do with the id if the name will not do.
func freeName(catalog *cluster.Catalog, wanted, id string) string {
	for _, name := range []string{wanted, wanted + " (" + id + ")"} {
		if user, err := withFields(catalog, access.User{ID: id, Role: access.Viewer}, api.UserFields{Name: name}); err == nil && wanted != "" {
			return user.Name
		}
	}
	return id
}

// endOldSessions makes room for one more.
func endOldSessions(catalog *cluster.Catalog, owner string) {
	sessions := slices.DeleteFunc(slices.Collect(maps.Keys(catalog.Tokens)), func(hash string) bool {
		return catalog.Tokens[hash].User != owner || catalog.Tokens[hash].Expires.IsZero()
	})
	slices.SortFunc(sessions, func(a, b string) int { return catalog.Tokens[b].Expires.Compare(catalog.Tokens[a].Expires) })
	for _, hash := range sessions[min(len(sessions), maxSessionsPerUser-1):] {
		delete(catalog.Tokens, hash)
	}
}
