package shard

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

const (
	// wholeBarrier is the weight of the write barrier that shuts every other write out.
	wholeBarrier = 1 << 30

	// batchesInFlight is how many batches of writes may be on their way through the log. With two, one is decided and
	// synced while the other is applied. With more, calls would not gather, and the batches would be small.
	batchesInFlight = 2
)

// Put implements wire.Shard. Calls that wait at the same time are committed as one batch, whether they come from this
// process or from other nodes.
func (s *replica) Put(ctx context.Context, writes []wire.Write) (results []wire.Result, err error) {
	// ErrMoved comes before any other error, since a router whose catalog is old must fetch another, and not wait for a
	// leader.
	if !s.holds(s.catalog.Current(), s.prefix) {
		return slices.Repeat([]wire.Result{{Err: wire.ErrMoved}}, len(writes)), nil
	}
	if !s.InCatalogGroup() {
		return nil, s.beforeRead().err
	}
	// A batch checks this again. But a former leader's batches may be stuck behind a slow disk, and the router must hear
	// at once that it should ask another replica.
	_, _, err = s.lead()
	if err != nil {
		return nil, err
	}
	call := &putCall{writes: make([]encodedWrite, len(writes)), done: make(chan struct{})}
	keys := make([]string, len(writes))
	for i := range writes {
		keys[i] = writes[i].Key
		call.writes[i] = encodeWrite(&writes[i])
		call.bytes += len(call.writes[i].data)
	}
	// Each call waits for its own locks, so that a key which is in demand holds up no batch.
	call.unlock, err = s.lock(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrBusy, err)
	}
	if err := s.puts.add(call); err != nil {
		call.unlock()
		return nil, err
	}
	return s.awaitPut(ctx, call)
}

// awaitPut waits for the outcome of a call that has been queued, until the context ends or the replica stops.
func (s *replica) awaitPut(ctx context.Context, call *putCall) ([]wire.Result, error) {
	select {
	case <-call.done:
		return call.results, call.err
	case <-ctx.Done():
		return nil, s.abandon(call, ctx.Err())
	case <-s.running.Done():
		return nil, s.abandon(call, s.running.Err())
	}
}

// abandon returns the error for a call whose caller waits no longer. A call that no batch has taken is withdrawn, and
// so is known not to be stored. Any other keeps its keys locked, and its outcome is unknown.
func (s *replica) abandon(call *putCall, cause error) error {
	if !s.puts.withdraw(call) {
		return fmt.Errorf("%w: %w", wire.ErrUnavailable, cause)
	}
	call.unlock()
	return fmt.Errorf("%w: %w", wire.ErrBusy, cause)
}

// commitPuts commits one batch of waiting calls after another, until the replica stops.
func (s *replica) commitPuts() {
	for {
		select {
		case <-s.puts.waiting:
		case <-s.running.Done():
			return
		}
		// Yielding lets the requests that are ready to run join this batch.
		runtime.Gosched()
		batch := s.gatherer.next(&s.puts)
		if len(batch) > 0 {
			s.commitBatch(batch)
		}
	}
}

// commitBatch decides some calls together, proposes what it accepts as one, and tells each call its outcome.
func (s *replica) commitBatch(batch []*putCall) {
	unlock := func() {
		for _, call := range batch {
			call.unlock()
		}
	}
	err := s.commitLocked(s.running, unlock, func(view state.View) (state.Commands, error) {
		return s.decide(view, batch), nil
	})
	for _, call := range batch {
		call.err = err
		close(call.done)
	}
}

// Commit locks the keys, lets decide make commands for them, and returns once those have been applied. If decide fails
// or makes none, Commit only confirms that the replica still leads, since a deposed leader's answer may be wrong.
func (s *replica) Commit(ctx context.Context, keys []string, decide func(state.View) (state.Commands, error)) error {
	unlock, err := s.lock(ctx, keys)
	if err != nil {
		return fmt.Errorf("%w: %w", wire.ErrBusy, err)
	}
	return s.commitLocked(ctx, unlock, decide)
}

// commitLocked is Commit for keys that are locked already. It calls unlock exactly once, which may be after it returns.
func (s *replica) commitLocked(ctx context.Context, unlock func(), decide func(state.View) (state.Commands, error)) error {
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
