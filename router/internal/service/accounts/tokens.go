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
	"shortring/router/internal/policy/permit"
)

// CreateToken makes a token: for the caller, or by an admin for anyone. Its
// secret is in the result, and can never be seen again.
func (s *Service) CreateToken(ctx context.Context, caller access.User, request api.NewToken) (api.Token, error) {
	return s.CreateTokenOnce(ctx, caller, request, "")
}

// CreateTokenOnce is CreateToken, but returns the token that an earlier call with the same key made, and its secret, if it still works.
func (s *Service) CreateTokenOnce(ctx context.Context, caller access.User, request api.NewToken, key OnceKey) (made api.Token, err error) {
	name, err := link.ParseLine(request.Name, maxNameBytes)
	if err != nil {
		return made, api.Invalid("name", err)
	}
	err = s.change(ctx, func(catalog *cluster.Catalog) error {
		user, err := findUser(catalog, cmp.Or(request.User, caller.ID))
		// The refusal comes first, so that it does not tell who exists.
		err = cmp.Or(permit.Check(caller, access.ManageTokens, access.OwnedBy(user.ID)), err)
		if err != nil {
			return err
		}
		earlier, repeated := key.findToken(catalog, user.ID, s.Clock())
		if repeated {
			made = earlier
			return errRepeated
		}
		if len(catalog.Tokens) >= maxTokens || len(tokensOf(catalog, user.ID, s.Clock())) >= maxTokensPerUser {
			return api.Errorf(http.StatusConflict, "a user may have %d tokens, and all users %d; revoke one first", maxTokensPerUser, maxTokens)
		}
		if catalog.Expired(cluster.Token{User: user.ID}, s.Clock()) {
			return api.FieldErrorf(http.StatusConflict, "user", "has not signed in for so long that a token of theirs would not work; they must sign in first")
		}
		now := link.Stamp(s.Clock())
		secret := key.secret(now)
		made = showToken(catalog, catalog.AddToken(user, name, secret, now))
		made.Secret = secret
		return nil
	})
	return made, unlessRepeated(err)
}

// Tokens returns the caller's tokens, or to an admin everyone's, oldest first.
func (s *Service) Tokens(caller access.User) api.List[api.Token] {
	scope, err := access.ScopeOf(caller, access.ManageTokens)
	if err != nil {
		return api.List[api.Token]{Items: []api.Token{}}
	}
	tokens := tokensOf(s.Catalog.Current(), scope.Owner, s.Clock())
	slices.SortFunc(tokens, func(a, b api.Token) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return api.List[api.Token]{Items: tokens}
}

// RevokeToken ends one of the caller's tokens, or by an admin anyone's.
func (s *Service) RevokeToken(ctx context.Context, caller access.User, id string) error {
	return s.change(ctx, func(catalog *cluster.Catalog) error {
		for hash, token := range catalog.Tokens {
			if token.ID == id && access.May(caller, access.ManageTokens, access.OwnedBy(token.User)) {
				delete(catalog.Tokens, hash)
				return nil
			}
		}
		// The id is not repeated, in case a secret was sent in its place.
		return api.FieldErrorf(http.StatusNotFound, "id", "is that of no token that you may revoke")
	})
}

// RevokeTokensOf ends all tokens of the user with this id.
func (s *Service) RevokeTokensOf(ctx context.Context, caller access.User, id string) error {
	if err := permit.Check(caller, access.ManageUsers, access.OwnedBy(id)); err != nil {
		return err
	}
	return s.change(ctx, func(catalog *cluster.Catalog) error {
		revokeAll(catalog, id)
		return nil
	})
}

func revokeAll(catalog *cluster.Catalog, owner string) {
	maps.DeleteFunc(catalog.Tokens, func(_ string, token cluster.Token) bool { return token.User == owner })
}

// tokensOf returns the tokens that have not expired: of one user, or of all if owner is empty.
func tokensOf(catalog *cluster.Catalog, owner string, now time.Time) []api.Token {
	tokens := []api.Token{}
	for _, token := range catalog.Tokens {
		if (owner == "" || token.User == owner) && !catalog.Expired(token, now) {
			tokens = append(tokens, showToken(catalog, token))
		}
	}
	return tokens
}

func showToken(catalog *cluster.Catalog, token cluster.Token) api.Token {
	return api.Token{
		ID: token.ID, Name: token.Name, UserID: token.User, UserName: catalog.Users[token.User].Name, CreatedAt: token.Created, ExpiresAt: catalog.Expiry(token),
	}
}
