package budget

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"shortring/internal/api"
	"shortring/internal/wire"
)

const (
	// keysPerRead bounds what has been fetched before it can be charged.
	keysPerRead = 250

	// freeRecordBytes is the size up to which a record is covered by what every call is charged at its start.
	freeRecordBytes = 1 << 10

	// recordCopies counts a record as it is decoded, and again in the reply.
	recordCopies = 2
)

var errNoRoomForLink = api.Errorf(http.StatusServiceUnavailable,
	"the links of this call are too large to hold at once; send this one again in a call with fewer")

// Get reads records, and charges the call with them. A short list of keys can name many large links.
// Those for which there is no room get a refusal of their own, so a bulk call still does the rest.
func Get(ctx context.Context, store wire.Records, keys []string) ([]wire.Result, error) {
	results := make([]wire.Result, 0, len(keys))
	for part := range slices.Chunk(keys, keysPerRead) {
		fetched, err := store.Get(ctx, part)
		if err != nil {
			return nil, err
		}
		chargeRecords(ctx, fetched)
		results = append(results, fetched...)
	}
	return results, nil
}

// Put stores records, and charges the call with the stored links that come back for keys that were taken.
func Put(ctx context.Context, store wire.Records, writes []wire.Write) ([]wire.Result, error) {
	results, err := store.Put(ctx, writes)
	for part := range slices.Chunk(results, keysPerRead) {
		chargeRecords(ctx, part)
	}
	return results, err
}

// chargeRecords replaces the large records by a refusal if there is no room for them.
func chargeRecords(ctx context.Context, results []wire.Result) {
	isLarge := func(result wire.Result) bool {
		return len(result.Data) > freeRecordBytes && (result.Err == nil || errors.Is(result.Err, wire.ErrConflict))
	}
	bytes := 0
	for _, result := range results {
		if isLarge(result) {
			bytes += recordCopies * len(result.Data)
		}
	}
	err := Grow(ctx, bytes)
	if err == nil {
		return
	}
	if errors.Is(err, ErrTooLarge) {
		err = errNoRoomForLink
	}
	for i, result := range results {
		if isLarge(result) {
			results[i] = wire.Result{Err: err}
		}
	}
}
