package links

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/policy/hosts"
)

// Site is the address that short links begin with, and all that count as ours.
type Site struct {
	base    string
	ours    []place
	domains *hosts.Table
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
	site := Site{ours: []place{placeOf(listenAddress)}, domains: hosts.NewTable(&cluster.Catalog{})}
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
func (s Site) ReachedAt(host string, overTLS bool) Site {
	if s.base == "" && overTLS {
		s.base = "https://" + host
	} else if s.base == "" {
		s.base = "http://" + host
	}
	reached := placeOf(host)
	if !slices.ContainsFunc(s.ours, func(p place) bool { return p.host == reached.host && p.port == reached.port }) {
		s.ours = append(slices.Clip(s.ours), reached)
	}
	return s
}

// With returns the site with these domains.
func (s Site) With(domains *hosts.Table) Site {
	s.domains = domains
	return s
}

// Domains returns the site's.
func (s Site) Domains() *hosts.Table {
	return s.domains
}

// Serves reports whether this router knows a parsed host as the default domain's, without the catalog.
func (s Site) Serves(host string) bool {
	host = newPlace(host, "", "").host
	return slices.ContainsFunc(s.ours, func(ours place) bool { return ours.host == host })
}

// Domain returns the one that someone typed. None means the default.
func (s Site) Domain(typed string) (*hosts.Domain, error) {
	domain, err := s.domains.Named(typed)
	if err != nil {
		if host, hostErr := link.ParseHost(typed); hostErr == nil && s.Serves(host) {
			return s.domains.Named("")
		}
	}
	return domain, err
}

// ShortURL returns the URL of a stored key. A key holds nothing that must be escaped.
func (s Site) ShortURL(stored string) string {
	key, label := link.Split(stored)
	return cmp.Or(s.domains.Labelled(label).BaseURL, s.base) + "/" + key
}

// Name returns a stored key as the API shows it.
func (s Site) Name(stored string) (key, domain string) {
	key, label := link.Split(stored)
	return key, s.domains.Labelled(label).Name
}

// holds reports whether a destination is ours, and so could make a loop.
func (s Site) holds(destination link.Destination) bool {
	to := newPlace(destination.Host, destination.Port, "")
	return s.domains.Serves(destination) || slices.ContainsFunc(s.ours, func(ours place) bool {
		return to.host == ours.host && to.port == ours.port && (ours.path == "" || strings.HasPrefix(destination.Path(), ours.path+"/"))
	})
}
