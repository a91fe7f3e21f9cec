package link

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// MaxHostBytes is the length of the longest name that DNS allows.
const MaxHostBytes = 253

// ParseHost reads a host as people type it: bare, after "*.", or in a URL. It returns the host as SameHost spells it.
func ParseHost(typed string) (string, error) {
	text := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(typed), "*"), ".")
	if plainHost(text) && len(text) <= MaxHostBytes && text[0] != '.' && !strings.Contains(text, "..") {
		return text, nil
	}
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	destination, err := ParseURL(text)
	host := SameHost(destination.Host)
	hasEmptyLabel := slices.Contains(strings.Split(destination.Host, "."), "")
	if err != nil || len(host) > MaxHostBytes || hasEmptyLabel || strings.ContainsAny(host, `*,;!$&'()+="{}`) {
		return "", errors.New("must be a host name or an address, such as example.com")
	}
	return host, nil
}

// mappedRanges are the IPv6 ranges in which an address reaches the IPv4 address in its last 32 bits.
var mappedRanges = []netip.Prefix{netip.MustParsePrefix("::ffff:0:0/96"), netip.MustParsePrefix("64:ff9b::/96")}

// SameHost returns one spelling for all forms of a Destination's host that reach the same machine.
func SameHost(host string) string {
	if !strings.HasPrefix(host, "[") {
		return strings.TrimRight(host, ".")
	}
	address, _ := HostAddress(host)
	if address.Is4() {
		return address.String()
	}
	return host
}

// HostAddress reports whether a Destination's host is an IP address and not a name, and returns that address.
func HostAddress(host string) (address netip.Addr, numeric bool) {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if slices.ContainsFunc(mappedRanges, func(prefix netip.Prefix) bool { return prefix.Contains(address) }) {
		bytes := address.As16()
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address, err == nil
}

var (
	// privateRanges are the ranges that are not public, and that no method of netip.Addr recognises.
	privateRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("fec0::/10"),
	}
	privateSuffixes = []string{".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".home", ".lan", ".corp"}
)

// PrivateHost reports whether a host, by its spelling alone, is inside the network of whoever visits it.
func PrivateHost(host string) bool {
	host = SameHost(host)
	if address, numeric := HostAddress(host); numeric {
		return !address.IsGlobalUnicast() || address.IsPrivate() ||
			slices.ContainsFunc(privateRanges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
	}
	return !strings.Contains(host, ".") ||
		slices.ContainsFunc(privateSuffixes, func(end string) bool { return strings.HasSuffix("."+host, end) })
}
