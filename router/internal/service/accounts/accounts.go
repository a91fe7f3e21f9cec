// Package accounts holds each operation on users and their tokens.
//
// They live in the catalog. No change may leave it without an admin who has a
// token that never expires, since only such an admin could undo it.
package accounts

import (
	"context"
	"maps"
	"net/http"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/shards"
)

// The catalog is written whole at each change, which these keep to a few megabytes.
const (
	maxUsers         = 10_000
	maxTokens        = 20_000
	maxTokensPerUser = 200
	maxNameBytes     = 128
)

var errTooManyUsers = api.Errorf(http.StatusConflict, "there are %d users, which is the limit", maxUsers)

// Service is safe for concurrent use.
type Service struct {
	Shards  *shards.Set
	Catalog *cluster.Copy
	Clock   link.Clock
}

// Authenticate returns the user whose token has this secret.
func (s *Service) Authenticate(ctx context.Context, secret string) (access.User, error) {
	if s.Catalog.Current() == nil {
		return access.User{}, shards.ErrNoCatalog
	}
	user, found := s.Catalog.Current().Bearer(secret, s.Clock())
	if !found && s.Shards.Refresh(ctx) == nil { // another router may have made it a moment ago
		user, found = s.Catalog.Current().Bearer(secret, s.Clock())
	}
	if !found {
		return user, api.FieldErrorf(http.StatusUnauthorized, "Authorization", "holds a token that is unknown or revoked")
	}
	return user, nil
}

// change alters the catalog, and has this router act on the result at once.
func (s *Service) change(ctx context.Context, alter func(*cluster.Catalog) error) error {
	if err := s.prune(ctx); err != nil {
		return err
	}
	return s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		if err := alter(catalog); err != nil {
			return err
		}
		if !catalog.Administrable() {
			return api.Errorf(http.StatusConflict, "that would leave no admin with a token that never expires; create another admin token first")
		}
		return nil
	})
}

// prune removes the tokens that have expired. This router's clock may have jumped, so the root's trusted time must agree.
func (s *Service) prune(ctx context.Context) error {
	now := s.Clock()
	if !hasExpiredTokens(s.Catalog.Current(), now) {
		return nil
	}
	trusted, err := s.Shards.TrustedTime(ctx, cluster.Root)
	if err != nil {
		return nil //nolint:nilerr // The tokens do not work anyway, and the next change removes them.
	}
	if trusted.Before(now) {
		now = trusted
	}
	return s.pruneAt(ctx, now)
}

// pruneAt removes the tokens that had expired at a time. It is a change of its own, so that the audit log blames nobody for it.
func (s *Service) pruneAt(ctx context.Context, now time.Time) error {
	if !hasExpiredTokens(s.Catalog.Current(), now) {
		return nil
	}
	return s.Shards.ChangeCatalog(shards.ActingAs(ctx, access.User{}), func(catalog *cluster.Catalog) error {
		maps.DeleteFunc(catalog.Tokens, func(_ string, token cluster.Token) bool { return catalog.Expired(token, now) })
		return nil
	})
}

func hasExpiredTokens(catalog *cluster.Catalog, now time.Time) bool {
	for _, token := range catalog.Tokens {
		if catalog.Expired(token, now) {
			return true
		}
	}
	return false
}

func findUser(catalog *cluster.Catalog, idOrName string) (access.User, error) {
	user, found := catalog.FindUser(idOrName)
	if !found {
		return user, api.FieldErrorf(http.StatusNotFound, "user", "%.200q does not exist", idOrName)
	}
	return user, nil
}
