package cluster

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"shortring/internal/bell"
)

// forgetAfter is how long a node that holds no prefix is remembered once it is gone.
const forgetAfter = time.Hour

// Service is the part of its work that a router keeps to. It is empty for all.
type Service string

// The parts.
const (
	OnlyRedirects Service = "redirects"
	OnlyAPI       Service = "api"
)

// Member is a node, as gossip last described it.
type Member struct {
	ID string `json:"id"`
	// Address is where it gossips. All else goes to the next port.
	Address netip.AddrPort `json:"address"`
	// Prefix is the one that its shard is for, or empty if it has no shard.
	Prefix  string  `json:"prefix,omitempty"`
	Router  bool    `json:"router,omitempty"`
	Only    Service `json:"only,omitempty"`
	Zone    string  `json:"zone,omitempty"`
	Cluster string  `json:"cluster"`
	Wire    int     `json:"wire"`
	// Release is that of its binary, for operators.
	Release string `json:"release,omitempty"`
	// Started tells the runs of one node apart.
	Started int64 `json:"started"`
	// Catalog is the version of its copy.
	Catalog Version `json:"catalog"`
	// Trouble is what its router has found wrong.
	Trouble RouterTrouble `json:"trouble,omitzero"`

	// goneSince is zero while the node is alive.
	goneSince time.Time
}

// Alive reports whether gossip still hears from the node.
func (m Member) Alive() bool {
	return m.goneSince.IsZero()
}

// roster is our own table of members, by id. It keeps a node's last address
// after gossip has given it up, since that is where to look for it again.
type roster struct {
	mu       sync.RWMutex
	members  map[string]Member
	liveRuns []Member
	changed  bell.Bell
}

func newRoster(saved []Member) *roster {
	r := &roster{members: map[string]Member{}, changed: bell.New()}
	for _, member := range saved {
		member.goneSince = time.Now()
		r.members[member.ID] = member
	}
	return r
}

// note records news of one run of a node. Gossip carries an earlier run for a
// while after a restart, so the node is its latest run that still lives.
func (r *roster) note(news Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.liveRuns = slices.DeleteFunc(r.liveRuns, func(run Member) bool { return run.ID == news.ID && run.Started == news.Started })
	if news.Alive() {
		r.liveRuns = append(r.liveRuns, news)
	}
	best := news
	if held, known := r.members[news.ID]; known && !held.Alive() && !news.Alive() {
		best = held
	}
	for _, run := range r.liveRuns {
		if run.ID == news.ID && (!best.Alive() || run.Started > best.Started) {
			best = run
		}
	}
	r.members[news.ID] = best
	r.changed.Ring()
}

func (r *roster) find(id string) (Member, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	member, found := r.members[id]
	return member, found
}

func (r *roster) all() []Member {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.members), func(a, b Member) int {
		return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.ID, b.ID))
	})
}

// forget drops the nodes that are long gone and that the catalog does not name.
func (r *roster) forget(catalog *Catalog, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.members, func(id string, member Member) bool {
		return catalog != nil && !member.Alive() && now.Sub(member.goneSince) > forgetAfter && catalog.PrefixOn(id) == 0
	})
}
