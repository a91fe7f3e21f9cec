package peers

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

const (
	// firstDynamicPort begins the range that IANA assigns to no service.
	firstDynamicPort = 49152

	// portTries is how many pairs of ports are tried, given port 0.
	portTries = 1000
)

// bindAnyPorts takes a free pair of ports, picked at random. The kernel is not asked to pick,
// because Linux keeps odd ports for listeners and even ones for connections. On a busy machine,
// the neighbour of every port that it offers is taken.
func (n *Node) bindAnyPorts(host netip.Addr) error {
	var err error
	for range portTries {
		port := firstDynamicPort + rand.N[uint16](math.MaxUint16-firstDynamicPort)
		err = n.bind(netip.AddrPortFrom(host, port))
		if !isPortTaken(err) {
			return err
		}
	}
	return fmt.Errorf("none of %d pairs of ports was free: %w", portTries, err)
}

// isPortTaken reports whether an error means that a port is in use. It looks at the text, since memberlist does not
// wrap the cause.
func isPortTaken(err error) bool {
	return err != nil && strings.Contains(err.Error(), syscall.EADDRINUSE.Error())
}

// bind takes a port for gossip, over TCP and UDP, and the next one for calls. If it fails, it holds neither.
func (n *Node) bind(gossip netip.AddrPort) error {
	address, err := advertised(n.config.Advertise, gossip)
	if err != nil {
		return err
	}
	n.self.Address = address
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(callAddress(gossip)))
	if err != nil {
		return fmt.Errorf("--cluster-listen takes its port and the next: %w", err)
	}
	if err := n.startGossip(gossip); err != nil {
		return errors.Join(err, listener.Close())
	}
	n.listener = listener
	return nil
}
