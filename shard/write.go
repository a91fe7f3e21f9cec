package shard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/state"
)

// wholeBarrier is the weight of the write barrier that shuts every other write out.
const wholeBarrier = 1 << 30

var errCatalogBehind = fmt.Errorf("%w: the root is catching up with a newer catalog", wire.ErrUnavailable)

// Put implements wire.Shard.
func (s *replica) Put(ctx context.Context, writes []wire.Write) (results []wire.Result, err error) {
	// ErrMoved comes before any other error, since a router whose catalog is old must fetch another, and not wait for a
	// leader.
	if !s.holds(s.catalog.Current(), s.prefix) {
		return slices.Repeat([]wire.Result{{Err: wire.ErrMoved}}, len(writes)), nil
	}
	if !s.InCatalogGroup() {
		return nil, s.beforeRead().err
	}
	keys := make([]string, len(writes))
	for i := range writes {
		keys[i] = writes[i].Key
	}
	err = s.Commit(ctx, keys, func(view state.View) (commands state.Commands, _ error) {
		results, commands = s.decide(writes, view.ReadAll(keys))
		return commands, nil
	})
	return results, err
}

// Commit locks the keys, lets decide make commands for them, and returns once those have been applied. If decide fails
// or makes none, Commit only confirms that the replica still leads, since a deposed leader's answer may be wrong.
func (s *replica) Commit(ctx context.Context, keys []string, decide func(state.View) (state.Commands, error)) error {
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
	view, err := s.state.View()
	if err != nil {
		return err
	}
	commands, refusal := decide(view)
	view.Close()
	if refusal != nil || len(commands) == 0 {
		if err := j.ConfirmLeadership(ctx, term); err != nil {
			return s.explainIfDiskFull(err)
		}
		return refusal
	}

	// The keys stay locked until the outcome is known, even if the caller stops
	// waiting, because the next writer must read what this one may yet store.
	outcome := make(chan error, 1)
	proposed = true
	j.Propose(term, commands, func(err error) {
		unlock()
		outcome <- err
	})
	select {
	case err := <-outcome:
		return s.explainIfDiskFull(err)
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, ctx.Err())
	}
}

// lock locks the keys for a write. A write of the catalog waits for all other writes, and holds off new ones. So once a
// catalog stops the writes to a prefix, no write that was decided under the previous catalog is still on its way.
func (s *replica) lock(ctx context.Context, keys []string) (unlock func(), err error) {
	weight := int64(1)
	if slices.Contains(keys, cluster.CatalogKey) {
		weight = wholeBarrier
	}
	if !s.writeBarrier.TryAcquire(weight) {
		if err := s.writeBarrier.Acquire(ctx, weight); err != nil {
			return nil, err
		}
	}
	unlockKeys, err := s.locks.lock(ctx, keys)
	if err != nil {
		s.writeBarrier.Release(weight)
		return nil, err
	}
	return func() {
		unlockKeys()
		s.writeBarrier.Release(weight)
	}, nil
}

// decide answers each write, given what is stored under its key, and returns the commands for those that it accepts.
func (s *replica) decide(writes []wire.Write, held []wire.Result) (results []wire.Result, commands state.Commands) {
	results = make([]wire.Result, len(writes))
	// A key may come twice, and its second write then follows the first.
	accepted := make(map[string][]byte, len(writes))
	catalog := s.catalog.Current()
	headroom := s.volume.Headroom()
	var events eventList
	for i := range writes {
		write := &writes[i]
		stored := held[i]
		if earlier := accepted[write.Key]; earlier != nil {
			stored = wire.Result{Data: earlier}
		}
		if err := s.mayWrite(catalog, ring.Prefix(write.Key)); err != nil {
			results[i].Err = err
			continue
		}
		data, err := successor(stored, write)
		switch {
		case errors.Is(err, wire.ErrConflict):
			results[i] = wire.Result{Data: stored.Data, Err: err}
		case err != nil:
			results[i].Err = err
		case bytes.Equal(data, stored.Data):
			// The write is a repeat, and has been made already.
		case write.Key == cluster.CatalogKey && catalog != nil && write.Revision <= catalog.Revision:
			// Another node has a catalog of that revision, so storing this one would give the cluster two.
			results[i].Err = errCatalogBehind
		case !fits(&write.Record, headroom):
			results[i].Err = s.whyFull()
		default:
			accepted[write.Key] = data
			commands = commands.Write(write.Key, stored.Data, data, write.Bulk)
			events.add(ring.Prefix(write.Key), write.Audit)
		}
	}
	return results, s.events.appendTo(commands, events)
}

// mayWrite returns why the replica takes no writes for a prefix, or nil.
func (s *replica) mayWrite(catalog *cluster.Catalog, prefix byte) error {
	switch {
	case !s.holds(catalog, prefix):
		return wire.ErrMoved
	case catalog.Prefix(prefix).State == cluster.Joining:
		return wire.ErrFrozen
	}
	return nil
}

// fits reports whether there is room for a write. Edits may use half of the reserve, so that a bad link can still be
// taken down. System records may use all of it, so that the next prefix can still be opened.
func fits(record *link.Record, headroom float64) bool {
	return headroom >= 1 || headroom >= 0.5 && record.Revision > 1 || link.System(record.Key)
}

// successor returns the bytes to store for a write, if its record is the next revision of the stored one or repeats it.
func successor(stored wire.Result, write *wire.Write) ([]byte, error) {
	if stored.Err != nil && !errors.Is(stored.Err, wire.ErrAbsent) {
		return nil, stored.Err
	}
	data, err := write.Encode()
	if err != nil || bytes.Equal(data, stored.Data) {
		return data, err
	}
	before, err := state.DecodeRecord(write.Key, stored.Data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
	case write.Revision == before.Revision+1:
		return data, nil
	case stored.Data == nil:
		return nil, wire.ErrAbsent
	default:
		return nil, wire.ErrConflict
	}
}
