package main

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

func writeSecretFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(testkit.Dir(t), "secret")
	testkit.Must(t, os.WriteFile(path, []byte(rand.Text()+"\n"), 0o600))
	return path
}

func joinArgs(command, seed, secretFile string) []string {
	return []string{command, "--cluster-listen", anyPort, "--metrics-listen", anyPort, "--join", seed, "--secret-file", secretFile}
}

func TestNodesStartInAnyOrder(t *testing.T) {
	t.Parallel()
	secret, rootAddress := writeSecretFile(t), testkit.OwnAddress(t)
	router := startDaemon(t, joinArgs("router", rootAddress, secret)...)
	// The only node that this shard is told to join is running, but does not belong to a cluster yet.
	shard := startDaemon(t, append(joinArgs("shard", router.ClusterAddress, secret), "--prefix", "b")...)
	visitor := dial(t, router.URL)
	for _, path := range []string{"/readyz", "/a-link"} {
		testkit.Equal(t, path+" before there is a root", visitor.get(path).status, sightUnavailable.status)
	}

	root := startDaemon(t, "shard", "--cluster-listen", rootAddress, "--secret-file", secret)
	c := &testCluster{tb: t, root: root, router: router}
	c.beginJoin("b", shard)
	c.awaitState("b", cluster.Standby)
	front := edgeOf(t, c, router)
	for _, key := range []string{"a-link", "b-link"} {
		front.create(key)
		front.want(key, sightOf(key))
	}

	if _, err := os.Stat(root.Path("data/" + cluster.SecretFile)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the root has a secret in its folder that is not its cluster's (%v)", err)
	}
}

func TestNodesComeBackOnNewAddresses(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*process){"kill": (*process).Kill, "stop": (*process).Stop} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t)
			shard := c.addPrefix("b")
			edgeOf(t, c, c.router).create("a-link", "b-link")
			// The root moves first, so from then on every --join names an address where nothing listens.
			nodes := []*process{c.root, shard, c.router}
			for i, node := range nodes {
				awaitSavedPeers(node, nodes[(i+1)%3], nodes[(i+2)%3])
				end(node)
				node.SetFlag("--cluster-listen", testkit.OwnAddress(t))
				node.Start()

				front := edgeOf(t, c, c.router)
				for _, peer := range nodes {
					front.awaitGossip(peer, true)
				}
				for _, key := range []string{"a-link", "b-link"} {
					front.edit(key, node.Node)
					front.want(key, sightOf(node.Node))
				}
			}
		})
	}
}
