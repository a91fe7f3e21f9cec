package visitor

import (
	"bytes"
	"net/netip"

	"github.com/valyala/fasthttp"
)

// carrierNAT is the range that providers, overlay networks and some container networks use behind a NAT.
var carrierNAT = netip.MustParsePrefix("100.64.0.0/10")

// forwardingHeaders are those that proxies add, and that browsers never send.
var forwardingHeaders = []string{fasthttp.HeaderXForwardedFor, fasthttp.HeaderForwarded, "X-Real-Ip", fasthttp.HeaderVia}

// Source says where a request comes from, and how well that tells its sender from other visitors.
type Source struct {
	// Address is the last one on the request's way that is no trusted proxy's.
	Address netip.Addr
	// Claimed is the client that Address says it forwards for, if it names one. Anyone can make that up.
	Claimed netip.Addr
	// Shared says that Address may stand for all visitors. It never depends on a header that a visitor could have sent.
	Shared bool
	// Forwarded says that the request looks as if Address were a proxy.
	Forwarded bool
}

// Source returns the request's source. It allocates nothing, unless X-Forwarded-For is malformed.
//
// A proxy or a NAT need leave no trace in a request, so every peer that is not on the internet counts as shared.
func (p Proxies) Source(ctx *fasthttp.RequestCtx) Source {
	address, claimed, named := p.trace(ctx)
	source := Source{Address: address, Claimed: claimed, Forwarded: claimed.IsValid()}
	if named {
		// An address that a trusted proxy names is a visitor's, unless it is plainly one more proxy.
		source.Shared = address.IsLoopback() || !isPublic(address) && p.trust(address)
		return source
	}
	source.Shared = !isPublic(address) || p.trust(address) || address == addressOf(ctx.LocalAddr())
	source.Forwarded = looksForwarded(&ctx.Request.Header)
	return source
}

func isPublic(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.IsPrivate() && !carrierNAT.Contains(address)
}

// looksForwarded also knows a bare proxy_pass of nginx, which adds no header, but speaks HTTP/1.0 and asks to close.
func looksForwarded(header *fasthttp.RequestHeader) bool {
	for _, name := range forwardingHeaders {
		if len(header.Peek(name)) > 0 {
			return true
		}
	}
	return !header.IsHTTP11() && asksToClose(header)
}

// asksToClose reads the raw header, since fasthttp reports every request in HTTP/1.0 as one that asks to close.
func asksToClose(header *fasthttp.RequestHeader) bool {
	return bytes.Contains(header.RawHeaders(), []byte("Connection: close"))
}
