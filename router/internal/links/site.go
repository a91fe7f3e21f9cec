package links

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/link"
)

// Site is the address that short links begin with, and all that count as ours.
type Site struct {
	base string
	ours []place
}

// place is a host, a port and the path under which all is ours.
type place struct{ host, port, path string }

func newPlace(host, port, path string) place {
	host = strings.Trim(strings.ToLower(host), "[].")
	if address, err := netip.ParseAddr(host); err == nil {
		host = address.Unmap().String()
	}
	if slices.Contains([]string{"127.0.0.1", "::1", "0.0.0.0", "::"}, host) {
		host = "localhost"
	}
	if port == "80" || port == "443" { // one of them usually forwards to the other
		port = ""
	}
	return place{host: host, port: port, path: path}
}

func placeOf(hostAndPort string) place {
	address := url.URL{Host: hostAndPort}
	return newPlace(address.Hostname(), address.Port(), "")
}

// NewSite describes a router that listens at an address. With no base URL,
// short links begin with whatever host each caller used.
func NewSite(baseURL, listenAddress string) (Site, error) {
	site := Site{ours: []place{placeOf(listenAddress)}}
	if baseURL == "" {
		return site, nil
	}
	base, err := link.ParseBaseURL(baseURL)
	if err != nil {
		return Site{}, fmt.Errorf("the base URL %w", err)
	}
	site.base = base.URL
	site.ours = append(site.ours, newPlace(base.Host, base.Port, strings.TrimRight(base.Path(), "/")))
	return site, nil
}

// ReachedAt returns the site as a caller sees it who sent this Host header.
func (s Site) ReachedAt(host string) Site {
	if s.base == "" {
		s.base = "http://" + host
	}
	reached := placeOf(host)
	if !slices.ContainsFunc(s.ours, func(p place) bool { return p.host == reached.host && p.port == reached.port }) {
		s.ours = append(slices.Clip(s.ours), reached)
	}
	return s
}

// ShortURL returns the URL of a key. A key holds nothing that must be escaped.
func (s Site) ShortURL(key string) string {
	return s.base + "/" + key
}

// holds reports whether a destination is ours, and so could make a loop.
func (s Site) holds(destination link.Destination) bool {
	to := newPlace(destination.Host, destination.Port, "")
	return slices.ContainsFunc(s.ours, func(ours place) bool {
		return to.host == ours.host && to.port == ours.port && (ours.path == "" || strings.HasPrefix(destination.Path(), ours.path+"/"))
	})
}
