// Package visitor says who is behind a request: their address, country and browser,
// and whether they are a person at all.
//
// It believes a header about the address or the country only from a trusted proxy.
package visitor

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"unsafe"

	"github.com/valyala/fasthttp"
)

// Proxies are the addresses whose word is taken on who their client is.
type Proxies []netip.Prefix

func (p Proxies) trust(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func peer(ctx *fasthttp.RequestCtx) netip.Addr {
	return addressOf(ctx.RemoteAddr())
}

func addressOf(end net.Addr) netip.Addr {
	socket, _ := end.(*net.TCPAddr)
	return plain(socket.AddrPort().Addr())
}

func plain(address netip.Addr) netip.Addr {
	return address.Unmap().WithZone("")
}

// Address returns the last address on the request's way that is no trusted proxy's.
// Whatever stands before that in X-Forwarded-For is the visitor's own claim.
func (p Proxies) Address(ctx *fasthttp.RequestCtx) netip.Addr {
	address := peer(ctx)
	if !p.trust(address) {
		return address
	}
	address, _, _ = p.trace(ctx)
	return address
}

// trace follows X-Forwarded-For back through the trusted proxies. It returns the address at which that ends, and the
// hop before it if there is one. It also says whether a trusted proxy named the address, which is otherwise the peer.
func (p Proxies) trace(ctx *fasthttp.RequestCtx) (address, claimed netip.Addr, named bool) {
	address = peer(ctx)
	for _, line := range slices.Backward(ctx.Request.Header.PeekAll(fasthttp.HeaderXForwardedFor)) {
		for len(line) > 0 {
			comma := bytes.LastIndexByte(line, ',')
			hop := parseHop(bytes.TrimSpace(line[comma+1:]))
			if !hop.IsValid() || !p.trust(address) {
				return address, hop, named
			}
			address, named = hop, true
			line = line[:max(0, comma)]
		}
	}
	return address, netip.Addr{}, named
}

// parseHop takes a port too, since some proxies add one.
func parseHop(hop []byte) netip.Addr {
	text := unsafe.String(unsafe.SliceData(hop), len(hop)) // a copy would be a redirect's only allocation
	if bytes.Count(hop, []byte(":")) == 1 || bytes.HasPrefix(hop, []byte("[")) {
		withPort, _ := netip.ParseAddrPort(text)
		return plain(withPort.Addr())
	}
	address, _ := netip.ParseAddr(text)
	return plain(address)
}
