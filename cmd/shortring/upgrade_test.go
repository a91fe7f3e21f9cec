package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// releases names, for each released format, the commit that the tests of upgrades build and start from.
var releases = []struct {
	format int
	commit string
}{
	{format: 1, commit: "74a414e"},
}

// release is an earlier version of shortring, ready to run.
type release struct {
	format int
	// version is what the release's nodes show in status.
	version string
	binary  string
}

// forEachRelease runs a test once for each release, in parallel.
func forEachRelease(t *testing.T, test func(t *testing.T, old release)) {
	t.Helper()
	for _, r := range releases {
		t.Run(fmt.Sprint("from format ", r.format), func(t *testing.T) {
			t.Parallel()
			test(t, release{format: r.format, version: r.commit, binary: testkit.ReleasedBinary(t, r.commit)})
		})
	}
}

// upgradeFlags returns the flags of a node that serves HTTP in a test of upgrades. The node keeps its HTTP address
// over restarts, and its short URLs are the same as every other node's.
func upgradeFlags(t *testing.T) []string {
	t.Helper()
	return []string{"--listen", testkit.OwnAddress(t), "--base-url", "https://go.example.com"}
}

// upgradeBoxFlags returns upgradeFlags for a node that also stores links. Its limit on files is so low that some
// links are in the tree and the others in the pack.
func upgradeBoxFlags(t *testing.T) []string {
	t.Helper()
	return append(upgradeFlags(t), "--loose-limit", "30")
}

// takeBackup takes a backup through a node, with that node's own binary, and returns the backup's file.
func takeBackup(t *testing.T, node *process, adminToken string) string {
	t.Helper()
	file := filepath.Join(testkit.Dir(t), "backup")
	node.runWith(node.Program, "backup", file, "--server", node.URL, "--token", adminToken).says(t, 0, "is a whole backup")
	return file
}

// startRestored restores a backup with the current binary, and starts a node on it. The node is a new cluster, so it
// leaves alone the cluster that the backup came from.
func startRestored(t *testing.T, file string) *process {
	t.Helper()
	node := newProcess(t, append([]string{"serve"}, upgradeBoxFlags(t)...)...)
	node.Program = currentBinary
	node.runWith(currentBinary, "restore", file, "--as-new-cluster").says(t, 0, "Restored prefix a")
	node.Start()
	return node
}

// rollingUpgrade is a cluster of three boxes and a router that is upgraded a node at a time while it is under load.
type rollingUpgrade struct {
	*trio
	t      *testing.T
	old    release
	router *process
	site   *site
	load   *siteLoad
}

// startRollingUpgrade starts a cluster of the old release, fills it, and puts it under load.
func startRollingUpgrade(t *testing.T, old release) *rollingUpgrade {
	t.Helper()
	useBinary(t, old.binary)
	defer useBinary(t, currentBinary)
	u := &rollingUpgrade{trio: startAlone(t, upgradeBoxFlags(t)...), t: t, old: old}
	for range 2 {
		u.addReplica(u.startBox(upgradeBoxFlags(t)...), false)
	}
	u.router = u.startRouter(upgradeFlags(t)...)
	u.site = fillSite(t, u.boxes[0])
	for _, node := range u.nodes() {
		u.awaitHealthyStatus(node)
		u.site.awaitAccounts(node)
	}
	u.load = startSiteLoad(u.site, u.nodes()...)
	return u
}

// nodes returns the three boxes and then the router.
func (u *rollingUpgrade) nodes() []*process {
	return append(slices.Clone(u.boxes), u.router)
}

// upgrade restarts a node on the current binary.
func (u *rollingUpgrade) upgrade(node *process) {
	u.t.Helper()
	u.restart(node, currentBinary)
	u.awaitVersions(node)
}

// restart does for one node what the section "Upgrade" of docs/operations.md says. It stops the node with SIGTERM,
// starts a binary on the same folder and addresses, and waits until status says that the cluster is healthy. The load
// goes on through the other nodes meanwhile.
func (u *rollingUpgrade) restart(node *process, binary string) {
	u.t.Helper()
	u.load.takeOut(node)
	node.Stop()
	u.load.awaitProgress()

	node.Program = binary
	node.Start()
	node.Await("it is ready", func() bool { return dial(u.t, node.URL).get("/readyz").status == http.StatusOK })
	u.load.putBack(node)
	u.awaitHealthyStatus(node)
	u.load.awaitProgress()
}

// awaitHealthyStatus waits until the command status, asked of a node, says that the cluster is healthy.
func (u *rollingUpgrade) awaitHealthyStatus(node *process) {
	u.t.Helper()
	u.awaitStatusSays(node, "is healthy")
}

