// Package blocks decides which hosts links may lead to. The package blocklist changes the entries.
//
// An entry covers a host and its subdomains, and the most specific entry that matches decides. If the catalog and a
// blocklist file have an entry for the same name, the catalog wins, so that an admin can correct a public list. The
// package never resolves a host name or connects to a host.
package blocks

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/edge/watched"
)

// Screen checks destinations against the catalog's entries and the blocklist files. It is safe for concurrent use.
type Screen struct {
	Catalog *cluster.Copy
	Lists   []*watched.File[List]
	// RefusePrivate refuses new destinations on private or loopback addresses, which would lead into a visitor's own
	// network.
	RefusePrivate bool

	rules      atomic.Pointer[rules]
	rebuilding sync.Mutex
}

// rules is a snapshot of one version of the catalog and one version of each blocklist file.
type rules struct {
	catalog *cluster.Catalog
	lists   []*List
	// generation numbers the snapshots from 1. A cached verdict is valid only for the generation that it names.
	generation uint64
}

// current returns the snapshot of the rules. It builds a new one if the catalog or a blocklist file has changed.
func (s *Screen) current() *rules {
	snapshot := s.rules.Load()
	if s.upToDate(snapshot) {
		return snapshot
	}
	s.rebuilding.Lock()
	defer s.rebuilding.Unlock()
	// Another goroutine may have built the snapshot meanwhile. A needless new one would have every link checked again.
	snapshot = s.rules.Load()
	if s.upToDate(snapshot) {
		return snapshot
	}
	next := &rules{catalog: s.Catalog.Current(), generation: 1}
	if snapshot != nil {
		next.generation = snapshot.generation + 1
	}
	for _, file := range s.Lists {
		next.lists = append(next.lists, file.Current())
	}
	s.rules.Store(next)
	return next
}

func (s *Screen) upToDate(snapshot *rules) bool {
	return snapshot != nil && snapshot.catalog == s.Catalog.Current() &&
		slices.EqualFunc(snapshot.lists, s.Lists, func(list *List, file *watched.File[List]) bool {
			return list == file.Current()
		})
}

func (r *rules) empty() bool {
	return r.catalog == nil || len(r.catalog.Blocks) == 0 && len(r.lists) == 0 && !r.catalog.Allowlist
}

// validateHost returns an error that says why no link may lead to the host, or nil if links may. It tries the host
// first, and then each parent domain in turn.
func (r *rules) validateHost(host string) error {
	host = link.SameHost(host)
	_, numeric := link.HostAddress(host)
	for part, more := host, true; more; {
		entry, found := r.catalog.Blocks[part]
		switch {
		case entry.Allow:
			return nil
		case found || slices.ContainsFunc(r.lists, func(list *List) bool { return list.has(part) }):
			return fmt.Errorf("leads to %s, which is blocked here", part)
		}
		_, part, more = strings.Cut(part, ".")
		more = more && !numeric
	}
	if r.catalog.Allowlist {
		return fmt.Errorf("leads to %s, which is not among the hosts that are allowed here", host)
	}
	return nil
}

// blocksURL reports whether visits to a stored URL are blocked. A URL that has no host and is not http or https is
// never blocked, because the operator has allowed its scheme.
func (r *rules) blocksURL(url string) bool {
	host := link.HostOf(url)
	return (host != "" || link.Web(url)) && r.validateHost(host) != nil
}

// HostsInFiles returns how many hosts the blocklist files name.
func (s *Screen) HostsInFiles() (count int) {
	for _, file := range s.Lists {
		count += len(file.Current().hashes)
	}
	return count
}

// Admit returns an error that says why a link may not be given a destination on this host, or nil if it may.
func (s *Screen) Admit(host string) error {
	if s.RefusePrivate && link.PrivateHost(host) {
		return errors.New("leads to a private or loopback address, which a public shortener refuses")
	}
	rules := s.current()
	if !rules.empty() {
		return rules.validateHost(host)
	}
	return nil
}

// Blocked reports whether visits to a link are blocked because of url or any of its other URLs. It caches the answer in
// verdict, which must start as 0. With a cached answer it allocates nothing, until the rules change.
func (s *Screen) Blocked(url string, verdict *atomic.Uint64, others ...string) bool {
	rules := s.current()
	if rules.empty() {
		return false
	}
	// The lowest bit is the cached answer. The other bits are the generation of the rules that gave the answer.
	known := verdict.Load()
	if known>>1 != rules.generation {
		known = rules.generation << 1
		if rules.blocksURL(url) || slices.ContainsFunc(others, rules.blocksURL) {
			known |= 1
		}
		verdict.Store(known)
	}
	return known&1 == 1
}
