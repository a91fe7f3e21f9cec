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
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/policy/blocks"
	"shortring/router/internal/policy/hosts"
)

// without is a store that cannot read one prefix.
type without struct {
	wire.Records
	prefix byte
}

func (w without) Get(ctx context.Context, keys []string) ([]wire.Result, error) {
	results, err := w.Records.Get(ctx, keys)
	for i := range results {
		if keys[i][0] == w.prefix {
			results[i] = wire.Result{Err: wire.ErrUnavailable}
		}
	}
	return results, err
}

// unclicked is a store of links that nobody has visited.
type unclicked struct{ wire.Records }

func (unclicked) Invalidate(string, uint64) {}

func (unclicked) Summaries(_ context.Context, keys []string) []*clicks.Summary {
	return make([]*clicks.Summary, len(keys))
}

// serviceUnder is that of a router whose catalog has a and b in these states. The caller is an admin.
func serviceUnder(t *testing.T, store wire.Records, a, b cluster.PrefixState) (*Service, Caller) {
	t.Helper()
	catalog := &cluster.Catalog{Version: cluster.Version{Revision: 1}, HashKey: []byte("key"), Prefixes: map[string]cluster.Prefix{}}
	catalog.SetState('a', a, time.Now())
	catalog.SetState('b', b, time.Now())
	var held cluster.Copy
	held.Adopt(catalog)
	service := New(Config{Store: unclicked{store}, Catalog: &held, Screen: &blocks.Screen{Catalog: &held}, Clock: time.Now, Metrics: prometheus.NewRegistry()})
	return service, Caller{User: access.User{ID: "u1", Role: access.Admin}, Site: Site{domains: hosts.NewTable(&cluster.Catalog{})}}
}

// createUnder makes one repeatable call.
func createUnder(t *testing.T, store wire.Records, a, b cluster.PrefixState) (api.Link, error) {
	t.Helper()
	service, caller := serviceUnder(t, store, a, b)
	made, _, err := service.Create(t.Context(), caller, api.NewLink{LongURL: "https://example.com/"}, "order-1")
	return made, err
}

func TestRetryOnARouterThatMissedASuccessionFindsItsLink(t *testing.T) {
	store := shardtest.Start(t)
	first, err := createUnder(t, store, cluster.Sealed, cluster.Open)
	testkit.Must(t, err)
	retry, err := createUnder(t, store, cluster.Open, cluster.Standby)
	testkit.Must(t, err)
	testkit.Equal(t, "the retry's key", retry.Key, first.Key)
}

func TestStandbyThatIsDownHoldsUpNoCreate(t *testing.T) {
	made, err := createUnder(t, without{Records: shardtest.Start(t), prefix: 'b'}, cluster.Open, cluster.Standby)
	testkit.Must(t, err)
	testkit.Equal(t, "prefix", made.Key[0], 'a')
}
