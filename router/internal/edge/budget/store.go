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
	// keysPerRead limits the records that are fetched at once, and so the memory that is in use before it is charged.
	keysPerRead = 250

	// A record of up to freeRecordBytes is not charged, because what every call is charged at its start covers it.
	freeRecordBytes = 1 << 10

	// recordCopies is how many copies of a record a call holds: one as it is decoded, and one in the reply.
	recordCopies = 2
)

var errNoRoomForLink = api.Errorf(http.StatusServiceUnavailable,
	"the links of this call are too large to hold at once; send this one again in a call with fewer")

// Get reads records, and charges the call's budget with them, because a short list of keys can name many large links. A
// record for which there is no room gets a refusal of its own, so a bulk call still does the rest.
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

// Put makes writes. A write that conflicts gets the stored record back, and Put charges the call's budget with those.
func Put(ctx context.Context, store wire.Records, writes []wire.Write) ([]wire.Result, error) {
	results, err := store.Put(ctx, writes)
	for part := range slices.Chunk(results, keysPerRead) {
		chargeRecords(ctx, part)
	}
	return results, err
}

// chargeRecords charges the call's budget with the large records. If there is no room, it replaces each by a refusal.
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
