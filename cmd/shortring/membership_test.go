package main

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// refuses runs a command, and fails the test unless the command fails with a message that holds the words.
func (c *trio) refuses(words string, args ...string) {
	c.tb.Helper()
	if command := c.command(args...); command.Wait() != exitFailure || !strings.Contains(command.Logs(), words) {
		c.tb.Fatalf("shortring %q ended with %d and %q, want a failure with %q", args, command.Wait(), command.Logs(), words)
	}
}

func (c *trio) removeReplica(box *process) {
	c.tb.Helper()
	c.run("replica", "remove", "a", box.ClusterAddress)
	c.boxes = slices.DeleteFunc(c.boxes, func(other *process) bool { return other == box })
}

func (c *trio) startShardOfB() *process {
	c.tb.Helper()
	shard := c.newMember("shard", "--prefix", "b")
	shard.Env = append(shard.Env, freezable...)
	shard.Start()
	return shard
}

// awaitB waits until prefix b has its keys, and all its replicas keep up.
func (e edge) awaitB() (b api.Prefix) {
	e.t.Helper()
	e.router.Await("every replica of b keeps up", func() bool {
		time.Sleep(50 * time.Millisecond) // Each try costs every replica a call.
		all, _ := e.admin.Prefixes(e.t.Context())
		if len(all.Items) == 2 {
			b = all.Items[1]
		}
		return b.State == string(cluster.Standby) && keepsUp(b)
	})
	return b
}

func TestPrefixGoesToThreeNodesThoughBothLeadersAreKilled(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t)
	book := &ledger{}
	book.park(t, front.admin, twoBatches)
	nodes := []*process{c.startShardOfB(), c.startShardOfB(), c.startShardOfB()}
	rootLeader, _ := c.awaitHealthy()
	for _, node := range nodes {
		node.freezeAt(1, "handover: stored a batch")
	}
	add := newProcess(t, "prefix", "add", "b", nodes[0].ClusterAddress, nodes[1].Node, nodes[2].Node, "--server", front.router.URL, "--token", c.token)
	add.Spawn()
	var visits atomic.Int64
	stop := keepDoing(t, visitsOf(t, front.router, book.links, &visits))

	// Each of b's first two leaders freezes when it has copied a part of the keys.
	awaitFrozenLeader := func(not *process) (leader *process) {
		add.Await("a leader of b has taken some keys", func() bool {
			i := slices.IndexFunc(nodes, func(node *process) bool { return node != not && strings.Contains(node.Logs(), frozenMark) })
			if i >= 0 {
				leader = nodes[i]
			}
			return i >= 0
		})
		return leader
	}
	first := awaitFrozenLeader(nil)
	first.Kill()
	second := awaitFrozenLeader(first)
	first.Start() // Started earlier, the first leader might win the election again.
	for _, node := range nodes {
		testkit.Must(t, os.RemoveAll(node.Path(freezeFile)))
	}
	rootLeader.Kill()
	for _, node := range nodes {
		if node == second || node != first && strings.Contains(node.Logs(), frozenMark) {
			node.runOn()
		}
	}
	testkit.Equal(t, "the exit code of prefix add", add.Wait(), 0)
	rootLeader.Start()
	b := front.awaitB()
	stop()

	book.checkAt(t, front.router, front.admin)
	book.checkFiles(t, "b", nodes...)
	links, records := book.count("b")
	testkit.Equal(t, "b's links and records", [2]int64{b.Fill.Links, b.Fill.Records}, [2]int64{links, records})
	for _, box := range c.boxes {
		box.Await("the root's copy is gone", func() bool { return filesOfPrefix(t, box, "b") == 0 })
	}
}

func TestPrefixMovesUnderWrites(t *testing.T) {
	t.Parallel()
	for _, prefix := range []string{"a", "b"} {
		t.Run(prefix, func(t *testing.T) {
			t.Parallel()
			c := startAlone(t)
			router := c.startRouter()
			from, to := c.boxes[0], c.startBox("--prefix", prefix)
			if prefix == "b" {
				from = c.startShardOfB()
				c.run("prefix", "add", "b", from.Node)
			}
			load := startTraffic(c.edgeOf(t, router), prefix+"-")
			c.run("replica", "add", prefix, to.ClusterAddress)
			load.goesOn()
			c.run("replica", "remove", prefix, from.Node)
			from.Kill() // The command has said that this node is not needed any more.
			load.end()
			load.checkFiles(t, prefix, to)
		})
	}
}

