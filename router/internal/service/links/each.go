package links

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/shards"
)

const (
	// MaxWalked is the most links that one call goes through, to count or to sort them.
	MaxWalked = 50_000

	// walkTimeout ends a search that passes over many links, in time to say why.
	walkTimeout = 8 * time.Second

	// parallelWalks bounds those that go past their first page. Each keeps a core busy.
	parallelWalks = 2
)

// ErrTooMany ends a walk that has reached one of its bounds.
var ErrTooMany = api.Errorf(http.StatusUnprocessableEntity,
	"the answer needs more than %d links to be read, or more than %v; ask for fewer, or page through /api/v1/links", MaxWalked, walkTimeout)

// Walk says which links Each visits.
type Walk struct {
	// Query's limit is how many are fetched at a time.
	Query api.LinkQuery
	// Before, if it is set, begins a walk of the newest first at that time.
	Before time.Time
	// Clicks has them counted. Without it a link has only those that were imported.
	Clicks bool
}

// Each visits the links of a list until visit returns false. Unlike List, it fails rather than leave one out.
func (s *Service) Each(ctx context.Context, caller Caller, walk Walk, visit func(api.Link) bool) error {
	walk.Query.Limit = min(cmp.Or(walk.Query.Limit, MaxPageSize), MaxPageSize)
	query, err := s.parseQuery(caller, walk.Query)
	if err != nil {
		return err
	}
	if start := (link.Position{Created: walk.Before.UnixMicro()}); !walk.Before.IsZero() && (query.After == nil || query.After.Compare(start) < 0) {
		query.After = &start
	}
	giveUp := time.Now().Add(walkTimeout)
	for pages, walked := 0, 0; time.Now().Before(giveUp); pages++ {
		if pages == 1 {
			if err := s.walking.Acquire(ctx, 1); err != nil {
				return wire.ErrBusy
			}
			defer s.walking.Release(1)
		}
		var shown []api.Link
		if shown, query.After, err = s.wholePage(ctx, caller, query, walk.Clicks); err != nil {
			return err
		}
		for _, one := range shown {
			if walked++; walked > MaxWalked {
				return ErrTooMany
			}
			if !visit(one) {
				return nil
			}
		}
		if query.After == nil {
			return nil
		}
	}
	return ErrTooMany
}

func (s *Service) wholePage(ctx context.Context, caller Caller, query wire.Query, withClicks bool) ([]api.Link, *link.Position, error) {
	page, err := s.listWhole(ctx, caller, query)
	if err != nil {
		return nil, nil, err
	}
	shown := make([]api.Link, len(page.Records))
	for i, record := range page.Records {
		shown[i] = s.show(caller, record.Record)
	}
	if withClicks {
		err = s.CountClicks(ctx, shown)
	}
	return shown, page.Next, err
}

// listWhole fails for a page that may lack a link.
func (s *Service) listWhole(ctx context.Context, caller Caller, query wire.Query) (wire.Page, error) {
	page, err := s.store.List(ctx, query)
	switch err = cmp.Or(err, shards.NoneMissing(page.Missing)); {
	case err != nil || len(page.Unreadable) == 0:
		return page, err
	case !caller.may(access.ReadLink, access.SomeoneElses): // The keys may be someone else's.
		return page, wire.ErrUnreadable
	}
	return page, fmt.Errorf("%w: %s", wire.ErrUnreadable, strings.Join(page.Unreadable, " "))
}

// CountClicks completes links that a walk gave without their clicks.
func (s *Service) CountClicks(ctx context.Context, shown []api.Link) error {
	pointers := make([]*api.Link, len(shown))
	for i := range shown {
		pointers[i] = &shown[i]
	}
	s.addClicks(ctx, pointers...)
	return ClicksKnown(shown...)
}

// ClicksKnown is for replies that have no way to say that they are not.
func ClicksKnown(shown ...api.Link) error {
	for _, one := range shown {
		if one.Clicks == nil {
			return clicksUnknown(one.Stored)
		}
	}
	return nil
}

func clicksUnknown(stored string) error {
	return fmt.Errorf("%w: the clicks of %s cannot be read", wire.ErrUnavailable, quoted(stored))
}

// SeesAll reports whether a call with no filter is about every link there is.
func (c Caller) SeesAll() bool {
	return access.CoversAll(c.User, access.ReadLink) && c.Domain == ""
}
