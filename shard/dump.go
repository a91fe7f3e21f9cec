package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/leader"
	"shortring/shard/internal/state"
)

// currentWait is how long a dump may wait for the replica to have every acknowledged write. It is longer than an
// election, so that a backup which begins during an election still has every write.
const currentWait = 4 * time.Second

// Dump implements wire.Shard.
func (s *replica) Dump(ctx context.Context, request wire.DumpRequest, to io.Writer) error {
	ctx, view, err := s.state.LongView(ctx)
	if err != nil {
		return err
	}
	// Another goroutine holds the view, so that a reader who has stalled cannot keep the stores from being closed.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	frames := make(chan []byte)
	ended := make(chan error, 1)
	go func() {
		defer close(frames)
		defer view.Close()
		options, err := dumpRequest{DumpRequest: request, replica: s}.options(ctx)
		if err == nil {
			err = view.Dump(ctx, options, frameSender{ctx: ctx, frames: frames})
		}
		ended <- err
	}()
	for frame := range frames {
		if err != nil {
			continue
		}
		if _, err = to.Write(frame); err != nil {
			cancel()
		}
	}
	return cmp.Or(err, <-ended)
}

type frameSender struct {
	ctx    context.Context
	frames chan<- []byte
}

func (f frameSender) Write(frame []byte) (int, error) {
	select {
	case f.frames <- bytes.Clone(frame):
		return len(frame), nil
	case <-f.ctx.Done():
		return 0, f.ctx.Err()
	}
}

// dumpRequest works out what only the raft member can say of a dump: whether it may be made, and how current it is.
type dumpRequest struct {
	wire.DumpRequest
	replica *replica
}

func (r dumpRequest) options(ctx context.Context) (options state.DumpOptions, err error) {
	s := r.replica
	options = state.DumpOptions{
		Prefixes:   cluster.AllPrefixes,
		Repair:     func(key string) bool { return s.RepairFromPeer(ctx, key) },
		StillValid: func() error { return nil },
	}
	if r.Parked != 0 {
		options.Prefixes = string(r.Parked)
		options.StillValid = r.stillFrozen
		// The leadership and the write freeze are confirmed before the tallies are read. Otherwise the tallies could
		// lack the last clicks from before the freeze.
		if err := errors.Join(s.ConfirmLeadership(ctx), r.stillFrozen()); err != nil {
			return options, err
		}
		// Every replica of the root drops the prefix's tallies after the handover. So the dump is refused while the
		// tallies are broken, or lack clicks that another replica can still supply.
		if health := s.state.Health(); health.TalliesBroken || health.TalliesPartial && s.peers().canReplaceTallies(ctx) {
			return options, state.ErrNoTallies
		}
		s.logger.Info("handover: sending the parked keys", "prefix", options.Prefixes)
	}
	if !s.namedIn(s.entry()) || !s.InCatalogGroup() {
		return options, wire.ErrMoved
	}
	options.Header = r.header(ctx)
	return options, nil
}

func (r dumpRequest) header(ctx context.Context) wire.DumpHeader {
	s := r.replica
	asked := time.Now()
	complete := r.completeAt(ctx)
	for r.AwaitCurrent && complete.Before(asked) && time.Since(asked) < currentWait && pace.Wait(ctx, reconcileInterval) {
		complete = r.completeAt(ctx)
	}
	now := s.timekeeper.clock.Read()
	header := wire.DumpHeader{
		Prefix: string(s.prefix), Group: s.state.Saved().Group, Complete: complete.UTC(), Current: new(!complete.Before(asked)),
		TrustedTime: &now.Trusted, AuditFrom: &time.Time{},
	}
	if s.config.AuditRetention > 0 && !now.Safe().IsZero() {
		header.AuditFrom = new(now.Safe().Add(-s.config.AuditRetention))
	}
	return header
}

// completeAt returns a time before which the replica has every acknowledged write, or zero if it knows none.
func (r dumpRequest) completeAt(ctx context.Context) time.Time {
	s := r.replica
	now := time.Now()
	guard := s.beforeRead()
	switch {
	case guard.confirm(ctx) == nil:
		return now
	case guard.err == nil:
		// A leader that cannot confirm its leadership cannot say when it last had it.
		return time.Time{}
	case s.alone(), s.state.Applied() < s.state.Tail().Committed:
		// The replica may not have applied all of its own log.
		return time.Time{}
	}
	return s.currentAt()
}

// stillFrozen returns an error unless the root still refuses writes to the prefix that it is handing over (r.Parked),
// and that handover is to the raft group that asked for the dump.
func (r dumpRequest) stillFrozen() error {
	catalog := r.replica.catalog.Current()
	entry := catalog.Prefix(r.Parked)
	if !r.replica.holds(catalog, r.Parked) || entry.State != cluster.Joining || entry.Group != r.Group {
		return leader.ErrJoinEnded
	}
	return nil
}
