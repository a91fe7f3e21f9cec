// Package visitor identifies the client behind a request: its IP address, country and browser, and whether it is a bot.
//
// Headers that state an address or a country are believed only if the request comes from a trusted proxy or a CDN.
package visitor

import (
	"bytes"
	"net"
	"net/netip"
	"slices"
	"unsafe"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/connections"
)

// Proxies lists the address ranges of the proxies that are trusted to report their client's address.
type Proxies []netip.Prefix

func (p Proxies) trusts(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

// peer returns the address at the other end of the request's TCP connection.
func peer(ctx *fasthttp.RequestCtx) netip.Addr {
	return normalize(connections.PeerOf(ctx))
}

func addressOf(end net.Addr) netip.Addr {
	socket, _ := end.(*net.TCPAddr)
	return normalize(socket.AddrPort().Addr())
}

// normalize removes an address's IPv6 zone, and turns an IPv4-mapped address into plain IPv4.
func normalize(address netip.Addr) netip.Addr {
	return address.Unmap().WithZone("")
}

// Address returns the client's address. Going back from the peer through X-Forwarded-For, that is the first address
// that is not a trusted proxy. Earlier entries of the header are ignored, because the client could have made them up.
func (p Proxies) Address(ctx *fasthttp.RequestCtx) netip.Addr {
	address := peer(ctx)
	if !p.trusts(address) {
		return address
	}
	address, _, _ = p.trace(ctx, nil)
	return address
}

// trace walks X-Forwarded-For backwards from the peer, for as long as the addresses are trusted proxies that are not in
// stopAt. address is where the walk stops. claimed is the entry before that one, if there is a valid one. fromProxy is
// true if address was reported by a trusted proxy, and false if address is the peer itself.
func (p Proxies) trace(ctx *fasthttp.RequestCtx, stopAt Proxies) (address, claimed netip.Addr, fromProxy bool) {
	address = peer(ctx)
	for _, line := range slices.Backward(ctx.Request.Header.PeekAll(fasthttp.HeaderXForwardedFor)) {
		for len(line) > 0 {
			comma := bytes.LastIndexByte(line, ',')
			hop := parseHop(bytes.TrimSpace(line[comma+1:]))
			if !hop.IsValid() || !p.trusts(address) || stopAt.trusts(address) {
				return address, hop, fromProxy
			}
			address = hop
			fromProxy = true
			line = line[:max(0, comma)]
		}
	}
	return address, netip.Addr{}, fromProxy
}

// parseHop parses one entry of X-Forwarded-For, and returns the zero address if the entry is invalid. It accepts a port
// after the address, because some proxies add one.
func parseHop(hop []byte) netip.Addr {
	// Avoid copying the bytes into a string. That copy would be the only allocation of a redirect.
	text := unsafe.String(unsafe.SliceData(hop), len(hop))
	if bytes.Count(hop, []byte(":")) == 1 || bytes.HasPrefix(hop, []byte("[")) {
		withPort, _ := netip.ParseAddrPort(text)
		return normalize(withPort.Addr())
	}
	address, _ := netip.ParseAddr(text)
	return normalize(address)
}
