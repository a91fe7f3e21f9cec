package links

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/service/accounts"
	"shortring/router/internal/shards"
)

// prefixDown is a store in which the keys of one prefix cannot be read.
type prefixDown struct {
	wire.Records
	prefix byte
}

func (w prefixDown) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	results, err := w.Records.Get(ctx, keys)
	for i := range results {
		if keys[i][0] == w.prefix {
			results[i] = wire.Result{Err: wire.ErrUnavailable}
		}
	}
	return results, err
}

// noClicks makes a Store out of plain records. It has no cache, and no click totals for any link.
type noClicks struct{ wire.Records }

func (noClicks) Invalidate(string, uint64) {}

func (noClicks) ReadRows(context.Context, wire.RowQuery) ([]table.Row, error) {
	return nil, nil
}

func (noClicks) Summaries(_ context.Context, keys []string) []*clicks.Summary {
	return make([]*clicks.Summary, len(keys))
}

// newTestService returns the Service of a router whose catalog has the prefixes a and b in the given states, and a
// caller who is an admin.
func newTestService(t *testing.T, store wire.Records, a, b cluster.PrefixState) (*Service, Caller) {
	t.Helper()
	catalog := &cluster.Catalog{Version: cluster.Version{Revision: 1}, HashKey: []byte("key"), Prefixes: map[string]cluster.Prefix{}}
	catalog.SetState('a', a, time.Now())
	catalog.SetState('b', b, time.Now())
	var held cluster.Copy
	held.Adopt(catalog)
	service := New(Config{
		Store: noClicks{store}, Catalog: &held, Screen: &blocks.Screen{Catalog: &held},
		Accounts: &accounts.Service{Shards: shards.New(&wire.Directory{}, &held, testkit.Logger(t), prometheus.NewRegistry())},
		Clock:    time.Now, Metrics: prometheus.NewRegistry(),
	})
	admin := access.User{ID: "u1", Role: access.Admin}
	return service, Caller{User: admin, Site: Site{domains: hosts.NewTable(&cluster.Catalog{})}}
}

// createIdempotent creates a link on a new Service, always with the same fields and the same idempotency key.
func createIdempotent(t *testing.T, store wire.Records, a, b cluster.PrefixState) (api.Link, error) {
	t.Helper()
	service, caller := newTestService(t, store, a, b)
	made, _, err := service.Create(t.Context(), caller, api.NewLink{LongURL: "https://example.com/"}, "order-1")
	return made, err
}

func TestRetryOnARouterWithAnOlderCatalogFindsItsLink(t *testing.T) {
	store := shardtest.Start(t)
	first, err := createIdempotent(t, store, cluster.Sealed, cluster.Open)
	testkit.Must(t, err)
	retry, err := createIdempotent(t, store, cluster.Open, cluster.Standby)
	testkit.Must(t, err)
	testkit.Equal(t, "the retry's key", retry.Key, first.Key)
}

func TestStandbyThatIsDownHoldsUpNoCreate(t *testing.T) {
	made, err := createIdempotent(t, prefixDown{Records: shardtest.Start(t), prefix: 'b'}, cluster.Open, cluster.Standby)
	testkit.Must(t, err)
	testkit.Equal(t, "prefix", made.Key[0], 'a')
}
