// Package blocks says to which hosts links may lead. The package blocklist changes the entries.
//
// The entry for the longest part of a host decides. Between equals the catalog's
// outranks a list's, so that an admin can correct a public list. Nothing here
// looks a name up or fetches it.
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

// Screen is safe for concurrent use.
type Screen struct {
	Catalog *cluster.Copy
	Lists   []*watched.File[List]
	// RefusePrivate keeps new destinations out of visitors' own networks.
	RefusePrivate bool

	rules    atomic.Pointer[rules]
	renewing sync.Mutex
}

// rules is one catalog with one version of each list.
type rules struct {
	catalog *cluster.Catalog
	lists   []*List
	edition uint64
}

func (s *Screen) current() *rules {
	if held := s.rules.Load(); s.upToDate(held) {
		return held
	}
	s.renewing.Lock()
	defer s.renewing.Unlock()
	held := s.rules.Load()
	if s.upToDate(held) { // each new edition has every link judged again
		return held
	}
	next := &rules{catalog: s.Catalog.Current(), edition: 1}
	if held != nil {
		next.edition = held.edition + 1
	}
	for _, file := range s.Lists {
		next.lists = append(next.lists, file.Current())
	}
	s.rules.Store(next)
	return next
}

func (s *Screen) upToDate(held *rules) bool {
	return held != nil && held.catalog == s.Catalog.Current() &&
		slices.EqualFunc(held.lists, s.Lists, func(list *List, file *watched.File[List]) bool { return list == file.Current() })
}

func (r *rules) empty() bool {
	return r.catalog == nil || len(r.catalog.Blocks) == 0 && len(r.lists) == 0 && !r.catalog.Allowlist
}

// judge says why no link may lead to a host.
func (r *rules) judge(host string) error {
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

// stop passes a URL that has no host, whose scheme the operator has allowed.
func (r *rules) stop(url string) bool {
	host := link.HostOf(url)
	return (host != "" || link.Web(url)) && r.judge(host) != nil
}

// HostsInFiles returns how many hosts the blocklist files name.
func (s *Screen) HostsInFiles() (count int) {
	for _, file := range s.Lists {
		count += len(file.Current().hashes)
	}
	return count
}

// Admit says why a link may not be given a destination on this host.
func (s *Screen) Admit(host string) error {
	if s.RefusePrivate && link.PrivateHost(host) {
		return errors.New("leads to a private or loopback address, which a public shortener refuses")
	}
	if rules := s.current(); !rules.empty() {
		return rules.judge(host)
	}
	return nil
}

// Blocked reports whether visits to a link are stopped, for any of its stored URLs. It keeps its answer in
// verdict, which begins as 0, and allocates nothing until the rules change.
func (s *Screen) Blocked(url string, verdict *atomic.Uint64, others ...string) bool {
	rules := s.current()
	if rules.empty() {
		return false
	}
	known := verdict.Load()
	if known>>1 != rules.edition {
		if known = rules.edition << 1; rules.stop(url) || slices.ContainsFunc(others, rules.stop) {
			known |= 1
		}
		verdict.Store(known)
	}
	return known&1 == 1
}
