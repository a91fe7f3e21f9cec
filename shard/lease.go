package shard

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"shortring/internal/bucket"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// sharedBuckets is far more than there can be tokens in use at one time.
const sharedBuckets = 1 << 17

// lender holds the buckets of rate limits that routers share. A new leader begins with full ones.
type lender struct {
	made    sync.Once
	seed    maphash.Seed
	buckets *bucket.Table
}

// Lease implements wire.Shard.
func (s *replica) Lease(_ context.Context, asked []wire.Lease) ([]wire.Grant, error) {
	if s.prefix != cluster.Root {
		return nil, wire.ErrMoved
	}
	if _, _, err := s.lead(); err != nil {
		return nil, err
	}
	l := &s.lender
	l.made.Do(func() { l.seed, l.buckets = maphash.MakeSeed(), bucket.NewTable(sharedBuckets) })
	grants, now := make([]wire.Grant, len(asked)), time.Now()
	for i, lease := range asked {
		grants[i].Tokens, grants[i].Left = l.buckets.Lend(maphash.String(l.seed, lease.Bucket), lease.Rate, now, lease.Owed, lease.Wanted)
	}
	return grants, nil
}
