package testkit

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"testing"
)

// OwnAddress picks its ports from this range. Kernels hand out only higher ports, so no outgoing connection and no
// listener on port 0 can take one of these by chance.
const firstOwnPort, ownPorts = 10_000, 9_000

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// OwnHost returns a loopback address that no other test uses. On a system whose loopback has
// only one address, such as macOS, it returns 127.0.0.1.
func OwnHost(tb testing.TB) netip.Addr {
	tb.Helper()
	host := netip.AddrFrom4([4]byte{127, byte(1 + rand.N(254)), byte(rand.N(256)), byte(1 + rand.N(254))})
	probe, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(host, 0)))
	if errors.Is(err, syscall.EADDRNOTAVAIL) {
		return localhost
	}
	Must(tb, err)
	Must(tb, probe.Close())
	return host
}

// OwnAddress returns an address for a node, with the first of two free ports in a row. Its host is a loopback address
// that no other test uses, so no other test takes the ports before the node starts, or while the node is down.
func OwnAddress(tb testing.TB) string {
	tb.Helper()
	host := OwnHost(tb)
	if host == localhost {
		Missing(tb, "this system's loopback has only one address: run the tests on Linux")
	}
	var first netip.AddrPort
	Eventually(tb, "two ports in a row are free", func() bool {
		first = netip.AddrPortFrom(host, uint16(firstOwnPort+rand.N(ownPorts)))
		return isFree(first) && isFree(netip.AddrPortFrom(host, first.Port()+1))
	})
	return first.String()
}

// isFree reports whether a port can be taken for both TCP and UDP.
func isFree(address netip.AddrPort) bool {
	tcp, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil || tcp.Close() != nil {
		return false
	}
	udp, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(address))
	return err == nil && udp.Close() == nil
}
