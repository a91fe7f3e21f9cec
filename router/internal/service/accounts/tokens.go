package accounts

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/router/internal/policy/permit"
)

// recentSignIn is how long after its sign-in a session may make tokens. A token outlives the session, so without this
// limit anyone who copied a cookie could keep their access for ever.
const recentSignIn = 15 * time.Minute

var (
	errSignInTooOld = api.Errorf(http.StatusForbidden,
		"no token was made, because you signed in over %.0f minutes ago", recentSignIn.Minutes())
	errTooManyTokens = api.Errorf(http.StatusConflict,
		"a user may have %d tokens, and all users %d; revoke one first", maxTokensPerUser, maxTokens)
	errNotVouchedFor = api.FieldErrorf(http.StatusConflict, "user",
		"has not signed in for so long that a token of theirs would not work; they must sign in first")
)

// CreateToken makes a token: for the caller, or by an admin for anyone. Its secret is in the result, and can never be
// seen again.
func (s *Service) CreateToken(ctx context.Context, caller access.User, request api.NewToken) (api.Token, error) {
	return s.CreateTokenOnce(ctx, caller, request, "")
}

// CreateTokenOnce is CreateToken for a request that may be repeated. If an earlier call with the same key made a token
// that still works, it returns that token and its secret.
func (s *Service) CreateTokenOnce(ctx context.Context, caller access.User, request api.NewToken, key OnceKey) (made api.Token, err error) {
	name, err := link.ParseLine(request.Name, maxNameBytes)
	if err != nil {
		return made, api.Invalid("name", err)
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		if !plan.ExpectCaller() {
			return ErrUnknownToken
		}
		if s.needsSignIn(plan.View, caller) {
			return errSignInTooOld
		}
		owner, err := findUserFor(plan.View, caller, access.ManageTokens, cmp.Or(request.User, caller.ID))
		if err != nil {
			return err
		}
		now := link.Stamp(s.Clock())
		kept, _ := prune(plan, owner, s.pruningTime(ctx, plan.View, owner))
		for _, earlier := range kept {
			if key.madeToken(earlier) && !accounts.Passed(earlier.Expiry(owner), now) {
				made = showToken(earlier, owner)
				made.Secret = key.secret(earlier.Created)
				return errAlreadyDone
			}
		}
		if len(kept) >= maxTokensPerUser || plan.Count(table.Tokens) >= maxTokens {
			return errTooManyTokens
		}
		secret := key.secret(now)
		token := accounts.NewToken(owner.ID, name, secret, now)
		if accounts.Passed(token.Expiry(owner), now) {
			return errNotVouchedFor
		}
		token.Expires = inheritedExpiry(plan.View, caller, owner)
		pruned := len(plan.TokensOf(owner.ID)) - len(kept)
		plan.LimitTokens(owner.ID, maxTokensPerUser-1+pruned)
		plan.AddToken(token)
		made = showToken(token, owner)
		made.Secret = secret
		return nil
	})
	return made, err
}

// NeedsSignIn reports whether the caller has come with a session that is too old to make a token.
func (s *Service) NeedsSignIn(caller access.User) bool {
	return s.needsSignIn(s.view(), caller)
}

func (s *Service) needsSignIn(view accounts.View, caller access.User) bool {
	if caller.Session == "" {
		return false
	}
	session, found := view.Session(caller.Session)
	return !found || accounts.Passed(session.Created.Add(recentSignIn), s.Clock())
}

// inheritedExpiry returns the fixed expiry of a token that the caller makes for an owner, or the zero time for none.
//
// A token that has a fixed expiry passes it on. A session never makes a token that outlives the token which the session
// was begun with. The tokens of a user with a login all end at the same time anyway, so that takes a fixed expiry only
// if the new token is for another user.
func inheritedExpiry(view accounts.View, caller, owner access.User) time.Time {
	parent, found := view.Token(caller.Via)
	switch {
	case !found:
		return time.Time{}
	case caller.Session != "" && owner.ID != caller.ID:
		return parent.Expiry(caller)
	}
	return parent.Expires
}

// RevokeToken ends one of the caller's tokens, or by an admin anyone's. The sessions that were begun with it end too.
func (s *Service) RevokeToken(ctx context.Context, caller access.User, id string) error {
	return s.change(ctx, caller, func(plan *accounts.Plan) error {
		token, found := plan.Token(id)
		if !found || !access.May(caller, access.ManageTokens, access.OwnedBy(token.User)) {
			// The id is not repeated, in case a secret was sent in its place.
			return api.FieldErrorf(http.StatusNotFound, "id", "is that of no token that you may revoke")
		}
		plan.RemoveToken(token)
		return nil
	})
}

// RevokeTokensOf ends all tokens and sessions of the user with this id. It does nothing if there is no such user.
func (s *Service) RevokeTokensOf(ctx context.Context, caller access.User, id string) error {
	if err := permit.Check(caller, access.ManageUsers, access.OwnedBy(id)); err != nil {
		return err
	}
	return s.revokeAll(ctx, caller, func(view accounts.View) (access.User, bool) { return view.User(id) })
}

// revokeAll ends all tokens and sessions of the user whom find returns, if it finds one.
func (s *Service) revokeAll(ctx context.Context, caller access.User, find func(accounts.View) (access.User, bool)) error {
	err := s.change(ctx, caller, func(plan *accounts.Plan) error {
		user, found := find(plan.View)
		if !found {
			return errAbsent
		}
		plan.RevokeAll(user)
		return nil
	})
	return unlessAbsent(err)
}

func showToken(token accounts.Token, owner access.User) api.Token {
	return api.Token{
		ID: token.ID, Name: token.Name, UserID: token.User, UserName: owner.Name,
		CreatedAt: token.Created, ExpiresAt: token.Expiry(owner),
	}
}
