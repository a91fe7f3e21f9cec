package shard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// currentWait outlasts an election, so that a backup which begins during one is whole.
const currentWait = 4 * time.Second

// Dump implements wire.Shard.
func (s *replica) Dump(ctx context.Context, request wire.DumpRequest, to io.Writer) error {
	ctx, release, err := s.useAtLength(ctx)
	if err != nil {
		return err
	}
	// From another goroutine, so that a reader who has stalled cannot keep the stores from being closed.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	frames, ended := make(chan []byte), make(chan error, 1)
	go func() {
		defer close(frames)
		defer release()
		ended <- s.writeDump(ctx, request, frameSender{ctx: ctx, frames: frames})
	}()
	for frame := range frames {
		if err == nil {
			if _, err = to.Write(frame); err != nil {
				cancel()
			}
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

func (s *replica) writeDump(ctx context.Context, request wire.DumpRequest, to io.Writer) error {
	prefixes, stillGood := cluster.AllPrefixes, func() error { return nil }
	if request.Parked != 0 { // before the tallies are read, or they could lack the last that came before the freeze
		prefixes, stillGood = string(request.Parked), func() error { return s.stillFrozen(request) }
		if err := errors.Join(s.beforeRead().confirm(ctx), stillGood()); err != nil {
			return err
		}
		// Every replica drops its copy afterwards, so wait for those that are about to be mended.
		if s.talliesBroken.Load() || s.talliesPartial.Load() && s.canPullTallies() {
			return errNoTallies
		}
		s.logger.Info("handover: sending the parked keys", "prefix", prefixes)
	}
	header, rows, err := s.dumpHeader(ctx, request)
	if err != nil {
		return err
	}
	dump := wire.NewDumpWriter(to)
	if err = dump.Begin(header); rows != nil {
		if err == nil {
			err = rows.Rows(prefixes, func(key, value []byte) error { return dump.AddTally(string(key), value) })
		}
		err = s.closeView(rows, err)
	}
	if err != nil {
		return err
	}
	var records int64
	err = s.walk(ctx, prefixes, func(key string, data []byte) error {
		if !link.System(key) {
			records++
		}
		if data == nil && s.mend(ctx, key) {
			data, _ = s.read(key)
		}
		return dump.Add(key, data)
	})
	if err == nil && request.Parked == 0 && records < header.Records {
		err = s.findGone(ctx, dump.Beat)
	}
	if err = errors.Join(err, stillGood()); err != nil {
		return err
	}
	if !s.state().Whole { // a pull has begun, and has brought records of who knows when
		return errNotWhole
	}
	s.machine.applying.Lock()
	ahead := max(s.applied.Load(), s.machine.aheadUntil.Load())
	s.machine.applying.Unlock()
	return dump.End(ahead)
}

// dumpHeader also returns the tallies at its index, unless they are broken.
func (s *replica) dumpHeader(ctx context.Context, request wire.DumpRequest) (header wire.DumpHeader, rows *tallies.Reader, err error) {
	if !s.namedIn(s.entry()) || !s.rightful() {
		return header, nil, wire.ErrMoved
	}
	asked := time.Now()
	complete := s.completeAt(ctx)
	for request.AwaitCurrent && complete.Before(asked) && time.Since(asked) < currentWait && pause(ctx, steerInterval) {
		complete = s.completeAt(ctx)
	}
	header = wire.DumpHeader{Prefix: string(s.prefix), Group: s.state().Group, Complete: complete.UTC(), Current: new(!complete.Before(asked))}
	now := s.clock.Read()
	header.TrustedTime, header.AuditFrom = &now.Trusted, &time.Time{}
	if s.config.AuditRetention > 0 && !now.Safe().IsZero() {
		header.AuditFrom = new(now.Safe().Add(-s.config.AuditRetention))
	}
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	header.Index = s.applied.Load()
	// Without counts that match, the dump is good for a backup but not for a replica.
	if totals := s.totals(); totals.Index == header.Index && !s.metaLost.Load() && s.talliesIndex() == header.Index {
		header.Records = totals.Records
		if header.Totals, err = totals.Encode(); err != nil {
			return header, nil, fmt.Errorf("encode the counts: %w", err)
		}
	}
	broken := s.talliesBroken.Load()
	header.TalliesPartial, header.TalliesLostAt = broken || s.talliesPartial.Load(), s.lostAt()
	if !broken {
		rows, err = s.tallies.Read()
	}
	return header, rows, err
}

// completeAt returns a time before which the replica has every acknowledged write, or zero if it knows none.
func (s *replica) completeAt(ctx context.Context) time.Time {
	now, sure := time.Now(), s.beforeRead()
	switch {
	case sure.confirm(ctx) == nil:
		return now
	case sure.err == nil: // A leader that is not sure of its lead cannot say when it last was one.
		return time.Time{}
	case s.alone(), s.applied.Load() < s.atRest.Load().Committed: // It may not have applied all of its own log.
		return time.Time{}
	}
	return s.currentAt()
}
