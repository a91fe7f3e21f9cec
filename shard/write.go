package shard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

// wholeGate is the weight that shuts every other write out.
const wholeGate = 1 << 30

// Put implements wire.Shard.
func (s *replica) Put(ctx context.Context, writes []wire.Write) (results []wire.Result, err error) {
	keys := make([]string, len(writes))
	for i := range writes {
		keys[i] = writes[i].Key
	}
	// Said first, since a router whose catalog is old must fetch another and not wait for a leader.
	if catalog := s.catalog.Current(); !s.holds(catalog, s.prefix) {
		return slices.Repeat([]wire.Result{{Err: wire.ErrMoved}}, len(writes)), nil
	}
	if !s.rightful() {
		return nil, s.beforeRead().err
	}
	err = s.commit(ctx, keys, func() (commands []byte) {
		results, commands = s.decide(writes, s.readEach(keys))
		return commands
	})
	return results, err
}

// commit locks the keys, has decide make commands for them, and sees those through the log.
func (s *replica) commit(ctx context.Context, keys []string, decide func() []byte) error {
	unlock, err := s.lock(ctx, keys)
	if err != nil {
		return fmt.Errorf("%w: %w", wire.ErrBusy, err)
	}
	proposed := false
	defer func() {
		if !proposed {
			unlock()
		}
	}()
	j, term, err := s.lead()
	if err != nil {
		return err
	}
	release, err := s.use()
	if err != nil {
		return err
	}
	commands := decide()
	if release(); len(commands) == 0 {
		return s.orCramped(j.Confirm(ctx, term)) // a refusal is an answer too, and must not come from an old leader
	}

	// The keys stay locked until the outcome is known, even if the caller stops
	// waiting: the next writer must read what this one may yet store.
	outcome := make(chan error, 1)
	proposed = true
	j.Propose(term, commands, func(err error) {
		unlock()
		outcome <- err
	})
	select {
	case err := <-outcome:
		return s.orCramped(err)
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, ctx.Err())
	}
}

// lock takes the keys. The catalog's key takes all others with it, so that once
// a catalog freezes a prefix, no write decided under the one before is still on its way.
func (s *replica) lock(ctx context.Context, keys []string) (unlock func(), err error) {
	weight := int64(1)
	if slices.Contains(keys, cluster.CatalogKey) {
		weight = wholeGate
	}
	if !s.gate.TryAcquire(weight) {
		if err := s.gate.Acquire(ctx, weight); err != nil {
			return nil, err
		}
	}
	unlockKeys, err := s.locks.lock(ctx, keys)
	if err != nil {
		s.gate.Release(weight)
		return nil, err
	}
	return func() {
		unlockKeys()
		s.gate.Release(weight)
	}, nil
}

// decide answers each write, given what is held under its key, and returns the commands that store the accepted ones.
func (s *replica) decide(writes []wire.Write, held []wire.Result) (results []wire.Result, commands []byte) {
	results = make([]wire.Result, len(writes))
	decided := make(map[string][]byte, len(writes)) // a key may come twice
	catalog, headroom := s.catalog.Current(), s.headroom()
	var events eventList
	for i, write := range writes {
		if results[i].Err = s.mayWrite(catalog, ring.Prefix(write.Key)); results[i].Err != nil {
			continue
		}
		stored, err := decided[write.Key], error(nil)
		if stored == nil {
			stored, err = held[i].Data, held[i].Err
		}
		if err != nil && !errors.Is(err, wire.ErrAbsent) {
			results[i].Err = err
			continue
		}
		data, err := successor(stored, write)
		switch {
		case errors.Is(err, wire.ErrConflict):
			results[i] = wire.Result{Data: stored, Err: err}
		case err != nil:
			results[i].Err = err
		case bytes.Equal(data, stored):
		case forksCatalog(catalog, write.Record):
			results[i].Err = errCatalogBehind
		case !fits(write.Record, headroom):
			results[i].Err = s.whyFull()
		default:
			decided[write.Key] = data
			commands = appendWrite(commands, write.Key, stored, data, write.Bulk)
			events.add(ring.Prefix(write.Key), write.Audit)
		}
	}
	return results, s.appendEvents(commands, events)
}

func (s *replica) mayWrite(catalog *cluster.Catalog, prefix byte) error {
	switch {
	case !s.holds(catalog, prefix):
		return wire.ErrMoved
	case catalog != nil && catalog.Prefix(prefix).State == cluster.Joining:
		return wire.ErrFrozen
	}
	return nil
}

// fits says whether there is room for a write. Edits get half of the reserve, so
// that a bad link can still be taken down; and the catalog all that there is, so that the
// next prefix can be opened.
func fits(record link.Record, headroom float64) bool {
	return headroom >= 1 || headroom >= 0.5 && record.Revision > 1 || link.System(record.Key)
}

// headroom is 0 if the volume cannot be measured.
func (s *replica) headroom() float64 {
	latest, _, _ := s.volume.read(time.Now())
	return latest.headroom
}

// successor returns the bytes to store for a write, if its record is the next revision of the stored one or repeats it.
func successor(stored []byte, write wire.Write) ([]byte, error) {
	data, err := write.Encode()
	if err != nil || bytes.Equal(data, stored) {
		return data, err
	}
	before, err := decodeSide(write.Key, stored)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
	case write.Revision == before.Revision+1:
		return data, nil
	case stored == nil:
		return nil, wire.ErrAbsent
	default:
		return nil, wire.ErrConflict
	}
}
