package links

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// This file finds the link that a creation must return instead of making a new one: a link to reuse, or the link of an
// earlier attempt. No table lists past calls. An earlier attempt is found by drawing its keys again, in each prefix and
// each shape that the attempt may have used.

const (
	// retryWindow is how long after a prefix is sealed a retried create still searches that prefix for its link.
	retryWindow = 24 * time.Hour

	// sampledLinks is how many links of a bulk call are searched for in every shape, to learn whether the call's
	// idempotency key was used before. Such a search reads dozens of keys, which is too slow for every link of every
	// call.
	sampledLinks = 8
)

// findAllExisting finishes each creation whose link already exists. The creations must have no alias.
//
// An idempotency key that is used again with another shape of key must get 422, but the earlier call's link is at a key
// that this call does not draw. So a sample of the links is searched for in every shape. If any of those exists, the
// idempotency key was used before, and the other links are searched for in every shape too.
func (s *Service) findAllExisting(ctx context.Context, caller Caller, all []*creation, catalog *cluster.Catalog) {
	var sample, rest []*creation
	count := 0
	for _, c := range all {
		if c.drawsFromIdempotencyKey() {
			count++
		}
	}
	stride := (count + sampledLinks - 1) / sampledLinks
	for _, c := range all {
		if c.drawsFromIdempotencyKey() {
			count--
			c.searchEveryShape = count%stride == 0
		}
		if c.searchEveryShape {
			sample = append(sample, c)
		} else if c.reuse || c.idempotent {
			rest = append(rest, c)
		}
	}
	if len(sample) == 0 && len(rest) == 0 {
		return
	}
	s.findEachExisting(ctx, caller, sample, catalog)
	usedBefore := slices.ContainsFunc(sample, func(c *creation) bool { return c.outcome != nil && isFound(c.outcome.Err) })
	for _, c := range rest {
		c.searchEveryShape = usedBefore && c.drawsFromIdempotencyKey()
	}
	s.findEachExisting(ctx, caller, rest, catalog)
}

// drawsFromIdempotencyKey reports whether the creation's draws depend only on its idempotency key, and not on its
// fields. Only then can it find a link that was made with the same idempotency key and other fields.
func (c *creation) drawsFromIdempotencyKey() bool {
	return c.idempotent && !c.imported && !c.reuse
}

// isFound reports whether the error of a search says that a link was found. The error is then nil, or the 422 for a
// link that was made with other fields.
func isFound(err error) bool {
	_, refused := errors.AsType[*api.Problem](err)
	return err == nil || refused
}

// findEachExisting calls findExisting for the creations in parallel. It skips a creation whose link can only be among
// the keys that the creation is about to try, because its write will conflict with that link and so find it.
func (s *Service) findEachExisting(ctx context.Context, caller Caller, all []*creation, catalog *cluster.Catalog) {
	owners := catalog.Owners()
	var toSearch []*creation
	for _, c := range all {
		if c.reuse || c.searchEveryShape || len(c.prefixesToSearch(catalog, owners)) > 1 || len(c.possibleShapes(catalog)) > 1 {
			toSearch = append(toSearch, c)
		}
	}
	inParallel(toSearch, func(c *creation) { s.findExisting(ctx, caller, c, catalog, c.prefixesToSearch(catalog, owners)) })
}

// prefixesToSearch returns the owners in which an earlier attempt of the creation may have stored its link. An import
// may be repeated at any time, so it searches all owners. Any other create searches those that were open within
// retryWindow, and the sealed prefixes that take readable keys while the open prefix is not readable.
//
// Standby prefixes are searched too, because the earlier attempt's router may have had a newer catalog in which a
// standby is open.
func (c *creation) prefixesToSearch(catalog *cluster.Catalog, owners []byte) []byte {
	if c.imported || len(owners) == 1 {
		return owners
	}
	sealedLongAgo := func(prefix byte) bool {
		entry := catalog.Prefix(prefix)
		return entry.State == cluster.Sealed && c.record.Created.Sub(entry.Sealed) > retryWindow
	}
	mayBeInSealed := slices.ContainsFunc(c.possibleShapes(catalog), func(shape link.KeyShape) bool { return shape.Readable }) &&
		slices.ContainsFunc(owners, func(prefix byte) bool { return !sealedLongAgo(prefix) && !isReadablePrefix(prefix) })
	return slices.DeleteFunc(slices.Clone(owners), func(prefix byte) bool {
		return sealedLongAgo(prefix) && (!mayBeInSealed || !isReadablePrefix(prefix))
	})
}

