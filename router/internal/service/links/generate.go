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

// retryWindow is how long after a prefix is sealed a retried create still searches that prefix for its link.
const retryWindow = 24 * time.Hour

// beginDrawing picks one of the open prefixes, and draws the first key in it. The other open prefixes are kept to try
// in turn if that prefix refuses the write.
func (c *creation) beginDrawing(open []byte) {
	c.prefixes = open
	if len(open) > 1 {
		first := int((c.draws.nth(0) >> 48) % uint64(len(open)))
		c.prefixes = slices.Concat(open[first:], open[:first])
	}
	c.nextKey()
}

// nextKey sets the record's key to the next drawn key that is not reserved. After maxDraws draws, it finishes the
// creation with an error.
func (c *creation) nextKey() {
	for c.drawn < maxDraws {
		c.record.Key = c.draws.key(c.prefixes[0], c.drawn)
		c.drawn++
		if !link.Reserved(c.record.Key) {
			return
		}
	}
	c.finish(link.Record{}, fmt.Errorf("%w: %d keys in a row were taken", wire.ErrUnavailable, maxDraws))
}

// nextPrefix moves on to the next open prefix, and draws a key in it. It returns false if no prefix is left.
func (c *creation) nextPrefix() bool {
	if len(c.prefixes) < 2 {
		return false
	}
	c.prefixes = c.prefixes[1:]
	c.drawn = 0
	c.nextKey()
	return true
}

// findEarlierAttempt searches every prefix in which an earlier attempt of this call may have stored its link, and
// returns wire.ErrAbsent if there is no such link. If there is only one such prefix it skips the search, because the
// create's own write will conflict with the link and so find it.
//
// Standby prefixes are searched too, because the earlier attempt's router may have had a newer catalog in which a
// standby is open. That is rare, so a standby that does not answer does not fail the create.
func (s *Service) findEarlierAttempt(
	ctx context.Context, caller Caller, c creation, catalog *cluster.Catalog,
) (link.Record, error) {
	if !c.idempotent {
		return link.Record{}, wire.ErrAbsent
	}
	prefixes := slices.DeleteFunc(catalog.Owners(), func(prefix byte) bool {
		entry := catalog.Prefix(prefix)
		return !c.imported && entry.State == cluster.Sealed && c.record.Created.Sub(entry.Sealed) > retryWindow
	})
	if len(prefixes) == 1 {
		return link.Record{}, wire.ErrAbsent
	}
	return s.findEarlierAttemptAmong(ctx, caller, c, catalog, prefixes)
}

// findEarlierAttemptAmong searches the given prefixes in parallel. If no link is found, and a prefix other than a
// standby could not be searched, it returns that prefix's error.
func (s *Service) findEarlierAttemptAmong(
	ctx context.Context, caller Caller, c creation, catalog *cluster.Catalog, prefixes []byte,
) (link.Record, error) {
	records := make([]link.Record, len(prefixes))
	errs := make([]error, len(prefixes))
	var searches sync.WaitGroup
	for i, prefix := range prefixes {
		searches.Go(func() { records[i], errs[i] = s.findEarlierAttemptIn(ctx, caller, c, prefix) })
	}
	searches.Wait()

	var unknown error
	for i, err := range errs {
		_, refused := errors.AsType[*api.Problem](err)
		if err == nil || refused {
			return records[i], err
		}
		if !errors.Is(err, wire.ErrAbsent) && catalog.Prefix(prefixes[i]).State != cluster.Standby {
			unknown = err
		}
	}
	return link.Record{}, cmp.Or(unknown, wire.ErrAbsent)
}

// findEarlierAttemptIn reads the creation's deterministic keys in one prefix, in order, until it finds the link or a
// key that an earlier attempt would have taken.
func (s *Service) findEarlierAttemptIn(
	ctx context.Context, caller Caller, c creation, prefix byte,
) (link.Record, error) {
	for key := range c.draws.keys(prefix, deterministicDraws) {
		stored, err := wire.Get(ctx, s.store, key)
		if errors.Is(err, wire.ErrAbsent) {
			// An earlier attempt would have taken this free key before any later one, so the search ends here. The
			// exception is a key that would capture visits, which that attempt would have skipped.
			c.record.Key = key
			captureErr := s.findCaptures(ctx, caller, []captureCheck{{record: c.record}})[0]
			if isCapture(captureErr) {
				continue
			}
			err = cmp.Or(captureErr, err)
		}
		if err != nil {
			return stored, err
		}
		satisfied, err := c.satisfiedBy(stored)
		if satisfied || err != nil {
			return stored, err
		}
	}
	return link.Record{}, wire.ErrAbsent
}

// findReusable returns an existing link that the creation may reuse, or wire.ErrAbsent. It ignores prefixes that do not
// answer, because making a duplicate link is better than failing the create.
func (s *Service) findReusable(ctx context.Context, c creation) (link.Record, error) {
	filter := link.Filter{URL: c.record.URL, Owner: c.record.Owner, State: link.Active, Domains: []string{c.label}}
	query := wire.Query{Filter: filter, Limit: defaultPageSize}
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
		query.After = page.Next
		if page.Next == nil {
			return link.Record{}, wire.ErrAbsent
		}
	}
	return link.Record{}, ctx.Err()
}
