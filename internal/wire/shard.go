// Package wire says what may be asked of a shard.
//
// A shard stores whole records and knows few rules: a write must carry the
// revision after the stored one, and "absent" is said only when it is certain.
// What a record holds, and who may change it, is the router's business.
package wire

import (
	"context"
	"errors"

	"shortring/internal/link"
)

// Shard is one prefix's store. Get and Put take many keys, so that calls can
// share a round trip and a sync, and answer each key by itself, in order.
type Shard interface {
	// Get reads records.
	Get(ctx context.Context, keys []string) ([]Result, error)

	// Put stores each record whose revision is one past the stored one; a new
	// key starts at 1. It returns once they are durable. After an error other
	// than ErrBusy they may or may not have been stored; putting the very same
	// record again is harmless.
	Put(ctx context.Context, records []link.Record) ([]Result, error)

	// List returns links, newest first.
	List(ctx context.Context, query Query) (Page, error)
}

var (
	// ErrAbsent means that the key has never existed.
	ErrAbsent = errors.New("no such key")

	// ErrConflict means that the stored revision is not the one that a write was based on.
	ErrConflict = errors.New("the record has another revision")

	// ErrUnreadable means that the key's record is there but cannot be read.
	ErrUnreadable = errors.New("the stored record cannot be read")

	// ErrBusy means that the shard refused a write to keep its queues bounded.
	ErrBusy = errors.New("too many writes are waiting")

	// ErrUnavailable means that the shard cannot answer now.
	ErrUnavailable = errors.New("the shard is unavailable")
)

// Result is a shard's answer for one key.
type Result struct {
	// Data is the stored record: after a Get, and after a Put with ErrConflict.
	Data []byte
	Err  error
}

// Query asks for one page of a list.
type Query struct {
	Filter link.Filter `json:"filter"`
	// After is where the last page ended, or nil for the first.
	After *link.Position `json:"after,omitempty"`
	Limit int            `json:"limit"`
}

// Page is part of a list. A search that runs out of time returns a short page,
// even an empty one, so only Next says whether the list has ended.
type Page struct {
	Records []link.Record
	// Next is how far the shard looked, or nil if it reached the end.
	Next *link.Position
	// Unreadable names keys that might belong on the page.
	Unreadable []string
}

// Get reads one record.
func Get(ctx context.Context, shard Shard, key string) (link.Record, error) {
	results, err := shard.Get(ctx, []string{key})
	if err != nil {
		return link.Record{}, err
	}
	if results[0].Err != nil {
		return link.Record{}, results[0].Err
	}
	return link.Decode(key, results[0].Data)
}

// Put stores one record. With ErrConflict it returns the record that stands in the way.
func Put(ctx context.Context, shard Shard, record link.Record) (link.Record, error) {
	results, err := shard.Put(ctx, []link.Record{record})
	if err != nil {
		return link.Record{}, err
	}
	if !errors.Is(results[0].Err, ErrConflict) {
		return record, results[0].Err
	}
	stored, err := link.Decode(record.Key, results[0].Data)
	if err != nil {
		return link.Record{}, err
	}
	return stored, ErrConflict
}
