package accounts

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// howToNameRemoved tells a caller how to name a user who has been removed.
const howToNameRemoved = `name one who was removed by their id, which "shortring audit --kind user --action delete" shows`

// NoSuchUser returns the 404 for a field that names no user, whether present or removed.
func NoSuchUser(field, idOrName string) error {
	return api.FieldErrorf(http.StatusNotFound, field, "%.200q does not exist; %s", idOrName, howToNameRemoved)
}

// HasNameFor reports whether a user has this id, or had it and was removed but not erased.
func (s *Service) HasNameFor(ctx context.Context, id string) (bool, error) {
	if _, found := s.view().User(id); found {
		return true, nil
	}
	query := wire.RowQuery{Prefix: cluster.Root, Keys: []string{accounts.NameKey(accounts.UserKind, id)}}
	rows, err := s.Shards.ReadRows(ctx, query)
	if err != nil || len(rows) == 0 {
		return false, err
	}
	_, found := accounts.NameIn(rows[0])
	return found, nil
}

// IsInAuditLog reports whether the audit log has an entry about the user with this id. It searches from the newest
// entry back, and fails if it cannot reach the oldest before the context ends.
func (s *Service) IsInAuditLog(ctx context.Context, id string) (bool, error) {
	query := audit.Query{Kind: accounts.UserKind, Subject: id, Limit: 1}
	for {
		page, missing, err := s.Shards.Audit(ctx, query)
		if err == nil && len(missing) > 0 {
			err = fmt.Errorf("%w: no answer from %s", wire.ErrUnavailable, strings.Join(missing, ", "))
		}
		switch {
		case len(page.Entries) > 0:
			return true, nil
		case err != nil:
			return false, fmt.Errorf("the audit log could not be searched for the id %q (%s): %w", id, howToNameRemoved, err)
		case page.Next == nil:
			return false, nil
		}
		query.After = page.Next
	}
}
