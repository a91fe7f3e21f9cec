package main

import (
	"slices"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

const anyPort = proctest.AnyPort

// testCluster is a root shard and one router, each a process, to which a test
// adds more. A node that is started again comes back on new ports.
type testCluster struct {
	tb     testing.TB
	root   *process
	router *process
}

func startCluster(tb testing.TB, rootArgs ...string) *testCluster {
	tb.Helper()
	c := &testCluster{tb: tb}
	c.root = startDaemon(tb, slices.Concat([]string{"shard", "--cluster-listen", anyPort, "--metrics-listen", anyPort}, rootArgs)...)
	c.router = c.startRouter()
	return c
}

// newMember prepares a daemon that will join the root at the root's present address.
func (c *testCluster) newMember(args ...string) *process {
	c.tb.Helper()
	return newProcess(c.tb, append(args,
		"--cluster-listen", anyPort, "--metrics-listen", anyPort,
		"--join", c.root.ClusterAddress, "--secret-file", c.root.Path("data/"+cluster.SecretFile))...)
}

// startRouter returns a router that has the catalog.
func (c *testCluster) startRouter(args ...string) *process {
	c.tb.Helper()
	router := c.newMember(append([]string{"router"}, args...)...)
	router.Start()
	client := c.clientOf(router)
	router.Await("it reaches the root", func() bool {
		status, err := client.Status(c.tb.Context())
		return err == nil && status.Prefixes[0].Fill != nil
	})
	return router
}

// startShard starts a shard that has joined the cluster, but has not yet been given its prefix.
func (c *testCluster) startShard(prefix string, args ...string) *process {
	c.tb.Helper()
	shard := c.newMember(append([]string{"shard", "--prefix", prefix}, args...)...)
	shard.Start()
	return shard
}

// addPrefix starts a shard and gives it a prefix. It returns the shard once the prefix is a standby.
func (c *testCluster) addPrefix(prefix string, args ...string) *process {
	c.tb.Helper()
	shard := c.startShard(prefix, args...)
	c.beginJoin(prefix, shard)
	c.awaitState(prefix, cluster.Standby)
	return shard
}

func (c *testCluster) beginJoin(prefix string, shard *process) {
	c.tb.Helper()
	client := c.client()
	testkit.Eventually(c.tb, "prefix "+prefix+" is added", func() bool {
		_, err := client.AddPrefix(c.tb.Context(), api.NewPrefix{Prefix: prefix, Nodes: []string{shard.Node}})
		return err == nil
	})
}

// awaitState waits until the prefix is in the state, and its shard answers.
func (c *testCluster) awaitState(prefix string, state cluster.PrefixState) {
	c.tb.Helper()
	client := c.client()
	testkit.Eventually(c.tb, "prefix "+prefix+" is "+string(state), func() bool {
		all, _ := client.Prefixes(c.tb.Context())
		return slices.ContainsFunc(all.Items, func(p api.Prefix) bool { return p.Prefix == prefix && p.State == string(state) && p.Fill != nil })
	})
}

// client returns an admin's client of the first router. The client works until that router starts again.
func (c *testCluster) client() *api.Client {
	c.tb.Helper()
	return c.clientOf(c.router)
}

func (c *testCluster) clientOf(router *process) *api.Client {
	c.tb.Helper()
	return router.ClientWith(c.root.AdminToken())
}

func TestServeNodeBecomesTheRootOfACluster(t *testing.T) {
	t.Parallel()
	box := startDaemon(t, "serve")
	made, err := box.Client().CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/blog", CustomAlias: "blog"}, "")
	testkit.Must(t, err)
	testkit.Equal(t, "cluster address without the flag", box.ClusterAddress, "")
	box.Stop()

	box.Args = append(box.Args, "--cluster-listen", anyPort)
	box.Start()
	c := &testCluster{tb: t, root: box, router: box}
	shard := c.addPrefix("b")
	for _, client := range []*api.Client{c.client(), c.clientOf(c.startRouter())} {
		got, err := client.Link(t.Context(), "blog")
		testkit.Must(t, err)
		testkit.Equal(t, "created", got.CreatedAt, made.CreatedAt)
		at, err := client.Locate(t.Context(), "blog")
		testkit.Must(t, err)
		testkit.Equal(t, "node", at.Nodes[0].ID, shard.Node)
	}
}
