package wire

import (
	"context"
	"errors"

	"shortring/internal/link"
)

// Answer is a Result, decoded.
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
		if answers[i].Err = err; err == nil {
			answers[i].Err = results[i].Err
		}
		if answers[i].Err == nil {
			answers[i].Record, answers[i].Err = link.Decode(key, results[i].Data)
		}
	}
	return answers
}

// Put stores one record. With ErrConflict it returns the record that stands in the way.
func Put(ctx context.Context, shard Records, record link.Record) (link.Record, error) {
	answer := PutAll(ctx, shard, []link.Record{record})[0]
	return answer.Record, answer.Err
}

// PutAll stores records, and answers each as Put does.
func PutAll(ctx context.Context, shard Records, records []link.Record) []Answer {
	results, err := shard.Put(ctx, records)
	answers := make([]Answer, len(records))
	for i, record := range records {
		if answers[i] = (Answer{Record: record, Err: err}); err == nil {
			answers[i].Err = results[i].Err
		}
		if errors.Is(answers[i].Err, ErrConflict) {
			var decodeErr error
			if answers[i].Record, decodeErr = link.Decode(record.Key, results[i].Data); decodeErr != nil {
				answers[i].Err = decodeErr
			}
		}
	}
	return answers
}
