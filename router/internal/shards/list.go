package shards

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"shortring/internal/link"
	"shortring/internal/wire"
)

// listTimeout is how long a list waits for a shard before it goes on without it.
const listTimeout = 2 * time.Second

// List implements wire.Records. It fails only if no shard answers.
func (s *Set) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	var giveUp time.Time
	for {
		routes := s.currentRoutes()
		if routes.catalog == nil {
			return wire.Page{}, ErrNoCatalog
		}
		owners := routes.catalog.Owners()
		pages, errs := routes.listEach(ctx, owners, query)
		if errors.Is(errors.Join(errs...), wire.ErrMoved) && s.awaitMove(ctx, &giveUp) {
			continue
		}
		if !slices.Contains(errs, nil) {
			return wire.Page{}, errs[0]
		}
		merged := merge(pages, query.Limit)
		for i, err := range errs {
			if err != nil {
				merged.Missing = append(merged.Missing, string(owners[i]))
			}
		}
		return merged, nil
	}
}

func (r *routes) listEach(ctx context.Context, owners []byte, query wire.Query) ([]wire.Page, []error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	pages, errs := make([]wire.Page, len(owners)), make([]error, len(owners))
	var calls sync.WaitGroup
	for i, owner := range owners {
		query := query
		query.Prefixes = string(r.catalog.OwnedBy(owner))
		list := func() {
			if page, err := r.byPrefix[owner].list(ctx, query); err != nil {
				errs[i] = err
			} else {
				pages[i] = page
			}
		}
		if i < len(owners)-1 {
			calls.Go(list)
		} else {
			list()
		}
	}
	calls.Wait()
	return pages, errs
}

// merge joins pages that began at one position. It goes only as far as the shard
// that looked least far, since that one may have links just beyond.
func merge(pages []wire.Page, limit int) (merged wire.Page) {
	for _, page := range pages {
		merged.Records = append(merged.Records, page.Records...)
		merged.Unreadable = append(merged.Unreadable, page.Unreadable...)
		if page.Next != nil && (merged.Next == nil || page.Next.Compare(*merged.Next) < 0) {
			merged.Next = page.Next
		}
	}
	slices.SortFunc(merged.Records, func(a, b link.Record) int { return a.Position().Compare(b.Position()) })
	bytes := 0
	for i, record := range merged.Records {
		if merged.Next != nil && record.Position().Compare(*merged.Next) > 0 {
			merged.Records = merged.Records[:i]
			break
		}
		if i == limit || bytes >= wire.FullPageBytes {
			merged.Records, merged.Next = merged.Records[:i], new(merged.Records[i-1].Position())
			break
		}
		bytes += record.TextBytes()
	}
	return merged
}
