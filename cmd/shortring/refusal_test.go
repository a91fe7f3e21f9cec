package main

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// wantFailedStart waits for a daemon to exit with a failure, and checks that the end of its log holds the words.
func wantFailedStart(t *testing.T, node *process, words string) {
	t.Helper()
	testkit.Equal(t, "the exit code", node.Wait(), exitFailure)
	logs := node.Logs()
	if last := logs[max(0, strings.LastIndex(logs, "level=")):]; !strings.Contains(last, words) {
		t.Errorf("it ended with %q, which lacks %q", last, words)
	}
}

func TestMisfitNodeIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	seed, secret := c.root.ClusterAddress, c.root.Path("data/"+cluster.SecretFile)
	foreign, unjoined := startDaemon(t, "serve"), testkit.Dir(t)
	foreign.Stop()
	foreignData := foreign.Path("data")

	for _, misfit := range []struct {
		words string
		args  []string
	}{
		{"another cluster secret", append(joinArgs("router", seed, writeSecretFile(t)), "--data", unjoined)},
		{"needs --join", []string{"router", "--cluster-listen", anyPort, "--secret-file", secret, "--data", unjoined}},
		{"is a router's", append(joinArgs("shard", seed, secret), "--data", unjoined)},
		{"data folder belongs to another cluster", append(joinArgs("shard", seed, secret), "--data", foreignData)},
		{"give the router a folder of its own", append(joinArgs("router", seed, secret), "--data", foreignData)},
		{"holds the shard of prefix a, not b", append(joinArgs("shard", seed, secret), "--data", foreignData, "--prefix", "b")},
	} {
		node := newProcess(t, misfit.args...)
		node.Spawn()
		wantFailedStart(t, node, misfit.words)
	}

	status, err := c.client().Status(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "nodes in the cluster", len(status.Nodes), 1)
	// A start with the wrong secret has left the folder usable with the right secret.
	c.startRouter("--data", unjoined)
}

// A start that fails must not found a cluster. The operator's next try may add the --join that this one lacked, and a
// folder that had founded a cluster would then be refused.
func TestUnusableClusterAddressFoundsNothing(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", anyPort)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, taken.Close()) }()
	for words, flags := range map[string][]string{
		"say with --advertise":     {"0.0.0.0:0"},
		"address already in use":   {taken.Addr().String()},
		"--cluster-listen: port 6": {"127.0.0.1:65535"},
		"--advertise: port 0":      {anyPort, "--advertise", anyPort},
	} {
		node := newProcess(t, slices.Concat([]string{"shard", "--cluster-listen"}, flags)...)
		node.Spawn()
		wantFailedStart(t, node, words)
		if _, err := os.Stat(node.Path("data/FORMAT")); err == nil {
			t.Errorf("%q founded a cluster", node.Args)
		}
	}
}

func TestCopyOfARunningNodesFolderIsRefused(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	shard, front := c.addPrefix("b"), edgeOf(t, c, c.router)
	shard.Stop()
	twin := c.newMember("shard")
	testkit.Must(t, os.CopyFS(twin.Path("data"), os.DirFS(shard.Path("data"))))
	shard.Start()
	front.create("b-after-the-copy")
	words := "is already running at " + shard.ClusterAddress

	twin.Spawn()
	wantFailedStart(t, twin, words)

	// While the root hangs, no node can refuse the copy at its start. The copy must exit once it learns of the
	// original, and not wait for the original to stop.
	c.root.Hang()
	twin.Start()
	c.root.Resume()
	wantFailedStart(t, twin, words)
	front.want("b-after-the-copy", sightOf("b-after-the-copy"))
}
