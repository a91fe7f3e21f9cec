// Package shardtest starts a real shard, for the tests of what talks to one.
package shardtest

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard"
)

// Shard is a running root shard. It stops with the test.
type Shard struct {
	wire.Replica
	// Dir is its data folder.
	Dir string
}

// Start starts a shard in a new folder.
func Start(tb testing.TB, options ...func(*shard.Config)) Shard {
	tb.Helper()
	dir := testkit.Dir(tb)
	folder, err := cluster.OpenFolder(dir)
	testkit.Must(tb, err)
	testkit.Must(tb, folder.Found())
	folder.Identity.Node = testkit.NodeID
	config := shard.Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: testkit.Logger(tb), Metrics: prometheus.NewRegistry()}
	for _, option := range options {
		option(&config)
	}
	root, err := shard.Open(tb.Context(), config)
	testkit.Must(tb, err)
	tb.Cleanup(func() {
		testkit.Must(tb, root.Close())
		testkit.Must(tb, folder.Close())
	})
	return Shard{Replica: root, Dir: dir}
}
