package cluster

import (
	"time"
)

// Domain is a separate set of keys, and the hosts that serve them. Its label never changes, since its links are stored
// under that label.
type Domain struct {
	// Hosts are in lower case and punycode, with no port or final dot.
	Hosts []string `json:"hosts,omitempty"`
	// BaseURL is the start of the domain's short URLs. It is empty for the default domain, which uses each router's
	// --base-url.
	BaseURL      string `json:"base_url,omitempty"`
	RootURL      string `json:"root_url,omitempty"`
	NotFoundURL  string `json:"not_found_url,omitempty"`
	NotFoundPage string `json:"not_found_page,omitempty"`
	ExpiredURL   string `json:"expired_url,omitempty"`
	ExpiredPage  string `json:"expired_page,omitempty"`
	// Removed marks a domain that has been removed. The entry stays so that its hosts are not served as the default
	// domain, where a printed link might lead somewhere else.
	Removed bool      `json:"removed,omitempty"`
	Created time.Time `json:"created,omitzero"`
}
