package shards_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/peers"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/shards"
)

var badges = table.Declare(table.Table{
	ID: 0xe1, Name: "badges", Format: format.Tables, Mirrored: true, Validate: func(table.Row) error { return nil },
})

// testCluster is a real root on a node of its own, which routers reach over the cluster's network.
type testCluster struct {
	t       *testing.T
	root    *watchedRoot
	catalog *cluster.Catalog
	secret  string
	// seed is the address of the node that was started last.
	seed     []string
	stopRoot func()
}

// watchedRoot counts the updates of the mirror that hold all rows.
type watchedRoot struct {
	wire.Shard
	fullUpdates atomic.Int32
}

func (r *watchedRoot) Mirror(ctx context.Context, request wire.MirrorRequest) (mirror.Update, error) {
	update, err := r.Shard.Mirror(ctx, request)
	if update.Full {
		r.fullUpdates.Add(1)
	}
	return update, err
}

// startCluster serves a root, and gives it a catalog with a format. A catalog of format 1 has the number 0.
func startCluster(t *testing.T, root wire.Shard, number format.Number) *testCluster {
	t.Helper()
	c := &testCluster{t: t, root: &watchedRoot{Shard: root}, secret: cluster.NewSecret()}
	c.catalog = cluster.NewCatalog(testkit.NodeID)
	c.catalog.Format = number
	testkit.Must(t, wire.WriteCatalog(t.Context(), c.root, c.catalog))
	_, _, c.stopRoot = c.startNode(testkit.NodeID, func(streams context.Context, calls *http.ServeMux) {
		wire.Serve(streams, calls, c.root)
	})
	return c
}

// startNode starts a node that has the first catalog. serve adds its handlers.
func (c *testCluster) startNode(id string, serve func(context.Context, *http.ServeMux)) (*peers.Node, *cluster.Copy, func()) {
	t := c.t
	t.Helper()
	folder, err := cluster.OpenFolder(testkit.Dir(t))
	testkit.Must(t, err)
	folder.Identity = cluster.Identity{Cluster: "test", Node: id}
	testkit.Must(t, folder.WriteLine(cluster.SecretFile, c.secret))
	secret, err := cluster.ReadSecret(folder.Path(cluster.SecretFile))
	testkit.Must(t, err)
	catalog := &cluster.Copy{}
	catalog.Adopt(c.catalog)
	node, err := peers.Listen(peers.Config{
		Folder: folder, Catalog: catalog, Secret: secret, Listen: "127.0.0.1:0", Seeds: c.seed,
		Router: id != testkit.NodeID, Reads: format.Latest, Logger: testkit.Logger(t),
	})
	testkit.Must(t, err)
	stop := sync.OnceFunc(func() { testkit.Must(t, errors.Join(node.Close(), folder.Close())) })
	t.Cleanup(stop)
	calls := http.NewServeMux()
	serve(node.Stopping(), calls)
	testkit.Must(t, node.Start(calls))
	c.seed = []string{node.Self().Address.String()}
	return node, catalog, stop
}

func (c *testCluster) startRouter() *shards.Set {
	c.t.Helper()
	held := &mirror.Copy{}
	node, catalog, _ := c.startNode(cluster.NewID(), func(streams context.Context, calls *http.ServeMux) {
		wire.ServeMirror(streams, calls, held)
	})
	nodes := &wire.Directory{Self: node.Self(), Peers: node, Mirror: held}
	set := shards.New(nodes, catalog, testkit.Logger(c.t), prometheus.NewRegistry())
	set.Start(func(string, uint64) {})
	c.t.Cleanup(set.Close)
	return set
}

// startConnectedRouter returns a router once it gets the root's change stream.
func (c *testCluster) startConnectedRouter() *shards.Set {
	c.t.Helper()
	set := c.startRouter()
	testkit.Eventually(c.t, "the router gets the change stream", func() bool { return set.StreamID(cluster.Root) != 0 })
	return set
}

func setBadge(value string) table.Change {
	return table.Change{Write: []table.Row{{Key: badges.Key("b"), Value: []byte(value)}}}
}

func badgeOn(router *shards.Set) string {
	return string(router.Mirror().Get(badges.Key("b")).Value)
}

func TestRouterHasItsOwnChangeAtOnceAndHearsOfAnothers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, shardtest.Start(t), format.Latest)
	writer, other := c.startConnectedRouter(), c.startConnectedRouter()
	for _, value := range []string{"added", "edited", "", "added again"} {
		testkit.Must(t, writer.ChangeRows(t.Context(), setBadge(value)))
		testkit.Equal(t, "the row on the router that changed it", badgeOn(writer), value)
		testkit.Eventually(t, "the other router has the change", func() bool { return badgeOn(other) == value })
	}

	fullUpdates := c.root.fullUpdates.Load()
	testkit.Must(t, c.root.ChangeRows(t.Context(), wire.RowChange{Change: setBadge("last")}))
	testkit.Must(t, other.RefreshMirror(t.Context()))
	testkit.Equal(t, "the row after a refresh", badgeOn(other), "last")
	testkit.Equal(t, "further updates that hold all rows", c.root.fullUpdates.Load()-fullUpdates, 0)
}

func TestRouterGetsItsCopyFromAnotherRouterWhileTheRootIsDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t, shardtest.Start(t), format.Latest)
	first := c.startConnectedRouter()
	testkit.Must(t, first.ChangeRows(t.Context(), setBadge("added")))
	c.stopRoot()
	late := c.startRouter()
	testkit.Eventually(t, "the late router has the row", func() bool { return badgeOn(late) == "added" })
	testkit.Equal(t, "its version", late.Mirror().Version, first.Mirror().Version)
}

func TestOnlyWhatFormat1CannotStoreWaitsForTheUpgrade(t *testing.T) {
	t.Parallel()
	later, err := link.Decode("later", []byte("https://example.com/\n"+`{"rev":1,"state":"active","options":{"added":1}}`))
	testkit.Must(t, err)
	plain := func(key string, revision uint64) link.Record {
		return link.Record{Key: key, URL: "https://example.com/", Revision: revision, State: link.Active}
	}
	for number, refusal := range map[format.Number]error{0: wire.ErrUpgrading, format.Latest: nil} {
		c := startCluster(t, shardtest.Start(t), number)
		router := c.startConnectedRouter()
		results, err := router.Put(t.Context(), wire.Writes(plain("first", 1), later, plain("absent", 2), plain("last", 1)))
		testkit.Must(t, err)
		for i, want := range []error{nil, refusal, wire.ErrAbsent, nil} {
			if !errors.Is(results[i].Err, want) {
				t.Errorf("with format %d, write %d: %v, want %v", number, i, results[i].Err, want)
			}
		}
		_, err = wire.Get(t.Context(), c.root, later.Key)
		testkit.Equal(t, "the record with the added field is stored", err == nil, refusal == nil)
		if err := router.ChangeRows(t.Context(), setBadge("added")); !errors.Is(err, refusal) {
			t.Errorf("with format %d, a change of rows: %v, want %v", number, err, refusal)
		}
	}
}
