package router_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
	"shortring/shard"
)

// startSwept calls store, which must put a link that expired long ago. It returns a shard that has swept that link, and
// a router for the shard.
func startSwept(t *testing.T, key string, store func(wire.Records)) (wire.Records, *routertest.Node) {
	t.Helper()
	folder, err := cluster.OpenFolder(testkit.Dir(t))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, folder.Close()) })
	testkit.Must(t, folder.Found())
	folder.Identity.Node = testkit.NodeID
	open := func(keepExpired time.Duration) wire.Replica {
		root, err := shard.Open(t.Context(), shard.Config{
			Folder: folder, Catalog: &cluster.Copy{}, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry(), KeepExpired: keepExpired,
		})
		testkit.Must(t, err)
		return root
	}
	root := open(0)
	store(root)
	testkit.Must(t, root.Close())

	root = open(time.Hour)
	root.BeginDuties() // The leader's duties include the sweep.
	t.Cleanup(func() { testkit.Must(t, root.Close()) })
	node := routertest.Start(t, root)
	testkit.Eventually(t, "the link is swept", func() bool {
		record, err := wire.Get(t.Context(), root, key)
		return err == nil && record.Swept
	})
	return root, node
}

func TestTheFallbackOutlastsTheSweep(t *testing.T) {
	_, node := startSwept(t, "sale", func(root wire.Records) {
		longAgo := link.Stamp(time.Now().AddDate(-1, 0, 0))
		_, err := wire.Put(t.Context(), root, link.Record{
			Key: "sale", URL: "https://example.com/sale", Revision: 1, State: link.Active, Created: longAgo,
			Settings: link.Settings{Expires: longAgo, Options: link.Options{ExpiredURL: "https://example.com/over", ForwardPath: true}},
		})
		testkit.Must(t, err)
	})
	for _, path := range []string{"/sale", "/sale/shoes"} {
		testkit.Equal(t, path, node.Visit(path).Header.Get("Location"), "https://example.com/over")
	}
	testkit.Must(t, node.Client.DeleteLink(t.Context(), "sale"))
	testkit.Equal(t, "once its owner deletes it", node.Visit("/sale").Status, http.StatusGone)
}
