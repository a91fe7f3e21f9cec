package cluster

import (
	"time"
)

// Domain is a set of keys of its own, and the hosts that serve them. Its label never changes, since its links are stored under it.
type Domain struct {
	// Hosts are in lower case and punycode, with no port or final dot.
	Hosts []string `json:"hosts,omitempty"`
	// BaseURL begins its short links. The default domain has none: that is each router's --base-url.
	BaseURL      string `json:"base_url,omitempty"`
	RootURL      string `json:"root_url,omitempty"`
	NotFoundURL  string `json:"not_found_url,omitempty"`
	NotFoundPage string `json:"not_found_page,omitempty"`
	ExpiredURL   string `json:"expired_url,omitempty"`
	ExpiredPage  string `json:"expired_page,omitempty"`
	// Removed keeps its hosts from falling to the default domain, where a printed link might lead somewhere else.
	Removed bool      `json:"removed,omitempty"`
	Created time.Time `json:"created,omitzero"`
}