// findExisting finishes a creation if its link already exists, either as a link to reuse or from an earlier attempt in
// one of the prefixes. If the search fails, the creation finishes with that error.
func (s *Service) findExisting(ctx context.Context, caller Caller, c *creation, catalog *cluster.Catalog, prefixes []byte) {
	var found link.Record
	err := wire.ErrAbsent
	if c.reuse {
		found, err = s.findReusable(ctx, *c)
	}
	if c.idempotent && errors.Is(err, wire.ErrAbsent) {
		found, err = s.findEarlierAttemptAmong(ctx, caller, *c, catalog, prefixes)
	}
	if !errors.Is(err, wire.ErrAbsent) {
		c.finish(found, err)
	}
}

// keyProbe is the search of one prefix for an earlier attempt that drew keys of one shape.
type keyProbe struct {
	keys keySequence
	// key is the key to read next.
	key string
	// ownShape says that an attempt with the same fields may have used this shape.
	ownShape bool
}

// advance draws the next key to read. It returns false once the keys that an earlier attempt shares are used up.
func (p *keyProbe) advance() bool {
	key, drawn := p.keys.next()
	p.key = key
	return drawn && p.keys.drawn <= deterministicDraws
}

// probes returns a probe for each prefix and shape in which the creation must look for an earlier attempt.
func (c *creation) probes(catalog *cluster.Catalog, prefixes []byte) (probes []keyProbe) {
	possible := c.possibleShapes(catalog)
	shapes := possible
	if c.searchEveryShape {
		shapes = everyShape
	}
	draws := c.draws.withFirstDrawCached()
	for _, prefix := range prefixes {
		for _, shape := range shapes {
			one := keyProbe{keys: keySequence{draws: draws, prefix: prefix, shape: shape}, ownShape: slices.Contains(possible, shape)}
			if (!shape.Readable || isReadablePrefix(prefix)) && one.advance() {
				probes = append(probes, one)
			}
		}
	}
	return probes
}

// findEarlierAttemptAmong searches the prefixes for the link of an earlier attempt, and returns wire.ErrAbsent if there
// is none. Each round reads the next key of every probe. A probe ends at a free key, because an earlier attempt would
// have taken that key before any later one. The exception is a key that would capture visits, which that attempt would
// have skipped.
//
// If no link is found and a read has failed, the result is that error, because going on might make a second link. Two
// failures are ignored: that of a standby prefix, which rarely has the link, and that of a shape which only a call with
// other fields would have used.
func (s *Service) findEarlierAttemptAmong(
	ctx context.Context, caller Caller, c creation, catalog *cluster.Catalog, prefixes []byte,
) (link.Record, error) {
	var failure error
	for probes := c.probes(catalog, prefixes); len(probes) > 0; {
		var remaining []keyProbe
		for i, answer := range s.readProbes(ctx, caller, c.record, probes) {
			one := probes[i]
			switch {
			case answer.Err == nil:
				satisfied, err := c.satisfiedBy(answer.Record)
				if satisfied || err != nil {
					return answer.Record, err
				}
				one.keys.skip(c.isCrowdedBy(answer.Record))
			case isCapture(answer.Err):
				one.keys.skip(true)
			default:
				required := one.ownShape && catalog.Prefix(one.keys.prefix).State != cluster.Standby
				if required && !errors.Is(answer.Err, wire.ErrAbsent) {
					failure = answer.Err
				}
				continue
			}
			if one.advance() {
				remaining = append(remaining, one)
			}
		}
		probes = remaining
	}
	return link.Record{}, cmp.Or(failure, wire.ErrAbsent)
}

// readProbes reads the key of each probe. The answer for a free key has wire.ErrAbsent, or else the error of the
// capture check that the record would get at that key.
func (s *Service) readProbes(ctx context.Context, caller Caller, record link.Record, probes []keyProbe) []wire.Answer {
	keys := make([]string, len(probes))
	for i := range probes {
		keys[i] = probes[i].key
	}
	var answers []wire.Answer
	for part := range slices.Chunk(keys, keysPerRead) {
		answers = append(answers, wire.GetAll(ctx, s.store, part)...)
	}
	var (
		checks  []captureCheck
		indexes []int
	)
	for i := range answers {
		// The check for forward_path may list links, which is too slow for a shape that the call did not ask for.
		check := captureCheck{key: keys[i], forwards: record.Options.TakesPaths() && probes[i].ownShape}
		if errors.Is(answers[i].Err, wire.ErrAbsent) && !caller.isExempt(check) {
			checks = append(checks, check)
			indexes = append(indexes, i)
		}
	}
	for n, err := range s.findCaptures(ctx, caller, checks) {
		answers[indexes[n]].Err = cmp.Or(err, wire.ErrAbsent)
	}
	return answers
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
			if c.mayReuse(record.Record) && c.asked.acceptsKey(record.Key) {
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
