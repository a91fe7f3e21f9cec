package daemon

import (
	"net/netip"
	"os"
	"strconv"
	"sync/atomic"
	"testing"

	metrics "github.com/hashicorp/go-metrics/compat"
	"golang.org/x/sys/unix"

	"shortring/internal/testkit"
)

// gossipCounter adds up what every memberlist in this process sends, over UDP and TCP.
type gossipCounter struct {
	metrics.BlackholeSink
	bytes atomic.Int64
}

func countGossip(tb testing.TB) *gossipCounter {
	tb.Helper()
	counter := &gossipCounter{}
	_, err := metrics.NewGlobal(&metrics.Config{FilterDefault: true}, counter)
	testkit.Must(tb, err)
	return counter
}

func (g *gossipCounter) IncrCounterWithLabels(key []string, value float32, _ []metrics.Label) {
	if len(key) == 3 && key[0] == "memberlist" && key[2] == "sent" {
		g.bytes.Add(int64(value))
	}
}

// connection identifies a TCP connection to the port on which a shard takes calls from other nodes.
type connection struct {
	shardPort, callerPort int
	fromShard             bool
}

// traffic holds the bytes that each open connection has carried, in both directions together.
type traffic map[connection]uint64

// callTraffic returns the traffic of the shards' connections for calls. It asks the kernel, so the counts include the
// overhead of TLS.
func (c *fullCluster) callTraffic() traffic {
	callPorts := map[int]bool{}
	for _, node := range c.shards {
		callPorts[int(netip.MustParseAddrPort(node.ClusterAddress).Port())+1] = true
	}
	sockets, calls := ownSockets(c.b), traffic{}
	for ports, bytes := range sockets {
		local, remote := ports[0], ports[1]
		if callPorts[local] {
			_, bothEndsHere := sockets[[2]int{remote, local}]
			calls[connection{shardPort: local, callerPort: remote, fromShard: bothEndsHere}] = bytes
		}
	}
	return calls
}

// since returns the bytes carried since an earlier reading, between the router and the shards and among the shards. It
// leaves out connections that have closed meanwhile, which an idle connection does without carrying a call.
func (t traffic) since(before traffic) (withRouter, amongShards uint64) {
	for conn, bytes := range t {
		if conn.fromShard {
			amongShards += bytes - before[conn]
		} else {
			withRouter += bytes - before[conn]
		}
	}
	return withRouter, amongShards
}

// ownSockets returns the bytes carried by this process's TCP connections, by local and remote port.
func ownSockets(tb testing.TB) map[[2]int]uint64 {
	tb.Helper()
	files, err := os.ReadDir("/proc/self/fd")
	testkit.Must(tb, err)
	sockets := map[[2]int]uint64{}
	for _, file := range files {
		// A file that is not a connected TCP socket fails one of these calls, and is skipped.
		fd, _ := strconv.Atoi(file.Name())
		localAddress, _ := unix.Getsockname(fd)
		remoteAddress, _ := unix.Getpeername(fd)
		local, hasLocal := localAddress.(*unix.SockaddrInet4)
		remote, hasRemote := remoteAddress.(*unix.SockaddrInet4)
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && hasLocal && hasRemote {
			sockets[[2]int{local.Port, remote.Port}] = info.Bytes_acked + info.Bytes_received
		}
	}
	return sockets
}
