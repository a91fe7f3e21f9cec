// Package accounts holds each operation on users, and on their tokens, sessions, passwords and invitations.
//
// Operations read this router's mirror of the root's tables, so callers are known while the root is down. A change is
// planned from the mirror, and the root makes it only if the rows that it relies on are unchanged. No change may leave
// the cluster without an admin who has a token that never expires and may administer.
package accounts

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"sync/atomic"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/wire"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/shards"
)

const (
	// maxUsers and maxTokens bound the mirror, which every router holds in memory. They are checked against the mirror,
	// so the changes that are under way at one moment may pass them by a few.
	maxUsers  = 250_000
	maxTokens = 500_000

	// maxTokensPerUser keeps one user from using up maxTokens.
	maxTokensPerUser = 200

	// maxNameBytes bounds the name of a user or a token.
	maxNameBytes = 128

	// recentBearers is how many tokens a router remembers having looked up.
	recentBearers = 256
)

var (
	// ErrUnknownToken refuses a caller whose token does not work.
	ErrUnknownToken = api.FieldErrorf(http.StatusUnauthorized, "Authorization", "holds a token that is unknown or revoked")
	// ErrSessionEnded refuses a caller whose session does not work.
	ErrSessionEnded = api.Errorf(http.StatusUnauthorized, "this session has ended")

	errNotLoaded = fmt.Errorf("%w: this router has not fetched the users and tokens yet", wire.ErrUnavailable)
)

// recentSeed picks the slot in which a token is remembered.
var recentSeed = maphash.MakeSeed()

// Service holds the operations. It is safe for concurrent use.
type Service struct {
	Shards  *shards.Set
	Catalog *cluster.Copy
	Clock   link.Clock
	Hasher  *password.Hasher
	Limiter *limits.Limiter
	Uses    *UseLog
	// OwnsLinks reports whether a user owns any link that is in no team.
	OwnsLinks func(context.Context, access.User) (bool, error)

	// recent spares a program that makes many calls the decoding of its token's row and its user's row at each call.
	recent [recentBearers]atomic.Pointer[bearer]
	queues callerQueues
}

// bearer is what a token's hash led to in one version of the mirror.
type bearer struct {
	version mirror.Version
	hash    string
	caller  access.User
	expiry  time.Time
}

// view returns the accounts as this router knows them.
func (s *Service) view() accounts.View {
	return accounts.In(s.Shards.Mirror())
}

// Authenticate returns the user whose token has this secret. If the mirror has no such token and mayAskRoot is set,
// it first brings the mirror up to date, because another router may have made the token a moment ago.
func (s *Service) Authenticate(ctx context.Context, secret string, mayAskRoot bool) (access.User, error) {
	hash := accounts.Hash(secret)
	return s.identify(ctx, mayAskRoot, ErrUnknownToken, func(view accounts.View) (access.User, bool) {
		found := s.bearerOf(view, hash)
		if found == nil || accounts.Passed(found.expiry, s.Clock()) {
			return access.User{}, false
		}
		return found.caller, true
	})
}

// AuthenticateSession is Authenticate for the secret of a session.
func (s *Service) AuthenticateSession(ctx context.Context, secret string, mayAskRoot bool) (access.User, error) {
	return s.identify(ctx, mayAskRoot, ErrSessionEnded, func(view accounts.View) (access.User, bool) {
		session, sessionFound := view.SessionWith(secret)
		caller, userFound := view.User(session.User)
		if !sessionFound || !userFound || accounts.Passed(view.SessionExpiry(session, caller), s.Clock()) {
			return access.User{}, false
		}
		caller.Via = session.Token
		caller.Session = session.ID
		token, _ := view.Token(session.Token)
		caller.Scopes = token.Scopes
		return view.AsCaller(caller), true
	})
}

// identify returns the caller whom look finds, or else the refusal. A router that has no accounts yet cannot know that
// a secret is wrong, so it fails with an error that leads to 503 instead.
func (s *Service) identify(
	ctx context.Context, mayAskRoot bool, refusal error, look func(accounts.View) (access.User, bool),
) (access.User, error) {
	if s.Catalog.Current() == nil {
		return access.User{}, shards.ErrNoCatalog
	}
	view := s.view()
	caller, found := look(view)
	if !found && mayAskRoot && s.Shards.RefreshMirror(ctx) == nil {
		view = s.view()
		caller, found = look(view)
	}
	switch {
	case found:
		s.Uses.note(caller.Via)
		return caller, nil
	case !view.Loaded():
		return access.User{}, errNotLoaded
	}
	return access.User{}, refusal
}

// bearerOf returns whom the token with this hash belongs to, or nil if the view has no such token.
func (s *Service) bearerOf(view accounts.View, hash string) *bearer {
	slot := &s.recent[maphash.String(recentSeed, hash)%recentBearers]
	known := slot.Load()
	if known != nil && known.hash == hash && known.version == view.Version() {
		return known
	}
	caller, expiry, found := view.Bearer(hash)
	if !found {
		return nil
	}
	known = &bearer{version: view.Version(), hash: hash, caller: caller, expiry: expiry}
	slot.Store(known)
	return known
}
