package transfer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	defaultDomain = "default"
	maxHosts      = 1000
	// maxHostCellBytes bounds what is remembered of each, and is many times the longest host.
	maxHostCellBytes = 2 << 10
)

// hosts decides which domain gets the links of each short host in a file.
type hosts struct {
	domains []api.Domain
	// mapped has Options.Domains, with the hosts in one spelling and the domains by name.
	mapped map[string]string
	// seen has the hosts in the order of the file, and placed the domain of each spelling.
	seen   []sighting
	placed map[string]string
}

func newHosts(domains []api.Domain, mapping map[string]string) (*hosts, error) {
	h := &hosts{domains: domains, mapped: map[string]string{}, placed: map[string]string{}}
	for host, target := range mapping {
		name, found := h.ours(sameHost(target))
		if !found {
			return nil, fmt.Errorf("%q is no domain of yours; add it with: shortring domain add HOST", target)
		}
		h.mapped[sameHost(host)] = name
	}
	return h, nil
}

func sameHost(typed string) string {
	if host, err := link.ParseHost(typed); err == nil {
		return host
	}
	return strings.ToLower(strings.TrimSpace(typed))
}

// ours returns the name of the domain that serves a host, which is empty for the default one.
func (h *hosts) ours(host string) (name string, found bool) {
	for _, domain := range h.domains {
		if !domain.Removed && !domain.Default && (domain.Name == host || slices.Contains(domain.Hosts, host)) {
			return domain.Name, true
		}
	}
	base := h.named("")
	return "", host == "" || host == defaultDomain || slices.Contains(base.Hosts, host) || host == sameHost(base.BaseURL)
}

func (h *hosts) named(name string) *api.Domain {
	if i := slices.IndexFunc(h.domains, func(d api.Domain) bool { return d.Default == (name == "") && (d.Default || d.Name == name) }); i >= 0 {
		return &h.domains[i]
	}
	return &api.Domain{Name: cmp.Or(name, defaultDomain)}
}

func (h *hosts) see(o Outcome) error {
	// A row of totals, or one with no address at all, says nothing of the file's hosts.
	if _, seen := h.placed[o.Link.Domain]; seen || o.Link.Domain == "" && (o.Link.Key == "" || o.Outcome != "") {
		return nil
	}
	if len(h.placed) >= maxHosts {
		return &Ambiguity{Line: o.Line, Cause: "the file has over 1,000 short hosts, so that column may hold something else", Flag: "column", Example: "domain= (or short_url=)"}
	}
	if len(o.Link.Domain) > maxHostCellBytes {
		return &Ambiguity{Line: o.Line, Cause: "a short host is far too long, so that column may hold something else", Flag: "column", Example: "domain= (or short_url=)"}
	}
	h.placed[o.Link.Domain] = ""
	if host := sameHost(o.Link.Domain); !slices.ContainsFunc(h.seen, func(s sighting) bool { return s.text == host }) {
		h.seen = append(h.seen, sighting{o.Line, host})
	}
	return nil
}

// settle ends the first pass. In our own export a host is a domain, and never falls to the default one.
func (h *hosts) settle(own bool) (notes []string, err error) {
	var strangers []string
	line := 0
	for _, host := range h.seen {
		_, isMapped := h.mapped[host.text]
		_, isOurs := h.ours(host.text)
		fallback, hasFallback := h.mapped[""]
		switch {
		case isMapped:
		case len(h.seen) == 1 && !hasFallback && !own && (host.text == "" || !isOurs) && h.mappedElsewhere() != "":
			return nil, h.strayMapping(host)
		case len(h.seen) == 1 && (hasFallback || !isOurs && !own):
			h.mapped[host.text] = fallback
			if host.text != "" {
				notes = append(notes, fmt.Sprintf("The links of %q go to the domain %s.", host.text, cmp.Or(fallback, defaultDomain)))
			}
		case !isOurs:
			strangers, line = append(strangers, host.text), cmp.Or(line, host.line)
		}
	}
	if len(strangers) > 0 {
		return nil, &Ambiguity{
			Line: line, Flag: "domain", Example: fmt.Sprintf("%.253s=default", strings.Trim(fmt.Sprintf("%q", strangers[0]), `"`)),
			Cause: fmt.Sprintf("the file has links on %s, which no domain here serves (shortring domain add HOST adds one)", quotedList(strangers[:min(len(strangers), 10)], 253)),
		}
	}
	if _, hasFallback := h.mapped[""]; len(h.seen) == 0 && !hasFallback && !own && h.mappedElsewhere() != "" {
		return nil, h.strayMapping(sighting{})
	}
	h.placed[""] = ""
	for spelling := range h.placed {
		name, isMapped := h.mapped[sameHost(spelling)]
		if !isMapped {
			name, _ = h.ours(sameHost(spelling))
		}
		h.placed[spelling] = name
	}
	return notes, nil
}

// mappedElsewhere returns a domain other than the default one that a host was mapped to.
func (h *hosts) mappedElsewhere() string {
	return slices.Max(append(slices.Collect(maps.Values(h.mapped)), ""))
}

// strayMapping keeps a mistyped host from sending links to the default domain, where their keys would stay taken.
func (h *hosts) strayMapping(only sighting) *Ambiguity {
	doubt := &Ambiguity{Line: only.line, Cause: "the file names no short host, so no HOST=DOMAIN applies", Flag: "domain", Example: h.mappedElsewhere()}
	if only.text != "" {
		doubt.Cause = fmt.Sprintf("the file's only short host is %.253q, and no HOST=DOMAIN names it", only.text)
	}
	return doubt
}

// place leaves a host that the first pass did not see, for the server to judge.
func (h *hosts) place(host string) string {
	if name, seen := h.placed[host]; seen {
		return name
	}
	return host
}
