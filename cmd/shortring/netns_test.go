//go:build linux

package main

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// lan is a network of hosts that a bridge connects. Each host is a network namespace, and the bridge has a namespace
// too, so nothing is added to the machine's own network and no packet can leave the lan.
type lan struct {
	t    *testing.T
	name string
}

func newLAN(t *testing.T) lan {
	t.Helper()
	l := lan{t: t, name: "shortring-" + cluster.NewID()}
	if printed, err := exec.Command(testkit.Program(t, "ip"), "netns", "add", l.name).CombinedOutput(); err != nil {
		testkit.MissingRoot(t, "make a network namespace: "+string(printed))
	}
	t.Cleanup(func() { l.ip("netns", "delete", l.name) })
	l.ip("-n", l.name, "link", "add", "hub", "up", "type", "bridge")
	l.ip("-n", l.name, "link", "add", "island", "up", "type", "bridge")
	return l
}

func (l lan) ip(args ...string) {
	l.t.Helper()
	if printed, err := exec.Command("ip", args...).CombinedOutput(); err != nil {
		l.t.Fatalf("ip %q: %v\n%s", args, err, printed)
	}
}

// addHost makes the host 192.0.2.number.
func (l lan) addHost(number string) {
	l.t.Helper()
	host := l.name + number
	l.ip("netns", "add", host)
	l.t.Cleanup(func() { l.ip("netns", "delete", host) })
	l.ip("-n", l.name, "link", "add", "port"+number, "up", "type", "veth", "peer", "name", "eth0", "netns", host)
	l.ip("-n", host, "address", "add", "192.0.2."+number+"/24", "dev", "eth0")
	l.ip("-n", host, "link", "set", "eth0", "up")
	l.ip("-n", host, "link", "set", "lo", "up")
	l.plug(number)
}

func (l lan) plug(number string) {
	l.t.Helper()
	l.ip("-n", l.name, "link", "set", "port"+number, "master", "hub")
}

// cut disconnects a host. Its packets are dropped at the bridge, so neither end of a connection gets an error.
func (l lan) cut(number string) {
	l.t.Helper()
	l.ip("-n", l.name, "link", "set", "port"+number, "nomaster")
}

// maroon cuts hosts off from the rest, but not from each other.
func (l lan) maroon(numbers ...string) {
	l.t.Helper()
	for _, number := range numbers {
		l.ip("-n", l.name, "link", "set", "port"+number, "master", "island")
	}
}

func (l lan) serve(number string, args ...string) *process {
	l.t.Helper()
	return l.start(number, "serve", args...)
}

// start starts a daemon on a host. The test reaches it at the same URLs after every start, and even when it is cut off.
func (l lan) start(number, command string, args ...string) *process {
	l.t.Helper()
	const public, monitor = "127.0.0.1:8080", "127.0.0.1:9090" // These addresses are on the host's own loopback.
	publicURL, metricsURL := l.tunnel(number, public), l.tunnel(number, monitor)+"/metrics"
	node := newProcess(l.t, slices.Concat([]string{
		"netns", "exec", l.name + number, "shortring", command, "--listen", public, "--metrics-listen", monitor,
		"--cluster-listen", "0.0.0.0:7946", "--advertise", "192.0.2." + number,
	}, args)...)
	node.Program = "ip"
	node.AfterStart = func() { node.URL, node.MetricsURL = publicURL, metricsURL }
	node.Start()
	return node
}

// startTrio returns three boxes that all vote, on hosts 1 to 3, and a router on host 4.
func (l lan) startTrio() (c *trio, router *process) {
	l.t.Helper()
	for _, number := range []string{"1", "2", "3", "4"} {
		l.addHost(number)
	}
	first := l.serve("1")
	c = &trio{tb: l.t, boxes: []*process{first}, token: first.AdminToken()}
	join := []string{"--join", first.ClusterAddress, "--secret-file", c.secretFile()}
	c.addReplica(l.serve("2", join...), false)
	c.addReplica(l.serve("3", join...), false)
	router = l.start("4", "router", join...)
	c.edgeOf(l.t, router).awaitReplicas(3)
	return c, router
}

func hostOf(node *process) string {
	host, _, _ := net.SplitHostPort(node.ClusterAddress)
	return strings.TrimPrefix(host, "192.0.2.")
}

