package visitor

import (
	"fmt"
	"net/netip"

	"github.com/oschwald/maxminddb-golang/v2"
	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/watched"
)

// maxGeoIPBytes is several times the largest city database.
const maxGeoIPBytes = 1 << 30

// Locator finds addresses and countries. It is safe for concurrent use.
type Locator struct {
	Proxies
	// CountryHeader is the one in which a trusted proxy names the country, if any does.
	CountryHeader string
	GeoIP         *watched.File[maxminddb.Reader]
}

// OpenGeoIP reads an .mmdb file. It is not mapped, since one that is overwritten in place would then end the process.
func OpenGeoIP(path string) (*watched.File[maxminddb.Reader], error) {
	return watched.Open(path, maxGeoIPBytes, func(content []byte) (*maxminddb.Reader, error) {
		database, err := maxminddb.OpenBytes(content)
		if err != nil {
			return nil, fmt.Errorf("is no .mmdb file; unpack it first if it is compressed (%w)", err)
		}
		return database, nil
	})
}

// KnowsCountries reports whether there is any source of them.
func (l *Locator) KnowsCountries() bool {
	return l.CountryHeader != "" || l.GeoIP != nil
}

// StatedCountry returns what a trusted proxy says, or nothing. It allocates nothing.
func (l *Locator) StatedCountry(ctx *fasthttp.RequestCtx) string {
	if l.CountryHeader == "" || !l.trust(peer(ctx)) {
		return ""
	}
	return countryCode(ctx.Request.Header.Peek(l.CountryHeader))
}

// CountryOf returns what the database says, or nothing.
func (l *Locator) CountryOf(address netip.Addr) string {
	if l.GeoIP == nil {
		return ""
	}
	found := l.GeoIP.Current().Lookup(address)
	for _, path := range countryPaths {
		var code string
		if found.DecodePath(&code, path...) == nil && code != "" {
			return countryCode([]byte(code))
		}
	}
	return ""
}

// countryPaths are where databases keep the code: MaxMind's and DB-IP's, and two flat layouts.
var countryPaths = [][]any{{"country", "iso_code"}, {"country_code"}, {"country"}}

const (
	letters      = 26
	lowerCaseBit = 0x20
)

// letterPairs is "AAAB…ZZ", so that a code is a part of it and needs no memory of its own.
var letterPairs = func() string {
	pairs := make([]byte, 0, 2*letters*letters)
	for i := range letters * letters {
		pairs = append(pairs, byte('A'+i/letters), byte('A'+i%letters))
	}
	return string(pairs)
}()

// countryCode returns two letters in upper case, unless they stand for "unknown".
func countryCode(text []byte) string {
	if len(text) != 2 {
		return ""
	}
	first, second := int((text[0]|lowerCaseBit)-'a'), int((text[1]|lowerCaseBit)-'a')
	if first >= letters || second >= letters {
		return ""
	}
	if code := letterPairs[2*(first*letters+second):][:2]; code != "XX" && code != "ZZ" {
		return code
	}
	return ""
}
