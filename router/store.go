package router

import (
	"context"

	"shortring/internal/wire"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/shards"
	"shortring/router/internal/visit/cache"
)

// linkStore is the store through which this router changes links. It charges each call's budget with the records that
// the call fetches, and it invalidates the cached copy of each key that it writes.
type linkStore struct {
	*shards.Set
	cache *cache.Cache
}

// Get implements wire.Records.
func (s linkStore) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	return budget.Get(ctx, s.Set, keys)
}

// Put implements wire.Records. An edit must show at once on the router that took it, so Put does not wait for the
// change stream. It invalidates the keys whatever the outcome is, because a write that failed may have been stored.
func (s linkStore) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	results, err := budget.Put(ctx, s.Set, writes)
	for i := range writes {
		s.Invalidate(writes[i].Key, writes[i].Revision)
	}
	return results, err
}

// Invalidate makes the cache forget what it knew of a key before the key reached this revision.
func (s linkStore) Invalidate(key string, revision uint64) {
	s.cache.Invalidate(key, revision)
}
