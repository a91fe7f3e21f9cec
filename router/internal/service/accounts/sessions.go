package accounts

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/router/internal/policy/permit"
)

const (
	// TokenSessionLifetime is how long a sign-in with a token or a password lasts.
	TokenSessionLifetime = 7 * 24 * time.Hour

	// ProviderSessionLifetime is how long a sign-in through a provider lasts before the provider is asked again.
	ProviderSessionLifetime = 12 * time.Hour

	// maxSessionsPerUser limits one user's sessions. A further sign-in ends the oldest.
	maxSessionsPerUser = 10

	// crowdedSessions bounds the mirror. Once it holds so many sessions, a sign-in ends all others of the same user.
	// A sign-in is never refused for want of room, so no number of other users' sessions can lock anyone out.
	crowdedSessions = 250_000

	// sessionIDLength gives an id 80 bits, so that no two sessions get the same one although nothing checks that.
	sessionIDLength = 16
)

// BeginSession signs in the caller, who has come with a token, and returns the secret of the new session.
func (s *Service) BeginSession(ctx context.Context, caller access.User, browser string) (secret string, err error) {
	secret = rand.Text()
	return secret, s.change(ctx, caller, func(plan *accounts.Plan) error {
		user, found := plan.User(caller.ID)
		if !found || !plan.ExpectCaller() {
			return ErrUnknownToken
		}
		_, others := prune(plan, user, s.pruningTime(ctx, plan.View, user))
		session := s.newSession(user, secret, browser, TokenSessionLifetime)
		session.Token = caller.Via
		if !access.Unrestricted(caller.Scopes) {
			// A token that may not end its user's sessions must not push them out either, so its own go first.
			isOwn := func(other accounts.Session) bool { return other.Token == caller.Via }
			own := slices.DeleteFunc(slices.Clone(others), func(other accounts.Session) bool { return !isOwn(other) })
			others = slices.Concat(own, slices.DeleteFunc(others, isOwn))
		}
		addSession(plan, session, others)
		return nil
	})
}

func (s *Service) newSession(user access.User, secret, browser string, lifetime time.Duration) accounts.Session {
	now := link.Stamp(s.Clock())
	return accounts.Session{
		ID: strings.ToLower(rand.Text()[:sessionIDLength]), User: user.ID, Hash: accounts.Hash(secret),
		Browser: browser, Created: now, Expires: now.Add(lifetime),
	}
}

// addSession adds a session to a plan, and ends the oldest of its user's others if they would be too many.
func addSession(plan *accounts.Plan, session accounts.Session, others []accounts.Session) {
	keep := maxSessionsPerUser - 1
	if plan.Count(table.Sessions) >= crowdedSessions {
		keep = 0
	}
	excess := max(0, len(others)-keep)
	for _, oldest := range others[:excess] {
		plan.RemoveSession(oldest)
	}
	plan.LimitSessions(session.User, others[excess:], keep)
	plan.AddSession(session)
}

// SignOut ends the session that has this secret. It returns nil only if the root has no such session afterwards.
func (s *Service) SignOut(ctx context.Context, secret string) error {
	caller := access.User{Session: accounts.Hash(secret)} // This only names the queue in which the change waits.
	err := s.change(ctx, caller, func(plan *accounts.Plan) error {
		session, found := plan.SessionWith(secret)
		if !found {
			return errAbsent
		}
		plan.By = access.User{ID: session.User, Via: session.Token, Session: session.ID}
		plan.RemoveSession(session)
		return nil
	})
	return unlessAbsent(err)
}

// EndSession ends one of the caller's sessions, or by an admin anyone's.
func (s *Service) EndSession(ctx context.Context, caller access.User, id string) error {
	return s.change(ctx, caller, func(plan *accounts.Plan) error {
		session, found := plan.Session(id)
		if !found || !access.May(caller, access.ManageSessions, access.OwnedBy(session.User)) {
			return api.FieldErrorf(http.StatusNotFound, "id", "is that of no session that you may end")
		}
		plan.RemoveSession(session)
		return nil
	})
}

// EndOtherSessions ends all of the caller's sessions but the one that the caller has come with.
func (s *Service) EndOtherSessions(ctx context.Context, caller access.User) error {
	if err := permit.Check(caller, access.ManageSessions, access.OwnedBy(caller.ID)); err != nil {
		return err
	}
	return s.change(ctx, caller, func(plan *accounts.Plan) error {
		if !plan.ExpectCaller() {
			return ErrSessionEnded
		}
		plan.RemoveOtherSessions()
		return nil
	})
}

func showSession(view accounts.View, session accounts.Session, owner access.User) api.Session {
	shown := api.Session{
		ID: session.ID, UserID: session.User, UserName: owner.Name, Method: api.ProviderSignIn, Browser: session.Browser,
		CreatedAt: session.Created, ExpiresAt: view.SessionExpiry(session, owner),
	}
	if owner.Login == (access.Login{}) {
		shown.Method = api.PasswordSignIn
	}
	if session.Token != "" {
		token, _ := view.Token(session.Token)
		shown.Method = api.TokenSignIn
		shown.TokenID = session.Token
		shown.TokenName = token.Name
	}
	return shown
}
