package api

import (
	"context"
	"net/http"
	"net/url"
)

// Domain is a set of keys of its own, and the hosts that serve them.
type Domain struct {
	// Name is the host in its short links, or "default".
	Name    string `json:"name"`
	Default bool   `json:"default"`
	// Label is the domain's permanent id. It comes after a key and "=" in file names and backups, and names the domain
	// in events.
	Label        string   `json:"label"`
	Hosts        []string `json:"hosts"`
	BaseURL      string   `json:"base_url"`
	RootURL      string   `json:"root_url"`
	NotFoundURL  string   `json:"not_found_url"`
	NotFoundPage string   `json:"not_found_page"`
	ExpiredURL   string   `json:"expired_url"`
	ExpiredPage  string   `json:"expired_page"`
	// KeyLength and Readable are the defaults for the keys that are generated on the domain.
	KeyLength int  `json:"key_length"`
	Readable  bool `json:"readable"`
	// LooseAliases says that letter case, hyphens and underscores make no difference in the domain's aliases.
	LooseAliases bool `json:"loose_aliases"`
	// LoosenCursor is set only in the reply to a change that turns LooseAliases on, if some of the domain's older aliases
	// have yet to get their loose forms. It is the cursor with which Loosen goes on.
	LoosenCursor *string `json:"loosen_cursor,omitempty"`
	Removed      bool    `json:"removed"`
}

// MaxPageBytes limits a page that a domain shows for unknown or expired links.
const MaxPageBytes = 48 << 10

// DomainFields changes the fields that it names, and no others. A page is HTML.
type DomainFields struct {
	BaseURL      string           `json:"base_url,omitempty"`
	AddHosts     []string         `json:"add_hosts,omitempty"`
	RemoveHosts  []string         `json:"remove_hosts,omitempty"`
	RootURL      Optional[string] `json:"root_url,omitzero"`
	NotFoundURL  Optional[string] `json:"not_found_url,omitzero"`
	NotFoundPage Optional[string] `json:"not_found_page,omitzero"`
	ExpiredURL   Optional[string] `json:"expired_url,omitzero"`
	ExpiredPage  Optional[string] `json:"expired_page,omitzero"`
	// KeyLength and Readable set the defaults for generated keys. A length of 0 restores the usual length.
	KeyLength    Optional[int]  `json:"key_length,omitzero"`
	Readable     Optional[bool] `json:"readable,omitzero"`
	LooseAliases Optional[bool] `json:"loose_aliases,omitzero"`
}

// NewDomain asks for a domain.
type NewDomain struct {
	// Host is the host name of the domain's short links. It may be a URL, for short links that are not https or have a
	// port.
	Host string `json:"host"`
	DomainFields
}

// AsVisited goes before a host to name the domain that a visit to this host would reach. If no domain has the host,
// that is the default domain.
const AsVisited = "//"

// On returns a client whose calls on links, tags, stats and takedowns are about a domain. The two clients share
// connections.
func (c *Client) On(domain string) *Client {
	other := *c
	other.domain = domain
	return &other
}

// Domains returns the caller's domains.
func (c *Client) Domains(ctx context.Context) (List[Domain], error) {
	return call[List[Domain]](ctx, c, request{method: http.MethodGet, path: "domains"})
}

// AddDomain adds a domain.
func (c *Client) AddDomain(ctx context.Context, domain NewDomain) (Domain, error) {
	return call[Domain](ctx, c, request{method: http.MethodPost, path: "domains", body: domain})
}

// EditDomain changes a domain.
func (c *Client) EditDomain(ctx context.Context, name string, fields DomainFields) (Domain, error) {
	return call[Domain](ctx, c, request{method: http.MethodPatch, path: "domains/" + url.PathEscape(name), body: fields})
}

// Loosen does one step of giving a domain's older aliases their loose forms.
func (c *Client) Loosen(ctx context.Context, name, cursor string) (Progress, error) {
	path := "domains/" + url.PathEscape(name) + "/loosen"
	return call[Progress](ctx, c, request{method: http.MethodPost, path: path, body: Step{Cursor: cursor}})
}

// RemoveDomain stops serving a domain. Its links are kept.
func (c *Client) RemoveDomain(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "domains/" + url.PathEscape(name)}, nil)
}

// Domain returns the domain that On has given the client, or "".
func (c *Client) Domain() string {
	return c.domain
}