// tunnel relays connections from the test's own loopback to an address inside a host, and returns the URL of the test's
// end.
func (l lan) tunnel(number, inside string) string {
	l.t.Helper()
	listener, err := net.Listen("tcp", anyPort)
	testkit.Must(l.t, err)
	var relays sync.WaitGroup
	l.t.Cleanup(func() {
		testkit.Must(l.t, listener.Close())
		relays.Wait()
	})
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // If the copy fails, both ends see a closed connection.
		_, _ = to.Close(), from.Close()
	}
	relays.Go(func() {
		// The thread is never unlocked, so it ends with this goroutine, and no other goroutine runs in the host's
		// namespace.
		runtime.LockOSThread()
		if err := enterNamespace(l.name + number); err != nil {
			l.t.Error(err)
			return
		}
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			if inner, err := net.Dial("tcp", inside); err == nil {
				relays.Go(func() { relay(outer, inner) })
				relays.Go(func() { relay(inner, outer) })
			} else {
				_ = outer.Close() // The daemon is down.
			}
		}
	})
	return "http://" + listener.Addr().String()
}

func enterNamespace(name string) error {
	namespace, err := os.Open("/var/run/netns/" + name)
	if err != nil {
		return err
	}
	return errors.Join(unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET), namespace.Close())
}

func TestCutLinkHealsByItself(t *testing.T) {
	t.Parallel()
	network := newLAN(t)
	network.addHost("1")
	network.addHost("2")
	root := network.serve("1")
	other := network.serve("2", "--prefix", "b", "--join", root.ClusterAddress, "--secret-file", root.Path("data/"+cluster.SecretFile))
	c := &testCluster{tb: t, root: root, router: root}
	c.beginJoin("b", other)
	c.awaitState("b", cluster.Standby)

	sides := []struct {
		edge
		own, far string
		peer     *process
	}{{edgeOf(t, c, root), "a", "b", other}, {edgeOf(t, c, other), "b", "a", root}}
	rootSide, otherSide := sides[0], sides[1]
	rootSide.turnOff("logins")
	otherSide.awaitLimit("logins")
	token := rootSide.newToken()
	testkit.Eventually(t, "the token works", func() bool { return otherSide.accepts(token) })
	for _, side := range sides {
		side.create(side.own+"-hot", side.own+"-cold")
	}
	for _, side := range sides {
		side.cache(side.far+"-hot", sightOf(side.far+"-hot"))
	}

	network.cut("2")
	for _, side := range sides {
		side.awaitGossip(side.peer, false)
		side.edit(side.own+"-hot", "apart")
		side.want(side.own+"-hot", sightOf("apart"))
		side.create(side.own + "-apart")
	}
	rootSide.revoke(token)
	for _, side := range sides {
		side.wantNow(side.far+"-hot", sightOf(side.far+"-hot"))
		side.wantNow(side.far+"-cold", sightUnavailable)
		side.wantNow(side.far+"-apart", sightUnavailable)
		testkit.Equal(t, "the status of a create", problemStatus(side.tryCreate(side.far+"-refused", "never")), http.StatusServiceUnavailable)
	}

	network.plug("2")
	for _, side := range sides {
		side.awaitGossip(side.peer, true)
		side.await(side.far+"-hot", sightOf("apart"))
		side.want(side.far+"-apart", sightOf(side.far+"-apart"))
	}
	testkit.Eventually(t, "the revoked token stops", func() bool { return !otherSide.accepts(token) })
	for i, side := range sides {
		owner, key := sides[1-i], side.far+"-hot"
		owner.cache(key, sightOf("apart"))
		side.edit(key, "together")
		owner.await(key, sightOf("together"))
	}
}

func TestEditShowsOnARouterWhoseReplicaIsCutOffFromTheOthers(t *testing.T) {
	t.Parallel()
	network := newLAN(t)
	c, router := network.startTrio()
	leader, followers := c.awaitHealthy()
	near := followers[0]
	for _, node := range []*process{near, router} {
		node.Stop()
		node.SetFlag("--zone", "far")
		node.Start()
	}
	front, writer := c.edgeOf(t, router), c.edgeOf(t, leader)
	writer.create("hot")
	front.awaitReplicas(3)
	front.cache("hot", sightOf("hot"))

	// This cuts the router's nearest replica off from the other replicas. The router still hears that replica's
	// heartbeats, so only the replica itself can tell the router to read elsewhere.
	for _, other := range []*process{leader, followers[1]} {
		network.ip("-n", network.name+hostOf(near), "route", "add", "blackhole", "192.0.2."+hostOf(other))
	}
	writer.edit("hot", "edited")
	writer.create("new")
	front.wantNow("new", sightOf("new"))
	front.await("hot", sightOf("edited"))
}
