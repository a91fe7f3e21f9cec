package peers

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"shortring/internal/bell"
	"shortring/internal/cluster"
)

// forgetAfter is how long a node that holds no prefix is remembered once it is gone.
const forgetAfter = time.Hour

// roster is this node's table of members, by id. It keeps a node's last address after gossip has forgotten the node,
// since that is where to look for it again.
type roster struct {
	mu      sync.RWMutex
	members map[string]cluster.Member
	// liveRuns holds every process that gossip reports as alive. A node that has restarted may have several.
	liveRuns []cluster.Member
	changed  bell.Bell
}

func newRoster(saved []cluster.Member) *roster {
	r := &roster{members: map[string]cluster.Member{}, changed: bell.New()}
	for _, member := range saved {
		r.members[member.ID] = member
	}
	return r
}

// update records what gossip says of one run of a node. Gossip still reports the earlier run for a while after a
// restart, so the roster describes the node by its latest run that is alive.
func (r *roster) update(reported cluster.Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.liveRuns = slices.DeleteFunc(r.liveRuns, func(run cluster.Member) bool {
		return run.ID == reported.ID && run.Started == reported.Started
	})
	if reported.Alive() {
		r.liveRuns = append(r.liveRuns, reported)
	}
	best := reported
	held, known := r.members[reported.ID]
	if known && !held.Alive() && !reported.Alive() {
		best = held
	}
	for _, run := range r.liveRuns {
		if run.ID == reported.ID && (!best.Alive() || run.Started > best.Started) {
			best = run
		}
	}
	r.members[reported.ID] = best
	r.changed.Ring()
}

func (r *roster) find(id string) (cluster.Member, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	member, found := r.members[id]
	return member, found
}

func (r *roster) all() []cluster.Member {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.SortedFunc(maps.Values(r.members), func(a, b cluster.Member) int {
		return cmp.Or(a.Address.Compare(b.Address), cmp.Compare(a.ID, b.ID))
	})
}

// forget drops the nodes that are long gone and that the catalog does not name.
func (r *roster) forget(catalog *cluster.Catalog, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.members, func(id string, member cluster.Member) bool {
		return catalog != nil && !member.Alive() && now.Sub(member.GoneSince) > forgetAfter && catalog.PrefixOn(id) == 0
	})
}
