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
	socket, _ := ctx.RemoteAddr().(*net.TCPAddr)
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
	for _, line := range slices.Backward(ctx.Request.Header.PeekAll(fasthttp.HeaderXForwardedFor)) {
		for len(line) > 0 {
			comma := bytes.LastIndexByte(line, ',')
			hop := parseHop(bytes.TrimSpace(line[comma+1:]))
			if !hop.IsValid() {
				return address
			}
			if address, line = hop, line[:max(0, comma)]; !p.trust(address) {
				return address
			}
		}
	}
	return address
}

// Overlooked returns the peer if it is on a private network and forwards for others, but is not trusted.
func (p Proxies) Overlooked(ctx *fasthttp.RequestCtx) (netip.Addr, bool) {
	address := peer(ctx)
	return address, (address.IsPrivate() || address.IsLoopback()) && !p.trust(address) && len(ctx.Request.Header.Peek(fasthttp.HeaderXForwardedFor)) > 0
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
