// Package hosts says which domain a host names. A host that no domain has is the default domain's.
//
// Finding a domain allocates nothing, unless the host is not ASCII.
package hosts

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
)

// DefaultName is how people name the default domain, whatever its hosts.
const DefaultName = "default"

// Domain never changes, but for the verdicts of its answers.
type Domain struct {
	cluster.Domain
	Label string
	// Name is the host in its short links. That of the default domain is empty.
	Name                    string
	Root, NotFound, Expired Answer
}

// Default reports whether this is the domain that has the API.
func (d *Domain) Default() bool {
	return d.Label == link.DefaultDomain
}

// Retired reports whether an entry only holds a host that was taken off a domain. Such an entry has never had a link.
func Retired(entry cluster.Domain) bool {
	return entry.Removed && entry.BaseURL == "" && len(entry.Hosts) == 1
}

// Answer is a domain's own way of ending a visit: a redirect, a page, or if both are empty none.
type Answer struct {
	Location string
	Page     []byte
	// Verdict is where the screen of hosts keeps its answer.
	Verdict atomic.Uint64
}

// Table is one catalog's domains.
type Table struct {
	byHost, byLabel map[string]*Domain
	fallback        *Domain
}

// NewTable reads the catalog's domains.
func NewTable(catalog *cluster.Catalog) *Table {
	t := &Table{byHost: map[string]*Domain{}, byLabel: map[string]*Domain{link.DefaultDomain: {}}}
	for label, entry := range catalog.Domains {
		domain := &Domain{
			Domain: entry, Label: label, Name: link.HostOf(entry.BaseURL),
			Root:     Answer{Location: link.Location(entry.RootURL)},
			NotFound: Answer{Location: link.Location(entry.NotFoundURL), Page: []byte(entry.NotFoundPage)},
			Expired:  Answer{Location: link.Location(entry.ExpiredURL), Page: []byte(entry.ExpiredPage)},
		}
		if Retired(entry) {
			domain.Name = entry.Hosts[0]
		}
		t.byLabel[label] = domain
		for _, host := range entry.Hosts {
			t.byHost[host] = domain
		}
	}
	t.fallback = t.byLabel[link.DefaultDomain]
	return t
}

// Visited returns the domain of a Host header.
func (t *Table) Visited(header []byte) *Domain {
	if len(t.byHost) == 0 {
		return t.fallback
	}
	if colon := bytes.LastIndexByte(header, ':'); colon > bytes.LastIndexByte(header, ']') {
		header = header[:colon]
	}
	var buffer [link.MaxHostBytes]byte
	host := append(buffer[:0], bytes.TrimRight(header, ".")...)
	for i, c := range host {
		if c >= utf8.RuneSelf {
			inPunycode, _ := link.ParseHost(string(header))
			return cmp.Or(t.byHost[inPunycode], t.fallback)
		}
		if 'A' <= c && c <= 'Z' {
			host[i] += 'a' - 'A'
		}
	}
	return cmp.Or(t.byHost[string(host)], t.fallback)
}

// Having returns the domain that lists a parsed host, or nil.
func (t *Table) Having(host string) *Domain {
	return t.byHost[host]
}

// Serves reports whether a visit to the destination would come to one of the listed hosts. On another port there may be something else.
func (t *Table) Serves(to link.Destination) bool {
	domain := t.byHost[link.SameHost(to.Host)]
	return domain != nil && !domain.Removed && (slices.Contains([]string{"", "80", "443"}, to.Port) || strings.HasSuffix(domain.BaseURL, ":"+to.Port))
}

// Labelled returns a domain by its label. One that the catalog has lost, as in a restore, is known by that alone.
func (t *Table) Labelled(label string) *Domain {
	if domain := t.byLabel[label]; domain != nil {
		return domain
	}
	return &Domain{Label: label, Name: label, Domain: cluster.Domain{BaseURL: "https://" + label, Removed: true}}
}

// Named returns the domain that someone typed, as one of its hosts, its label, DefaultName, or api.AsVisited and any host.
func (t *Table) Named(typed string) (*Domain, error) {
	if host, asVisited := strings.CutPrefix(typed, api.AsVisited); asVisited {
		return t.Visited([]byte(host)), nil
	}
	if name := strings.ToLower(strings.TrimSpace(typed)); name == "" || name == DefaultName {
		return t.fallback, nil
	}
	host, err := link.ParseHost(typed)
	if err != nil {
		return nil, api.Invalid("domain", err)
	}
	domain := t.byHost[host]
	if domain == nil || Retired(domain.Domain) { // a label goes on naming its domain once the host of that name is taken off
		domain = cmp.Or(t.byLabel[host], domain)
	}
	if domain != nil {
		return domain, nil
	}
	return nil, api.FieldErrorf(http.StatusBadRequest, "domain", "%s is none of ours; an admin can add it with: shortring domain add %[1]s", host)
}

// Names returns how people name the domains with these labels.
func (t *Table) Names(labels []string) []string {
	names := make([]string, len(labels))
	for i, label := range labels {
		names[i] = cmp.Or(t.Labelled(label).Name, DefaultName)
	}
	return names
}

// All returns the default domain, and then the others by name.
func (t *Table) All() []*Domain {
	all := make([]*Domain, 0, len(t.byLabel))
	for _, domain := range t.byLabel {
		all = append(all, domain)
	}
	slices.SortFunc(all, func(a, b *Domain) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Label, b.Label)) })
	return all
}
