package shard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// Dump implements wire.Shard.
func (s *Shard) Dump(ctx context.Context, request wire.DumpRequest, to io.Writer) error {
	ctx, release, err := s.useAtLength(ctx)
	if err != nil {
		return err
	}
	// Through a pipe, so that a reader who has stalled cannot keep the stores from being closed.
	reader, writer := io.Pipe()
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		defer release()
		defer context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })()
		writer.CloseWithError(s.writeDump(ctx, request, writer))
	})
	_, err = io.Copy(to, reader)
	reader.CloseWithError(err)
	return err
}

func (s *Shard) writeDump(ctx context.Context, request wire.DumpRequest, to io.Writer) error {
	prefixes, stillGood := cluster.AllPrefixes, func() error { return nil }
	header, err := s.dumpHeader(ctx)
	if err == nil && request.Parked != 0 {
		prefixes, stillGood = string(request.Parked), func() error { return s.stillFrozen(request) }
		if err = errors.Join(s.beforeRead().confirm(ctx), stillGood()); err == nil {
			s.logger.Info("handover: sending the parked keys", "prefix", prefixes)
		}
	}
	if err != nil {
		return err
	}
	dump := wire.NewDumpWriter(to)
	if err := dump.Begin(header); err != nil {
		return err
	}
	err = s.walk(ctx, prefixes, func(key string, data []byte) error {
		if data == nil && s.mend(ctx, key) {
			data, _ = s.read(key)
		}
		return dump.Add(key, data)
	})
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

func (s *Shard) dumpHeader(ctx context.Context) (header wire.DumpHeader, err error) {
	if !s.namedIn(s.entry()) || !s.rightful() {
		return header, wire.ErrMoved
	}
	header = wire.DumpHeader{Prefix: string(s.prefix), Group: s.state().Group, Complete: time.Now().UTC()}
	if sure := s.beforeRead(); sure.confirm(ctx) != nil {
		// A leader that is not sure of its lead cannot say when it last was one.
		if header.Complete = s.currentAt().UTC(); sure.err == nil || s.applied.Load() < s.atRest.Load().Committed {
			header.Complete = time.Time{}
		}
	}
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	header.Index = s.applied.Load()
	// Without counts that match, the dump is good for a backup but not for a replica.
	if totals := s.totals(); totals.Index == header.Index && !s.metaLost.Load() {
		header.Records = totals.Records
		if header.Totals, err = totals.Encode(); err != nil {
			return header, fmt.Errorf("encode the counts: %w", err)
		}
	}
	return header, nil
}
