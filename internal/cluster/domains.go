package cluster

import (
	"slices"
	"time"

	"shortring/internal/link"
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
	// KeyShapes holds each default for generated keys that the domain has been given, with the current one last. The
	// earlier ones are kept so that a repeated import can find the links that were made under them. No shape is listed
	// twice, which bounds the list.
	KeyShapes []link.KeyShape `json:"key_defaults,omitempty"`
	// LooseAliases says that letter case, hyphens and underscores make no difference in the domain's aliases.
	LooseAliases bool `json:"loose_aliases,omitempty"`
	// Removed marks a domain that has been removed. The entry stays so that its hosts are not served as the default
	// domain, where a printed link might lead somewhere else.
	Removed bool      `json:"removed,omitempty"`
	Created time.Time `json:"created,omitzero"`
}

// KeyShape returns the shape of the keys that are generated on the domain, unless a request asks for another.
func (d Domain) KeyShape() link.KeyShape {
	if len(d.KeyShapes) == 0 {
		return link.DefaultKeyShape
	}
	return d.KeyShapes[len(d.KeyShapes)-1]
}

// AllKeyShapes returns every default for generated keys that the domain has ever had.
func (d Domain) AllKeyShapes() []link.KeyShape {
	return append([]link.KeyShape{link.DefaultKeyShape}, d.KeyShapes...)
}

// SetKeyShape changes the default for generated keys. It stores nothing if the default stays the same, so a domain that
// has never had another default can still be edited while the cluster has format 1.
func (d *Domain) SetKeyShape(shape link.KeyShape) {
	if shape != d.KeyShape() {
		others := slices.DeleteFunc(slices.Clone(d.KeyShapes), func(earlier link.KeyShape) bool { return earlier == shape })
		d.KeyShapes = slices.Concat(others, []link.KeyShape{shape})
	}
}
