//go:build linux

package main

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// lan is hosts on a bridge. Each is a network namespace, as is the bridge, so
// nothing is added to the machine's own network and no packet can leave.
type lan struct {
	t    *testing.T
	name string
}

func newLAN(t *testing.T) lan {
	t.Helper()
	l := lan{t: t, name: "shortring-" + cluster.NewID()}
	if printed, err := exec.Command(testkit.Program(t, "ip"), "netns", "add", l.name).CombinedOutput(); err != nil {
		testkit.Missing(t, "network namespaces need root: "+string(printed))
	}
	t.Cleanup(func() { l.ip("netns", "delete", l.name) })
	l.ip("-n", l.name, "link", "add", "hub", "up", "type", "bridge")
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

// cut drops a host's packets at the bridge, so that neither end is told.
func (l lan) cut(number string) {
	l.t.Helper()
	l.ip("-n", l.name, "link", "set", "port"+number, "nomaster")
}

// serve starts a shard and a router on a host, where the test reaches them even when it is cut off.
func (l lan) serve(number string, args ...string) *process {
	l.t.Helper()
	node := newProcess(l.t, slices.Concat([]string{
		"netns", "exec", l.name + number, "shortring", "serve", "--metrics-listen", anyPort,
		"--cluster-listen", "0.0.0.0:7946", "--advertise", "192.0.2." + number,
	}, args)...)
	node.program = "ip"
	node.start()
	node.URL, node.MetricsURL = l.tunnel(number, node.URL), l.tunnel(number, node.MetricsURL)
	return node
}

// tunnel returns a URL on the test's own loopback for one on a host's.
func (l lan) tunnel(number, inside string) string {
	l.t.Helper()
	target, err := url.Parse(inside)
	testkit.Must(l.t, err)
	listener, err := net.Listen("tcp", anyPort)
	testkit.Must(l.t, err)
	var relays sync.WaitGroup
	l.t.Cleanup(func() {
		testkit.Must(l.t, listener.Close())
		relays.Wait()
	})
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end sees a failure as a closed connection
		_, _ = to.Close(), from.Close()
	}
	relays.Go(func() {
		// The thread is never unlocked, so it ends with this goroutine, and no other runs in the namespace.
		runtime.LockOSThread()
		err := enterNamespace(l.name + number)
		for err == nil {
			var outer, inner net.Conn
			if outer, err = listener.Accept(); err != nil {
				return
			}
			if inner, err = net.Dial("tcp", target.Host); err == nil {
				relays.Go(func() { relay(outer, inner) })
				relays.Go(func() { relay(inner, outer) })
			} else {
				_ = outer.Close()
			}
		}
		l.t.Error(errors.Join(err, listener.Close()))
	})
	return "http://" + listener.Addr().String() + target.Path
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
	other := network.serve("2", "--prefix", "b", "--join", root.ClusterAddress, "--secret-file", root.path("data/"+cluster.SecretFile))
	c := &testCluster{tb: t, root: root, router: root}
	c.beginJoin("b", other)
	c.awaitState("b", cluster.Standby)

	sides := []struct {
		edge
		own, far string
		peer     *process
	}{{edgeOf(t, c, root), "a", "b", other}, {edgeOf(t, c, other), "b", "a", root}}
	rootSide, otherSide := sides[0], sides[1]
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
