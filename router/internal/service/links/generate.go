package links

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// retryWindow is how long after a prefix is sealed a retry still looks in it.
const retryWindow = 24 * time.Hour

// beginDrawing picks the first key. Any open prefix may have it, and the others follow if that one refuses.
func (c *creation) beginDrawing(open []byte) {
	if c.prefixes = open; len(open) > 1 {
		first := int((c.draws.nth(0) >> 48) % uint64(len(open)))
		c.prefixes = slices.Concat(open[first:], open[:first])
	}
	c.nextKey()
}

func (c *creation) nextKey() {
	for c.drawn < maxDraws {
		c.record.Key = c.draws.key(c.prefixes[0], c.drawn)
		if c.drawn++; !link.Reserved(c.record.Key) {
			return
		}
	}
	c.finish(link.Record{}, fmt.Errorf("%w: %d keys in a row were taken", wire.ErrUnavailable, maxDraws))
}

// nextPrefix reports whether there is another open prefix to try.
func (c *creation) nextPrefix() bool {
	if len(c.prefixes) < 2 {
		return false
	}
	c.prefixes, c.drawn = c.prefixes[1:], 0
	c.nextKey()
	return true
}

// findEarlierTry looks wherever an earlier try of this call may have put its
// link. With one such prefix there is no need: the create itself will meet it.
//
// Standbys count, since that try's router may have had a newer catalog, in which
// one is open. That is rare, so a standby that does not answer holds nothing up.
func (s *Service) findEarlierTry(ctx context.Context, caller Caller, c creation, catalog *cluster.Catalog) (link.Record, error) {
	if !c.repeatable {
		return link.Record{}, wire.ErrAbsent
	}
	prefixes := slices.DeleteFunc(catalog.Owners(), func(prefix byte) bool {
		entry := catalog.Prefix(prefix)
		return !c.imported && entry.State == cluster.Sealed && c.record.Created.Sub(entry.Sealed) > retryWindow
	})
	if len(prefixes) == 1 {
		return link.Record{}, wire.ErrAbsent
	}
	return s.findEarlierTryAmong(ctx, caller, c, catalog, prefixes)
}

func (s *Service) findEarlierTryAmong(ctx context.Context, caller Caller, c creation, catalog *cluster.Catalog, prefixes []byte) (link.Record, error) {
	records, errs := make([]link.Record, len(prefixes)), make([]error, len(prefixes))
	var searches sync.WaitGroup
	for i, prefix := range prefixes {
		searches.Go(func() { records[i], errs[i] = s.findEarlierTryIn(ctx, caller, c, prefix) })
	}
	searches.Wait()

	var unknown error
	for i, err := range errs {
		if _, refused := errors.AsType[*api.Problem](err); err == nil || refused {
			return records[i], err
		}
		if !errors.Is(err, wire.ErrAbsent) && catalog.Prefix(prefixes[i]).State != cluster.Standby {
			unknown = err
		}
	}
	return link.Record{}, cmp.Or(unknown, wire.ErrAbsent)
}

func (s *Service) findEarlierTryIn(ctx context.Context, caller Caller, c creation, prefix byte) (link.Record, error) {
	for key := range c.draws.keys(prefix, fixedDraws) {
		stored, err := wire.Get(ctx, s.store, key)
		if errors.Is(err, wire.ErrAbsent) {
			// An earlier try would have taken a free key before any later one, unless that was a capture.
			c.record.Key = key
			verdict := s.findCaptures(ctx, caller, []claim{{record: c.record}})[0]
			if isCapture(verdict) {
				continue
			}
			err = cmp.Or(verdict, err)
		}
		if err != nil {
			return stored, err
		}
		if answers, err := c.answeredBy(stored); answers || err != nil {
			return stored, err
		}
	}
	return link.Record{}, wire.ErrAbsent
}

// findReusable passes over prefixes that do not answer: a second link is a
// lesser evil than no link.
func (s *Service) findReusable(ctx context.Context, c creation) (link.Record, error) {
	query := wire.Query{Filter: link.Filter{URL: c.record.URL, Owner: c.record.Owner, State: link.Active, Domains: []string{c.label}}, Limit: defaultPageSize}
	for ctx.Err() == nil {
		page, err := s.store.List(ctx, query)
		if err != nil {
			return link.Record{}, err
		}
		for _, record := range page.Records {
			if c.mayReuse(record.Record) {
				return record.Record, nil
			}
		}
		if query.After = page.Next; page.Next == nil {
			return link.Record{}, wire.ErrAbsent
		}
	}
	return link.Record{}, ctx.Err()
}
