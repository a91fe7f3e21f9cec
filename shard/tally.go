package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

const (
	ageInterval = 6 * time.Hour

	// agedPerEntry bounds how long one entry holds up the writes behind it.
	agedPerEntry = 128

	// maxTallyVisits is far more than one router can answer in an hour.
	maxTallyVisits = 1 << 36
)

// Tally implements wire.Shard.
func (s *replica) Tally(ctx context.Context, batches []clicks.Batch) ([]wire.Result, error) {
	results := make([]wire.Result, len(batches))
	if !s.holds(s.catalog.Current(), s.prefix) {
		return slices.Repeat([]wire.Result{{Err: wire.ErrMoved}}, len(batches)), nil
	}
	if !s.rightful() {
		return nil, s.beforeRead().err
	}
	for i := range batches {
		results[i].Err = checkBatch(&batches[i])
	}
	return results, s.commit(ctx, nil, func() (commands []byte) {
		catalog, headroom := s.catalog.Current(), s.headroom()
		for i, batch := range batches {
			switch results[i].Err = cmp.Or(results[i].Err, s.mayWrite(catalog, batch.Prefix)); {
			case results[i].Err != nil:
			case headroom < 1:
				results[i].Err = s.whyFull()
			default:
				commands = appendCommand(commands, batchCommand, "", nil, batch.Encode())
			}
		}
		return commands
	})
}

// checkBatch keeps out of the log what no replica could apply.
func checkBatch(batch *clicks.Batch) error {
	var (
		scratch  clicks.Tally
		lastKey  []byte
		lastHour clicks.Hour
	)
	err := batch.Each(func(key []byte, hour clicks.Hour, tally []byte) error {
		inOrder := cmp.Or(bytes.Compare(key, lastKey), cmp.Compare(hour, lastHour)) > 0
		if lastKey, lastHour = key, hour; !inOrder || ring.Prefix(string(key[:1])) != batch.Prefix || bytes.IndexByte(key, 0) >= 0 {
			return clicks.ErrDamaged
		}
		scratch.Reset()
		summary, err := scratch.Merge(tally)
		// An empty tally would be stored with no summary before it, and a huge one would overflow its sums.
		if most := max(summary.Clicks, summary.Bots); most == 0 || most > maxTallyVisits {
			return clicks.ErrDamaged
		}
		return err
	})
	if err != nil {
		return wire.ErrUnreadable
	}
	return nil
}

// rowCommands sends commands on tallies through the log, many to an entry.
type rowCommands struct {
	shard    *replica
	limit    int
	commands []byte
	count    int
}

func (c *rowCommands) add(ctx context.Context, kind string, key, value []byte) error {
	c.commands, c.count = appendCommand(c.commands, kind, string(key), nil, value), c.count+1
	if c.count < c.limit && len(c.commands) < handoverBatchBytes {
		return nil
	}
	return c.end(ctx)
}

func (c *rowCommands) end(ctx context.Context) error {
	commands := c.commands
	if c.commands, c.count = nil, 0; len(commands) == 0 {
		return nil
	}
	return c.shard.commit(ctx, nil, func() []byte { return commands })
}

// keepAgeing rolls hours up into days, and drops what is past the retention. It is a leader's duty.
func (s *replica) keepAgeing(ctx context.Context) {
	for wait := time.Duration(0); pause(ctx, wait); {
		wait = ageInterval
		if err := s.ageNow(ctx); err != nil && ctx.Err() == nil {
			s.logger.Warn("old click tallies cannot be rolled up yet", "cause", err)
			wait = time.Minute
		}
	}
}

// ageNow finds nothing old while the replica trusts no time, but its pass still meets any damage.
func (s *replica) ageNow(ctx context.Context) error {
	now := s.safeTime(ctx)
	return errors.Join(s.ageTallies(ctx, now), s.trimAudit(ctx, now))
}

func (s *replica) ageTallies(ctx context.Context, now time.Time) error {
	ages, due := tallies.AgesAt(now, s.config.ClickRetention), rowCommands{shard: s, limit: agedPerEntry}
	var last []byte
	err := s.readTallies(ctx, func(ctx context.Context, r *tallies.Reader) error {
		var rests breather
		return r.ClickRows(cluster.AllPrefixes, func(key, value []byte) error {
			rests.breathe(backgroundRest)
			target, aged := ages.Aged(key, value)
			if !aged || bytes.Equal(target, last) {
				return ctx.Err()
			}
			last = target
			return due.add(ctx, ageCommand, target, ages.Encode())
		})
	})
	if err != nil {
		return err
	}
	return due.end(ctx)
}

// parkedTallies takes the root's tallies of a prefix through this group's log. Each link's are set, never added, so it can be repeated.
type parkedTallies struct {
	rowCommands
	held *tallies.Reader
	// skipping is for a link of which an earlier life of this prefix left more than a restored root has.
	skipping bool
}

func (p *parkedTallies) take(ctx context.Context, key, value []byte) error {
	link, visits, err := tallies.Check(key, value)
	if err != nil {
		return errRowUnreadable
	}
	if link != "" {
		var held clicks.Summary
		held, err = p.held.Summary(link)
		p.skipping = held.Clicks+held.Bots > visits
	}
	switch {
	case err != nil:
		return err
	case p.shard.headroom() < 1:
		return wire.ErrFull
	case p.skipping && tallies.OfLink(key):
		return nil
	}
	return p.add(ctx, rowCommand, key, value)
}

// dropTallies removes the root's copy of the tallies of prefixes that it has handed over.
func (s *replica) dropTallies(ctx context.Context, prefixes string) error {
	stale := rowCommands{shard: s, limit: agedPerEntry}
	err := s.readTallies(ctx, func(ctx context.Context, r *tallies.Reader) error {
		drop := func(key, _ []byte) error {
			if tallies.IsTally(key) { // it goes with its summary
				return nil
			}
			return stale.add(ctx, rowCommand, key, nil)
		}
		// Finding the events takes a pass over the whole audit log, which is too much for each change of the catalog.
		if dropped := s.droppedEvents.Load(); prefixes == "" || dropped != nil && *dropped == prefixes {
			return r.ClickRows(prefixes, drop)
		}
		return r.Rows(prefixes, drop)
	})
	if err = errors.Join(err, stale.end(ctx)); err == nil {
		s.droppedEvents.Store(&prefixes)
	}
	return err
}
