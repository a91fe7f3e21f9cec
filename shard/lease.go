package shard

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"shortring/internal/bucket"
	"shortring/internal/wire"
)

// sharedBuckets limits how many rate-limit buckets the root's leader keeps. Past that number it forgets the
// fullest buckets, so those limits become looser and nobody is refused for it.
const sharedBuckets = 1 << 17

// rateBuckets implements wire.RateLeases. It holds the buckets of the rate limits that routers share.
// They live in the memory of the root's leader, so a new leader begins with full ones.
type rateBuckets struct {
	mayAnswer func() error

	made    sync.Once
	seed    maphash.Seed
	buckets *bucket.Table
}

// Lease implements wire.Shard.
func (b *rateBuckets) Lease(_ context.Context, asked []wire.Lease) ([]wire.Grant, error) {
	if err := b.mayAnswer(); err != nil {
		return nil, err
	}
	b.made.Do(func() {
		b.seed = maphash.MakeSeed()
		b.buckets = bucket.NewTable(sharedBuckets)
	})
	grants := make([]wire.Grant, len(asked))
	now := time.Now()
	for i, lease := range asked {
		name := maphash.String(b.seed, lease.Bucket)
		grants[i].Tokens, grants[i].Left = b.buckets.Lend(name, lease.Rate, now, lease.Owed, lease.Wanted)
	}
	return grants, nil
}
