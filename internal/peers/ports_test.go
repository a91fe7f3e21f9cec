package peers

import (
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"

	"shortring/internal/testkit"
)

// Linux gives odd ports to listeners and even ones to connections. So on a busy machine, the
// port beside one that the kernel has picked is nearly always taken.
func TestPortZeroFindsAPairWhenTheEvenPortsAreTaken(t *testing.T) {
	const firstOfKernel, lastOfKernel = 32768, 60999
	host := netip.MustParseAddrPort(testkit.OwnAddress(t)).Addr()
	config := configOf(t, secretOf(t, rand.Text()))
	config.Listen = netip.AddrPortFrom(host, 0).String()

	for port := uint16(firstOfKernel); port <= lastOfKernel; port += 2 {
		taken, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(host, port)))
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			t.Skip("the limit on open files is too low; raise `ulimit -Hn` to 16384")
		}
		if err == nil {
			t.Cleanup(func() { testkit.Must(t, taken.Close()) })
		}
	}
	start(t, config)
}
