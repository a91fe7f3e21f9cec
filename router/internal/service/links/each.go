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
	"shortring/router/internal/service/cursor"
	"shortring/router/internal/shards"
)

const (
	// MaxWalked is the most links that one call of Each visits, for a caller that counts or sorts them.
	MaxWalked = 50_000

	// walkTimeout ends a walk that scans many links, early enough that the request can still be answered with the
	// reason.
	walkTimeout = 8 * time.Second

	// parallelWalks limits how many walks may be past their first page at once, because each keeps a core busy.
	parallelWalks = 2
)

// ErrTooMany is the error of a walk that has reached MaxWalked or walkTimeout.
var ErrTooMany = api.Errorf(http.StatusUnprocessableEntity,
	"the answer needs more than %d links to be read, or more than %v; ask for fewer, or page through /api/v1/links",
	MaxWalked, walkTimeout)

// Walk describes one pass over a list of links, page by page. It says which links Each visits.
type Walk struct {
	// Query selects the links. Its Limit is the number of links that are fetched at a time.
	Query api.LinkQuery
	// Before, if it is set, makes a newest-first walk begin at that creation time.
	Before time.Time
	// Clicks asks for each link's click totals. Without it, a link shows only its imported clicks.
	Clicks bool
}

// Each calls visit for each link of a list, until visit returns false. Unlike List, it returns an error if it would
// have to leave a link out.
func (s *Service) Each(ctx context.Context, caller Caller, walk Walk, visit func(api.Link) bool) error {
	walk.Query.Limit = min(cmp.Or(walk.Query.Limit, MaxPageSize), MaxPageSize)
	call, err := s.parseQuery(caller, walk.Query)
	if err != nil {
		return err
	}
	if call.backward {
		return cursor.ErrInvalid
	}
	query := call.query
	start := link.Position{Created: walk.Before.UnixMicro()}
	if !walk.Before.IsZero() && (query.After == nil || query.After.Compare(start) < 0) {
		query.After = &start
	}
	deadline := time.Now().Add(walkTimeout)
	walked := 0
	for pages := 0; time.Now().Before(deadline); pages++ {
		if pages == 1 {
			if err := s.walking.Acquire(ctx, 1); err != nil {
				return wire.ErrBusy
			}
			defer s.walking.Release(1)
		}
		page, err := s.listComplete(ctx, caller, query)
		if err != nil {
			return err
		}
		if page.Unfinished {
			continue
		}
		query.After = page.Next
		shown, err := s.showAll(ctx, caller, page, walk.Clicks)
		if err != nil {
			return err
		}
		for _, one := range shown {
			walked++
			if walked > MaxWalked {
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

// showAll returns the links of a page in the API's form.
func (s *Service) showAll(ctx context.Context, caller Caller, page wire.Page, withClicks bool) ([]api.Link, error) {
	shown := make([]api.Link, len(page.Records))
	for i, record := range page.Records {
		shown[i] = s.show(caller, record.Record)
	}
	if !withClicks {
		return shown, nil
	}
	return shown, s.CountClicks(ctx, shown)
}

// listComplete returns one page of a list. It fails if the page may lack a link, because a prefix did not answer or a
// record could not be read.
func (s *Service) listComplete(ctx context.Context, caller Caller, query wire.Query) (wire.Page, error) {
	page, err := s.store.List(ctx, query)
	err = cmp.Or(err, shards.NoneMissing(page.Missing))
	switch {
	case err != nil || len(page.Unreadable) == 0:
		return page, err
	case !caller.may(access.ReadLink, access.SomeoneElses):
		// The unreadable keys may be someone else's, so the error does not name them.
		return page, wire.ErrUnreadable
	}
	return page, fmt.Errorf("%w: %s", wire.ErrUnreadable, strings.Join(page.Unreadable, " "))
}

// CountClicks adds the click totals to links that Each returned without them. It fails if any cannot be read.
func (s *Service) CountClicks(ctx context.Context, shown []api.Link) error {
	pointers := make([]*api.Link, len(shown))
	for i := range shown {
		pointers[i] = &shown[i]
	}
	s.addClicks(ctx, pointers...)
	return ClicksKnown(shown...)
}

// ClicksKnown returns an error if the clicks of any of the links could not be read. It is for replies whose format has
// no way to say that a count is unknown.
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

// SeesAll reports whether a list with no filter would give this caller every link, of all owners and on all domains.
func (c Caller) SeesAll() bool {
	return access.CoversAll(c.User, access.ReadLink) && c.Domain == ""
}
