package link

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// MaxHostBytes is the longest name that DNS has.
const MaxHostBytes = 253

// ParseHost reads a host as people give one: bare, after "*.", or in a URL. It returns what SameHost does.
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
	if err != nil || len(host) > MaxHostBytes || slices.Contains(strings.Split(destination.Host, "."), "") || strings.ContainsAny(host, `*,;!$&'()+="{}`) {
		return "", errors.New("must be a host name or an address, such as example.com")
	}
	return host, nil
}

// carriers are the IPv6 ranges whose last 32 bits are an IPv4 address that they reach.
var carriers = []netip.Prefix{netip.MustParsePrefix("::ffff:0:0/96"), netip.MustParsePrefix("64:ff9b::/96")}

// SameHost gives one spelling to all forms of a Destination's host that reach one machine.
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

// HostAddress returns the address that a Destination's host is, unless it is a name.
func HostAddress(host string) (address netip.Addr, numeric bool) {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if slices.ContainsFunc(carriers, func(prefix netip.Prefix) bool { return prefix.Contains(address) }) {
		whole := address.As16()
		address = netip.AddrFrom4([4]byte(whole[12:]))
	}
	return address, err == nil
}

var (
	// innerRanges are those that are not public, and that netip has no name for.
	innerRanges = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("fec0::/10"),
	}
	innerNames = []string{".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".home", ".lan", ".corp"}
)

// PrivateHost reports whether a host, by its spelling alone, is inside the network of whoever visits it.
func PrivateHost(host string) bool {
	host = SameHost(host)
	if address, numeric := HostAddress(host); numeric {
		return !address.IsGlobalUnicast() || address.IsPrivate() ||
			slices.ContainsFunc(innerRanges, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
	}
	return !strings.Contains(host, ".") || slices.ContainsFunc(innerNames, func(end string) bool { return strings.HasSuffix("."+host, end) })
}
