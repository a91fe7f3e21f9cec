package router

import (
	"context"

	"shortring/internal/wire"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/shards"
)

// chargedStore is the shards as the operations on links see them. Each call is charged with the records that it fetches.
type chargedStore struct{ *shards.Set }

func (s chargedStore) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	return budget.Get(ctx, s.Set, keys)
}

func (s chargedStore) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	return budget.Put(ctx, s.Set, writes)
}
