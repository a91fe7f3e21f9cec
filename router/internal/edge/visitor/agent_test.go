package visitor

import (
	"bufio"
	"strings"
	"testing"

	"github.com/valyala/fasthttp"

	"shortring/internal/testkit"
)

func TestPrefetchesAreKnownInAnyCaseAndSpacing(t *testing.T) {
	for lines, want := range map[string]bool{
		"Sec-Purpose: prefetch;prerender": true,
		"purpose:Prefetch":                true,
		"X-PURPOSE: \t preview":           true,
		"Accept: */*\r\nX-moz: prefetch":  true,
		"Purpose:\r\nPrefer: safe":        false,
		"Purpose: pr":                     false,
		"Purposes: prefetch":              false,
		"Cookie: purpose: prefetch":       false,
	} {
		var header fasthttp.RequestHeader
		testkit.Must(t, header.Read(bufio.NewReader(strings.NewReader("GET /a HTTP/1.1\r\nHost: s\r\n"+lines+"\r\n\r\n"))))
		testkit.Equal(t, lines, IsAutomatic(&header), want)
	}
}
