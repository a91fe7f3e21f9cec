package shard

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"shortring/internal/link"
	"shortring/internal/wire"
)

// Put implements wire.Shard.
func (s *Shard) Put(ctx context.Context, records []link.Record) ([]wire.Result, error) {
	keys := make([]string, len(records))
	for i, record := range records {
		keys[i] = record.Key
	}
	unlock, err := s.locks.lock(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", wire.ErrBusy, err)
	}
	term, err := s.journal.Lead()
	if err != nil {
		unlock()
		return nil, err
	}
	results, commands := s.decide(records)
	if len(commands) == 0 {
		unlock()
		return results, nil
	}

	// The keys stay locked until the outcome is known, even if the caller stops
	// waiting: the next writer must read what this one may yet store.
	outcome := make(chan error, 1)
	s.journal.Propose(term, commands, func(err error) {
		unlock()
		outcome <- err
	})
	select {
	case err := <-outcome:
		return results, err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", wire.ErrUnavailable, ctx.Err())
	}
}

// decide answers each record, and returns the commands that store the accepted ones.
func (s *Shard) decide(records []link.Record) (results []wire.Result, commands []byte) {
	results = make([]wire.Result, len(records))
	decided := make(map[string][]byte, len(records)) // a key may come twice
	for i, record := range records {
		stored, err := decided[record.Key], error(nil)
		if stored == nil {
			stored, err = s.read(record.Key)
		}
		if err != nil && !errors.Is(err, wire.ErrAbsent) {
			results[i].Err = err
			continue
		}
		data, err := successor(stored, record)
		switch {
		case errors.Is(err, wire.ErrConflict):
			results[i] = wire.Result{Data: stored, Err: err}
		case err != nil:
			results[i].Err = err
		case !bytes.Equal(data, stored):
			decided[record.Key] = data
			commands = appendWrite(commands, record.Key, stored, data)
		}
	}
	return results, commands
}

// successor encodes the record if it may follow what is stored, or repeats it.
func successor(stored []byte, record link.Record) ([]byte, error) {
	data, err := record.Encode()
	if err != nil || bytes.Equal(data, stored) {
		return data, err
	}
	before, err := decodeSide(record.Key, stored)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
	case record.Revision == before.Revision+1:
		return data, nil
	case stored == nil:
		return nil, wire.ErrAbsent
	default:
		return nil, wire.ErrConflict
	}
}
