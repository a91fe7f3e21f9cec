package shard

import (
	"context"
	"errors"
	"time"

	"shortring/fsstore"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// listBudget is how long one page may take. A search that needs longer
	// returns what it has, and a cursor.
	listBudget = 100 * time.Millisecond

	fullPageBytes = 4 << 20
)

// Get implements wire.Shard.
func (s *Shard) Get(_ context.Context, keys []string) ([]wire.Result, error) {
	// Asked before the reads: a key that is absent while the log is still being
	// replayed may be there a moment later.
	_, notLeading := s.journal.Lead()
	results := make([]wire.Result, len(keys))
	for i, key := range keys {
		data, err := s.read(key)
		if errors.Is(err, wire.ErrAbsent) && notLeading != nil {
			err = notLeading
		}
		results[i] = wire.Result{Data: data, Err: err}
	}
	return results, nil
}

// read returns a key's stored bytes, ErrAbsent or ErrUnreadable.
func (s *Shard) read(key string) ([]byte, error) {
	data, err := s.store.Get(key)
	switch {
	case err == nil:
		return data, nil
	case errors.Is(err, fsstore.ErrAbsent):
		return nil, wire.ErrAbsent
	default:
		s.logger.Error("a record cannot be read", "key", key, "cause", err)
		return nil, wire.ErrUnreadable
	}
}

// List implements wire.Shard.
func (s *Shard) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	var (
		page     wire.Page
		bytes    int
		last     *link.Position
		deadline = time.Now().Add(listBudget)
	)
	err := s.meta.Scan(query.Filter, query.After, func(at link.Position) bool {
		full := len(page.Records)+len(page.Unreadable) >= query.Limit || bytes >= fullPageBytes
		if last != nil && (full || time.Now().After(deadline) || ctx.Err() != nil) {
			page.Next = last
			return false
		}
		last = &at
		data, err := s.read(at.Key)
		var record link.Record
		if err == nil {
			record, err = link.Decode(at.Key, data)
		}
		switch {
		case err != nil:
			page.Unreadable = append(page.Unreadable, at.Key)
		case record.Position() == at && query.Filter.Matches(record):
			page.Records = append(page.Records, record)
			bytes += len(data)
		}
		return true
	})
	return page, err
}
