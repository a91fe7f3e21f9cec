package peers

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
)

// CheckAddress returns why a node could not listen and advertise at these addresses, or nil. Listen finds the same
// faults, but needs a folder that has an identity.
func CheckAddress(listen, advertise string) error {
	bind, err := listenAddress(listen)
	if err != nil {
		return err
	}
	if _, err := advertised(advertise, bind); err != nil || bind.Port() == 0 {
		return err
	}
	for _, address := range []netip.AddrPort{bind, callAddress(bind)} {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			return fmt.Errorf("--cluster-listen takes its port and the next: %w", err)
		}
	}
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(bind))
	if err != nil {
		return fmt.Errorf("--cluster-listen takes its port for UDP too: %w", err)
	}
	return packets.Close()
}

// resolve turns a host name into an address. memberlist needs that, since it takes a name to mean every interface.
func resolve(hostAndPort string) (netip.AddrPort, error) {
	address, err := net.ResolveTCPAddr("tcp", hostAndPort)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if address.Port == math.MaxUint16 {
		return netip.AddrPort{}, fmt.Errorf("port %d is the last, and a node needs the next one too", address.Port)
	}
	if address.IP == nil {
		address.IP = net.IPv4zero
	}
	return netip.AddrPortFrom(address.AddrPort().Addr().Unmap(), address.AddrPort().Port()), nil
}

func listenAddress(listen string) (netip.AddrPort, error) {
	bind, err := resolve(listen)
	if err != nil {
		return bind, fmt.Errorf("--cluster-listen: %w", err)
	}
	return bind, nil
}

// advertised returns the address at which other nodes reach this one: the given address, or else the one that it
// listens on.
func advertised(given string, bind netip.AddrPort) (address netip.AddrPort, err error) {
	address = bind
	if given != "" {
		_, _, noPort := net.SplitHostPort(given)
		if noPort != nil {
			given = net.JoinHostPort(given, fmt.Sprint(bind.Port()))
		}
		if address, err = resolve(given); err != nil {
			return address, fmt.Errorf("--advertise: %w", err)
		}
		if noPort == nil && address.Port() == 0 {
			return address, errors.New("--advertise: port 0 cannot be reached; leave the port out to use that of --cluster-listen")
		}
	}
	if address.Addr().IsUnspecified() {
		return address, errors.New("--cluster-listen names every interface, so say with --advertise where other nodes reach this one")
	}
	return address, nil
}

// callAddress returns the address of a node's calls, which is the port after its gossip port.
func callAddress(gossip netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(gossip.Addr(), gossip.Port()+1)
}
