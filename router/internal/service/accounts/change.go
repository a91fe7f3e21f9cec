package accounts

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/router/internal/shards"
)

// maxPlans bounds how often one change is planned. A plan fails only if another change to the same rows has succeeded.
const maxPlans = 50

var (
	// errAlreadyDone ends a plan that has found that there is nothing to do, as when a request comes a second time.
	errAlreadyDone = errors.New("an earlier call did that")

	// errAbsent ends a plan whose subject is not in the view. Unlike errAlreadyDone, it is a refusal, so it is returned
	// only if the latest accounts lack the subject too.
	errAbsent = errors.New("there is no such account")

	errContested    = fmt.Errorf("%w: other changes to the same user keep coming first", wire.ErrBusy)
	errMirrorBehind = fmt.Errorf("%w: this router cannot fetch the latest users and tokens", wire.ErrUnavailable)
)

// change has the root make the change that build plans for a caller. This router acts on the result at once.
// Build may run more than once, each time with a newer view.
func (s *Service) change(ctx context.Context, caller access.User, build func(*accounts.Plan) error) error {
	if s.Catalog.Current() == nil {
		return shards.ErrNoCatalog
	}
	leave, err := s.queues.enter(ctx, caller)
	if err != nil {
		return err
	}
	defer leave()
	caughtUp := false
	for range maxPlans {
		change, refusal := s.plan(caller, build)
		switch {
		case errors.Is(refusal, errAlreadyDone):
			return nil
		case refusal != nil && caughtUp:
			return refusal
		case refusal != nil:
			// The refusal may be wrong, as when another router has added the user a moment ago.
			if err := s.catchUp(ctx); err != nil {
				return err
			}
			caughtUp = true
		default:
			if err := s.Shards.ChangeRows(ctx, change); !errors.Is(err, wire.ErrConflict) {
				return err
			}
		}
	}
	return errContested
}

func (s *Service) plan(caller access.User, build func(*accounts.Plan) error) (table.Change, error) {
	plan := accounts.NewPlan(s.view(), caller)
	if !plan.Loaded() {
		return table.Change{}, errNotLoaded
	}
	if err := build(plan); err != nil {
		return table.Change{}, err
	}
	change, err := plan.Change()
	if errors.Is(err, accounts.ErrLastAdmin) {
		return change, api.Errorf(http.StatusConflict, "%v; create another admin token first", err)
	}
	return change, err
}

// catchUp returns once this router has every change to the accounts that was acknowledged before the call, and has
// asked for the latest catalog. It fails if the root cannot say what those changes are.
func (s *Service) catchUp(ctx context.Context) error {
	rows, err := s.Shards.ReadRows(ctx, wire.RowQuery{Prefix: cluster.Root, Keys: []string{mirror.VersionKey}})
	if err != nil || len(rows) == 0 {
		return err
	}
	latest, err := mirror.DecodeVersion(rows[0].Value)
	if err != nil {
		return err
	}
	isBehind := func() bool { return s.view().Version().Compare(latest) < 0 }
	if isBehind() && (s.Shards.RefreshMirror(ctx) != nil || isBehind()) {
		return errMirrorBehind
	}
	return s.Shards.Refresh(ctx)
}

// prune adds to a plan the removal of a user's tokens and sessions that had expired at a time, and returns the tokens
// and the sessions that remain. The audit log names nobody for these removals.
func prune(plan *accounts.Plan, user access.User, now time.Time) (tokens []accounts.Token, sessions []accounts.Session) {
	caller := plan.By
	plan.By = access.User{}
	defer func() { plan.By = caller }()

	removedTokens := map[string]bool{}
	for _, token := range plan.TokensOf(user.ID) {
		if accounts.Passed(token.Expiry(user), now) {
			plan.RemoveToken(token)
			removedTokens[token.ID] = true
		} else {
			tokens = append(tokens, token)
		}
	}
	for _, session := range plan.SessionsOf(user.ID) {
		switch {
		case removedTokens[session.Token]:
			// RemoveToken has removed the session too.
		case accounts.Passed(plan.SessionExpiry(session, user), now):
			plan.RemoveSession(session)
		default:
			sessions = append(sessions, session)
		}
	}
	return tokens, sessions
}

// pruningTime returns the time up to which a user's tokens and sessions may be taken to have expired. This router's
// clock may have jumped ahead, so the root's trusted time must agree. The root is asked only if anything has expired by
// this router's clock. If it does not answer, nothing is pruned, which is harmless since what has expired does not
// work.
func (s *Service) pruningTime(ctx context.Context, view accounts.View, user access.User) time.Time {
	now := s.Clock()
	if !hasExpired(view, user, now) {
		return time.Time{}
	}
	trusted, err := s.Shards.TrustedTime(ctx, cluster.Root)
	switch {
	case err != nil:
		return time.Time{}
	case trusted.Before(now):
		return trusted
	}
	return now
}

// hasExpired reports whether any token or session of a user had expired at a time.
func hasExpired(view accounts.View, user access.User, now time.Time) bool {
	for _, token := range view.TokensOf(user.ID) {
		if accounts.Passed(token.Expiry(user), now) {
			return true
		}
	}
	for _, session := range view.SessionsOf(user.ID) {
		if accounts.Passed(session.Expires, now) {
			return true
		}
	}
	return false
}

// unlessAbsent returns nil in place of errAbsent.
func unlessAbsent(err error) error {
	if errors.Is(err, errAbsent) {
		return nil
	}
	return err
}
