package wire

import (
	"context"
	"errors"

	"shortring/internal/link"
)

// Answer is a Result whose record has been decoded.
type Answer struct {
	Record link.Record
	Err    error
}

// Get reads one record.
func Get(ctx context.Context, shard Records, key string) (link.Record, error) {
	answer := GetAll(ctx, shard, []string{key})[0]
	return answer.Record, answer.Err
}

// GetAll reads records.
func GetAll(ctx context.Context, shard Records, keys []string) []Answer {
	results, err := shard.Get(ctx, keys)
	answers := make([]Answer, len(keys))
	for i, key := range keys {
		answers[i].Err = err
		if err == nil {
			answers[i].Err = results[i].Err
		}
		if answers[i].Err == nil {
			answers[i].Record, answers[i].Err = link.Decode(key, results[i].Data)
		}
	}
	return answers
}

// Put stores one record, not in bulk and with no audit events. With ErrConflict it returns the record that is stored.
func Put(ctx context.Context, shard Records, record link.Record) (link.Record, error) {
	return PutOne(ctx, shard, Write{Record: record})
}

// PutOne stores one write, and returns its record. With ErrConflict it returns the record that is already stored.
func PutOne(ctx context.Context, shard Records, write Write) (link.Record, error) {
	answer := PutAll(ctx, shard, []Write{write})[0]
	return answer.Record, answer.Err
}

// PutAll stores the writes, and returns an answer for each. An answer holds the written record or, with ErrConflict,
// the record that is already stored.
func PutAll(ctx context.Context, shard Records, writes []Write) []Answer {
	results, err := shard.Put(ctx, writes)
	answers := make([]Answer, len(writes))
	for i := range writes {
		answers[i] = Answer{Record: writes[i].Record, Err: err}
		if err == nil {
			answers[i].Err = results[i].Err
		}
		if errors.Is(answers[i].Err, ErrConflict) {
			var decodeErr error
			if answers[i].Record, decodeErr = link.Decode(writes[i].Key, results[i].Data); decodeErr != nil {
				answers[i].Err = decodeErr
			}
		}
	}
	return answers
}