func TestReplicasOfTheRootAreReplacedUnderWrites(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t)
	load := startTraffic(front, "")

	c.addReplica(c.startBox(), false)
	leader, _ := c.awaitKeepingUp()
	c.removeReplica(leader)
	leader.Kill()
	load.goesOn()

	// A node loses its disk, and comes back empty at its old address.
	_, followers := c.awaitKeepingUp()
	wiped := followers[len(followers)-1]
	oldID := wiped.Node
	wiped.Kill()
	testkit.Must(t, os.RemoveAll(wiped.Path("data")))
	wiped.Start()
	root := c.awaitRoot("the old replica is missed", func(root api.Prefix) bool { return strings.Contains(root.Problem, oldID) })
	if wiped.Node == oldID || slices.ContainsFunc(root.Nodes, func(replica api.Replica) bool { return replica.ID == wiped.Node }) {
		t.Fatalf("the empty node %s is taken for a replica: %+v", wiped.Node, root.Nodes)
	}
	c.edgeOf(t, wiped).want("steady-0", sightOf("steady-0"))
	load.goesOn()
	testkit.Equal(t, "its files before it is added", filesOfPrefix(t, wiped, "w"), 0)

	c.run("replica", "add", "a", wiped.ClusterAddress)
	// Of the two nodes with this address, this removes the dead one.
	c.run("replica", "remove", "a", wiped.ClusterAddress)
	c.refuses("several nodes", "replica", "remove", "a", wiped.ClusterAddress)
	leader, followers = c.awaitKeepingUp()
	testkit.Equal(t, "the replicas", 1+len(followers), 3)

	// Two of the three replicas are a majority only if both removed nodes have lost their votes.
	load.excused.Store(true)
	leader.Kill()
	load.end()
	load.checkFiles(t, "", followers...)
}

func TestUnsafeReplicaChangesAreRefused(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	first, router, ofB := c.boxes[0], c.startRouter(), c.startShardOfB()
	c.refuses("the only replica of prefix a that votes", "replica", "remove", "a", first.Node)
	c.refuses("the only replica of prefix a that votes", "replica", "add", "a", first.Node, "--read-only")
	c.refuses("names a router", "replica", "add", "a", router.Node)
	c.refuses("started for prefix b, not a", "replica", "add", "a", ofB.ClusterAddress)
	c.refuses("no replica of prefix a has that id", "replica", "remove", "a", ofB.Node)
	c.refuses("b has no node", "replica", "add", "b", ofB.Node)
	router.Kill()
	ofB.Kill()

	c.addReplica(c.startBox(), false)
	c.addReplica(c.startBox(), false)
	leader, followers := c.awaitHealthy()
	followers[0].Kill()
	for _, needed := range []*process{leader, followers[1]} {
		c.refuses("would have no majority", "replica", "remove", "a", needed.Node)
	}
	c.removeReplica(followers[0])
	_, followers = c.awaitHealthy()
	testkit.Equal(t, "the followers that are left", len(followers), 1)
}

func TestReadOnlyReplicaHasNoVoteUntilItIsGivenOne(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.addReplica(c.startBox(), false)
	c.addReplica(c.startBox(), true)
	readOnly := c.boxes[2]
	book := &traffic{edge: c.edgeOf(t, readOnly)}
	cold := book.makeLinks("cold", 2)

	// The read-only replica and one voter are two of the three nodes, but they must not count as a majority.
	leader, followers := c.awaitHealthy()
	followers[0].Kill()
	c.edgeOf(t, leader).wantNow("unknown", sightUnavailable)
	testkit.Equal(t, "the status of a create", problemStatus(book.tryCreate("refused", "refused")), http.StatusServiceUnavailable)
	leader.Kill()
	followers[0].Start()
	testkit.Equal(t, "the status of a create", problemStatus(c.edgeOf(t, followers[0]).tryCreate("refused", "refused")), http.StatusServiceUnavailable)
	testkit.Must(t, book.visitOnce(cold[0]))
	testkit.Equal(t, "it has led", strings.Contains(readOnly.Logs(), "this node leads"), false)

	leader.Start()
	c.awaitHealthy()
	c.run("replica", "add", "a", readOnly.Node)
	c.boxes[0].Kill()
	book.makeLinks("voted", 2)
	book.want("refused", sightAbsent)
	book.checkAt(t, readOnly, book.admin)
}

func TestRouterReadsFromItsOwnZoneWhileThatIsUp(t *testing.T) {
	t.Parallel()
	c := startAlone(t, "--zone", "home")
	home := c.boxes[0]
	c.addReplica(c.startBox("--zone", "far"), true)
	far, front := c.boxes[1], c.edgeOf(t, c.startRouter("--zone", "far"))
	book := &traffic{edge: front}

	// A replica notices that a file is damaged only when it is asked for that link. So the damage shows which replica
	// the router asked.
	for round := 0; damageFound(t, far) == 0; round++ {
		front.awaitReplicas(2)
		link := book.makeLinks(fmt.Sprint("probe-", round), 1)[0]
		book.checkFiles(t, link.Key, far)
		flipBytes(t, fileOfKey(far, link.Key))
		testkit.Must(t, book.visitOnce(link))
		if round == 20 {
			t.Fatal("the router never asks the replica in its own zone")
		}
	}
	front.cache("probe-0-0", sightOf("probe-0-0"))
	c.edgeOf(t, home).edit("probe-0-0", "edited")
	front.await("probe-0-0", sightOf("edited"))
	front.want("never", sightAbsent)

	for _, loss := range []struct {
		name       string
		begin, end func()
	}{{"paused", far.Hang, far.Resume}, {"killed", far.Kill, far.Start}} {
		front.awaitReplicas(2)
		cold := book.makeLinks(loss.name, 1)[0]
		loss.begin()
		testkit.Must(t, book.visitOnce(cold))
		c.edgeOf(t, home).edit(cold.Key, "edited")
		front.await(cold.Key, sightOf("edited"))
		loss.end()
	}
}
