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

// recentSignIn is how long after its sign-in a session may make tokens and invitations. Those outlive the session, so
// without this limit anyone who copied a cookie could keep their access for ever.
const recentSignIn = 15 * time.Minute

var (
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
	wanted := accounts.Token{Scopes: caller.Scopes}
	wanted.Name, err = link.ParseLine(request.Name, maxNameBytes)
	if err != nil {
		return made, api.Invalid("name", err)
	}
	if request.Scopes != nil {
		wanted.Scopes, err = parseScopes(request.Scopes)
		if err != nil {
			return made, err
		}
	}
	expires, err := parseExpiry(request.ExpiresAt, s.Clock())
	if err != nil {
		return made, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		if err := s.checkMayMakeCredential(plan, "token"); err != nil {
			return err
		}
		owner, err := findTokenOwner(plan.View, caller, cmp.Or(request.User, caller.ID))
		if err != nil {
			return err
		}
		wanted.Expires = cmp.Or(expires, latestExpiry(plan.View, caller, owner))
		made, err = s.planToken(ctx, plan, owner, wanted, key)
		return err
	})
	return made, err
}

// checkMayMakeCredential refuses a caller whose own token or session has ended, or whose sign-in is too old. What names
// the thing that the caller wants made.
func (s *Service) checkMayMakeCredential(plan *accounts.Plan, what string) error {
	if !plan.ExpectCaller() {
		return ErrUnknownToken
	}
	if s.needsSignIn(plan.View, plan.By) {
		return api.Errorf(http.StatusForbidden, "no %s was made, because you signed in over %.0f minutes ago", what, recentSignIn.Minutes())
	}
	return nil
}

// planToken adds a token with the wanted name, scopes and expiry to a plan, unless it would be stronger than the
// caller's. If the key has made a token before, planToken returns that one, with errAlreadyDone.
func (s *Service) planToken(ctx context.Context, plan *accounts.Plan, owner access.User, wanted accounts.Token, key OnceKey) (api.Token, error) {
	now := link.Stamp(s.Clock())
	kept, _ := prune(plan, owner, s.pruningTime(ctx, plan.View, owner))
	for _, earlier := range kept {
		if key.madeToken(earlier) && !accounts.Passed(earlier.Expiry(owner), now) {
			made := s.showToken(plan.View, earlier, owner)
			made.Secret = key.secret(earlier.Created)
			return made, errAlreadyDone
		}
	}
	if err := checkNoStronger(plan.View, plan.By, owner, wanted); err != nil {
		return api.Token{}, err
	}
	if !access.Unrestricted(plan.By.Scopes) && len(kept) >= maxTokensPerUser/2 {
		// The other half is kept for the user's stronger tokens, which a weak one must not keep from being replaced.
		return api.Token{}, api.Errorf(http.StatusConflict,
			"a token without the scope admin makes none once its user has %d; revoke one first", maxTokensPerUser/2)
	}
	if len(kept) >= maxTokensPerUser || plan.Count(table.Tokens) >= maxTokens {
		return api.Token{}, errTooManyTokens
	}
	secret := key.secret(now)
	token := accounts.NewToken(owner.ID, wanted.Name, secret, now)
	if accounts.Passed(token.Expiry(owner), now) {
		return api.Token{}, errNotVouchedFor
	}
	token.Scopes = wanted.Scopes
	token.Expires = wanted.Expires
	pruned := len(plan.TokensOf(owner.ID)) - len(kept)
	plan.LimitTokens(owner.ID, maxTokensPerUser-1+pruned)
	plan.AddToken(token)
	made := s.showToken(plan.View, token, owner)
	made.Secret = secret
	return made, nil
}

// NeedsSignIn reports whether the caller has come with a session that is too old to make a token or an
// invitation.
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

// RevokeToken ends one of the caller's tokens, or by an admin anyone's. The sessions that were begun with it end too.
func (s *Service) RevokeToken(ctx context.Context, caller access.User, id string) error {
	return s.change(ctx, caller, func(plan *accounts.Plan) error {
		token, found := plan.Token(id)
		if !found || !mayManage(plan.View, caller, token) {
			// The id is not repeated, in case a secret was sent in its place.
			return api.FieldErrorf(http.StatusNotFound, "id", "is that of no token that you may revoke")
		}
		plan.RemoveToken(token)
		return nil
	})
}

// RevokeTokensOf takes all credentials from the user with this id. It does nothing if there is no such user.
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

func (s *Service) showToken(view accounts.View, token accounts.Token, owner access.User) api.Token {
	return api.Token{
		ID: token.ID, Name: token.Name, UserID: token.User, UserName: owner.Name,
		CreatedAt: token.Created, ExpiresAt: token.Expiry(owner), Scopes: showScopes(token.Scopes),
		LastUsedAt: s.Uses.lastUse(view, token), ReplacedBy: token.Successor,
	}
}
