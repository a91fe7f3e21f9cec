package main

import (
	"slices"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// trio is the usual small cluster: up to three boxes, which each run serve and hold a replica of the root. A box keeps
// its cluster address when it starts again, but its URL changes unless it was given --listen.
type trio struct {
	tb    testing.TB
	boxes []*process
	token string
}

// startAlone returns a trio that has only its first box so far.
func startAlone(tb testing.TB, args ...string) *trio {
	tb.Helper()
	first := startDaemon(tb, slices.Concat([]string{"serve", "--cluster-listen", testkit.OwnAddress(tb), "--metrics-listen", anyPort}, args)...)
	return &trio{tb: tb, boxes: []*process{first}, token: first.AdminToken()}
}

// startTrio returns three boxes that all vote.
func startTrio(tb testing.TB, args ...string) *trio {
	tb.Helper()
	c := startAlone(tb, args...)
	for range 2 {
		c.addReplica(c.startBox(args...), false)
	}
	return c
}

// newMember prepares a daemon that will join any of the boxes.
func (c *trio) newMember(args ...string) *process {
	c.tb.Helper()
	args = slices.Concat(args, []string{"--cluster-listen", testkit.OwnAddress(c.tb), "--metrics-listen", anyPort, "--secret-file", cluster.SecretFile})
	for _, box := range c.boxes {
		args = append(args, "--join", box.ClusterAddress)
	}
	member := newProcess(c.tb, args...)
	writeFile(c.tb, member.Path(cluster.SecretFile), readFile(c.tb, c.secretFile()))
	return member
}

func (c *trio) secretFile() string {
	if i := slices.Index(c.boxes[0].Args, "--secret-file"); i >= 0 {
		return c.boxes[0].Path(c.boxes[0].Args[i+1])
	}
	if i := slices.Index(c.boxes[0].Args, "--data"); i >= 0 {
		return c.boxes[0].Path(c.boxes[0].Args[i+1] + "/" + cluster.SecretFile)
	}
	return c.boxes[0].Path("data/" + cluster.SecretFile)
}

// startBox starts one more box, which has joined the cluster but is not yet a replica.
func (c *trio) startBox(args ...string) *process {
	c.tb.Helper()
	box := c.newMember(append([]string{"serve"}, args...)...)
	box.Start()
	return box
}

// startRouter returns a router that has heard from the root's leader.
func (c *trio) startRouter(args ...string) *process {
	c.tb.Helper()
	router := c.newMember(append([]string{"router"}, args...)...)
	router.Start()
	client := c.clientOf(router)
	router.Await("it reaches the root", func() bool {
		_, err := client.Link(c.tb.Context(), "never-made")
		return problemStatus(err) == 404
	})
	return router
}

// addReplica makes a box a replica of the root, and returns once the box has caught up.
func (c *trio) addReplica(box *process, readOnly bool) {
	c.tb.Helper()
	args := []string{"replica", "add", "a", box.ClusterAddress}
	if readOnly {
		args = append(args, "--read-only")
	}
	c.run(args...)
	c.boxes = append(c.boxes, box)
}

// command runs a command against a box that is running.
func (c *trio) command(args ...string) *process {
	c.tb.Helper()
	command := newProcess(c.tb, slices.Concat(args, []string{"--server", c.running().URL, "--token", c.token})...)
	command.Spawn()
	command.Wait()
	return command
}

// run runs a command against a box that is running, and fails the test if the command fails.
func (c *trio) run(args ...string) {
	c.tb.Helper()
	command := c.command(args...)
	if command.Wait() != 0 {
		c.tb.Fatalf("shortring %q failed: %s", args, command.Logs())
	}
}

func (c *trio) running() *process {
	return c.boxes[slices.IndexFunc(c.boxes, func(box *process) bool { return !box.Ended() })]
}

func (c *trio) clientOf(router *process) *api.Client {
	return router.ClientWith(c.token)
}

func (c *trio) edgeOf(t *testing.T, router *process) edge {
	t.Helper()
	return newEdge(t, router, c.clientOf(router))
}

// awaitRoot asks a running box about the root until the report passes a check, and returns that report.
func (c *trio) awaitRoot(what string, passes func(api.Prefix) bool) (root api.Prefix) {
	c.tb.Helper()
	client := c.clientOf(c.running())
	testkit.Eventually(c.tb, what, func() bool {
		all, err := client.Prefixes(c.tb.Context())
		if err == nil {
			root = all.Items[0]
		}
		if err == nil && passes(root) {
			return true
		}
		time.Sleep(50 * time.Millisecond) // Each try costs every replica a call.
		return false
	})
	return root
}

// awaitHealthy waits until every replica has every write, and returns the leader and the followers.
func (c *trio) awaitHealthy() (leader *process, followers []*process) {
	c.tb.Helper()
	return byRole(c.boxes, c.awaitRoot("the root is healthy", func(root api.Prefix) bool {
		return keepsUp(root) && !slices.ContainsFunc(root.Nodes, func(replica api.Replica) bool { return replica.Applied != root.Nodes[0].Applied })
	}))
}

// awaitKeepingUp waits until the root has a leader and no replica is behind, and returns the leader and the followers.
// Unlike awaitHealthy, it works while the root is being written to.
func (c *trio) awaitKeepingUp() (leader *process, followers []*process) {
	c.tb.Helper()
	return byRole(c.boxes, c.awaitRoot("every replica keeps up", keepsUp))
}

func keepsUp(prefix api.Prefix) bool {
	return prefix.Problem == "" && prefix.Leaving == 0 && slices.ContainsFunc(prefix.Nodes, leads) && !slices.ContainsFunc(prefix.Nodes, func(replica api.Replica) bool {
		return replica.Role == api.RoleBehind || replica.Votes == replica.ReadOnly
	})
}

func leads(replica api.Replica) bool {
	return replica.Role == api.RoleLeader
}

func byRole(nodes []*process, prefix api.Prefix) (leader *process, followers []*process) {
	for _, replica := range prefix.Nodes {
		box := nodes[slices.IndexFunc(nodes, func(node *process) bool { return node.Node == replica.ID })]
		if replica.Role == api.RoleLeader {
			leader = box
		} else {
			followers = append(followers, box)
		}
	}
	return leader, followers
}

func TestThreeBoxesShareTheRoot(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	leader, followers := c.awaitHealthy()
	_, err := c.clientOf(followers[0]).CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/blog", CustomAlias: "blog"}, "")
	testkit.Must(t, err)
	leader.Kill()
	for _, box := range followers {
		testkit.Equal(t, "a visit right after the leader's end", dial(t, box.URL).get("/blog").status, 302)
	}
	_, err = c.clientOf(followers[1]).CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/next"}, "")
	testkit.Must(t, err)
	leader.Start()
	c.awaitHealthy()
}

func isLeader(t *testing.T, box *process) bool {
	t.Helper()
	return scrape(t, box)[`shortring_replica_leader{prefix="a"}`] == 1
}
