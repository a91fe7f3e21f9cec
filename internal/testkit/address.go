package testkit

import (
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"testing"
)

// OwnAddress returns a free pair of ports on a loopback address of their own, so
// that no other test takes them before a node starts there, or while it is down.
func OwnAddress(tb testing.TB) string {
	tb.Helper()
	host := netip.AddrFrom4([4]byte{127, byte(1 + rand.N(254)), byte(rand.N(256)), byte(1 + rand.N(254))})
	var address netip.AddrPort
	Eventually(tb, "two ports in a row are free", func() bool {
		second, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host, 0)))
		if errors.Is(err, syscall.EADDRNOTAVAIL) {
			Missing(tb, "this system's loopback has only one address")
		}
		Must(tb, err)
		defer func() { Must(tb, second.Close()) }()
		address = netip.AddrPortFrom(host, netip.MustParseAddrPort(second.Addr().String()).Port()-1)
		first, err := net.Listen("tcp", address.String())
		return err == nil && first.Close() == nil
	})
	return address.String()
}
