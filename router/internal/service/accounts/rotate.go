package accounts

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
)

const (
	// defaultOverlap is how long a token goes on working after its rotation, unless the caller says otherwise.
	defaultOverlap = 24 * time.Hour
	maxOverlap     = 30 * 24 * time.Hour
)

// RotateToken makes a token with the user, name, scopes and expiry of another, and ends that other after an overlap.
// If an earlier call with the same key did that, it returns the token that the call made.
func (s *Service) RotateToken(ctx context.Context, caller access.User, id string, request api.Rotation, key OnceKey) (made api.Token, err error) {
	overlap, err := parseOverlap(request.OverlapSeconds)
	if err != nil {
		return made, err
	}
	expires, err := parseExpiry(request.ExpiresAt, s.Clock())
	if err != nil {
		return made, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) (err error) {
		old, found := plan.Token(id)
		owner, _ := plan.User(old.User)
		if !found || !mayManage(plan.View, caller, old) || accounts.Passed(old.Expiry(owner), s.Clock()) {
			// The id is not repeated, in case a secret was sent in its place.
			return api.FieldErrorf(http.StatusNotFound, "id", "is that of no token that you may rotate")
		}
		if err := s.checkMayMakeCredential(plan, "token"); err != nil {
			return err
		}
		// A second successor would get the shortened expiry, and so would stop working when nobody expects that.
		if successor, _ := plan.Token(old.Successor); old.Successor != "" && !key.madeToken(successor) {
			return api.FieldErrorf(http.StatusConflict, "id", "is that of a token that the token %s has already replaced", old.Successor)
		}
		wanted := old
		wanted.Expires = cmp.Or(expires, old.Expires)
		made, err = s.planToken(ctx, plan, owner, wanted, key)
		switch {
		case err != nil:
			return err
		case overlap == 0:
			plan.RemoveToken(old)
		default:
			plan.RetireToken(old, made.ID, made.CreatedAt.Add(overlap))
		}
		return nil
	})
	return made, err
}

func parseOverlap(seconds *int64) (time.Duration, error) {
	const maxSeconds = int64(maxOverlap / time.Second)
	switch {
	case seconds == nil:
		return defaultOverlap, nil
	case *seconds < 0 || *seconds > maxSeconds:
		return 0, api.FieldErrorf(http.StatusBadRequest, "overlap_seconds", "must be from 0 to %d, which is 30 days", maxSeconds)
	}
	return time.Duration(*seconds) * time.Second, nil
}