// awaitStatusSays waits until the command status, asked of a node, prints a text.
func (u *rollingUpgrade) awaitStatusSays(node *process, text string) {
	u.t.Helper()
	node.Await("status says "+text, func() bool {
		time.Sleep(50 * time.Millisecond) // Each try costs every replica a call.
		return strings.Contains(runAt(u.t.Context(), node.URL, u.token, "status").stdout, text)
	})
}

// awaitVersions waits until status, asked of a node, shows every node alive and with the version of its binary.
func (u *rollingUpgrade) awaitVersions(asked *process) {
	u.t.Helper()
	client := u.clientOf(asked)
	for _, node := range u.nodes() {
		want := buildVersion().Version
		if node.Program == u.old.binary {
			want = u.old.version
		}
		asked.Await("status shows the version "+want+" for node "+node.Node, func() bool {
			status, _ := client.Status(u.t.Context()) // After an error the status has no nodes.
			return slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return n.ID == node.Node && n.Alive && n.Version == want })
		})
	}
}

// runWithLeader makes a box the leader of the root, and lets the load run while that box leads. No command transfers
// leadership, but a leader does so when it stops. So any other leader is restarted, on the binary that it already has.
func (u *rollingUpgrade) runWithLeader(box *process) {
	u.t.Helper()
	const maxTries = 20
	for range maxTries {
		leader, _ := u.awaitKeepingUp()
		if leader != box {
			u.restart(leader, leader.Program)
			continue
		}
		u.load.awaitProgress()
		u.site.awaitClicks(box)
		if isLeader(u.t, box) {
			return
		}
	}
	u.t.Fatalf("node %s did not become the leader in %d tries", box.Node, maxTries)
}

// checkBackup takes a backup through a node while the load goes on, and restores it with the current binary. The
// restored node must have all that was acknowledged before the backup began.
func (u *rollingUpgrade) checkBackup(node *process) {
	u.t.Helper()
	before := u.site.awaitClicks(node)
	file := takeBackup(u.t, node, u.token)
	u.load.awaitProgress() // The writes that were under way during the backup have been acknowledged after this.
	restored := startRestored(u.t, file)
	u.site.checkBetween(restored, before, u.site.snapshot())
	restored.Stop()
}

func TestAClusterUpgradesANodeAtATimeUnderLoad(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, old release) { //nolint:thelper // This function is the test itself.
		u := startRollingUpgrade(t, old)
		// A leader that stops prefers the replicas that were added first, so these two are the quickest to make leaders.
		first, second, third := u.boxes[0], u.boxes[1], u.boxes[2]
		u.checkBackup(first) // The manual's first step is a backup.

		// A new leader has two old followers.
		u.upgrade(first)
		u.runWithLeader(first)
		u.checkWaitsFor(first, second, third, u.router)
		u.checkMixedQueries(first)
		u.checkBackup(first)

		// An old leader has two new followers.
		u.upgrade(third)
		u.runWithLeader(second)
		u.checkMixedQueries(third)
		u.checkBackup(third)

		// Only the router is old.
		u.upgrade(second)
		u.site.awaitClicks(u.router)
		u.checkWaitsFor(second, u.router)

		// Every node is new, so the cluster moves to the latest format while the load goes on.
		u.upgrade(u.router)
		u.awaitLatestFormat()
		u.load.awaitProgress()
		u.load.stop()
		for _, node := range u.nodes() {
			u.site.check(node)
		}
		u.checkNewQueries()
		u.checkAccountsChange()
		u.checkRefusesOldRouter()

		// The nodes answer from the leader's folder, so only check shows damage in a follower's.
		eachOf(u.nodes(), (*process).Stop)
		for _, box := range u.boxes {
			box.runWith(currentBinary, "check").says(t, 0)
		}
		eachOf(u.nodes(), u.checkOldReleaseRefuses)
	})
}

// startFirstRelease starts a node and a router of the first release. The client calls that router as the admin.
func startFirstRelease(t *testing.T) (box, router *process, client *api.Client) {
	t.Helper()
	useBinary(t, testkit.ReleasedBinary(t, releases[0].commit))
	cluster := startAlone(t, upgradeFlags(t)...)
	box = cluster.boxes[0]
	router = cluster.startRouter(upgradeFlags(t)...)
	client = api.NewClient(router.URL, box.AdminToken())
	t.Cleanup(client.Close)
	return box, router, client
}

// upgradeNode restarts a node with the current binary, and waits until it is ready.
func upgradeNode(t *testing.T, node *process) {
	t.Helper()
	node.Stop()
	node.Program = currentBinary
	node.Start()
	node.Await("it is ready", func() bool { return dial(t, node.URL).get("/readyz").status == http.StatusOK })
}
