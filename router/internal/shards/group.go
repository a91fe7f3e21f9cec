package shards

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// group is one prefix's replicas, as their streams describe them.
type group struct {
	set    *Set
	prefix byte
	view   atomic.Pointer[view]

	mu       sync.Mutex
	replicas []*replica
	// states holds the replicas whose streams are running.
	states map[*replica]wire.ReplicaState

	getSeconds, putSeconds, listSeconds, tallySeconds, statsSeconds prometheus.Observer
}

// view is what calls go by. It never changes.
type view struct {
	// ranked holds the replicas that are worth asking for a link, best first.
	ranked []*replica
	// only is set if the prefix has one replica, which is then asked whatever it has said.
	only *replica
	// mayElect says that a leader is worth waiting for. An only replica is if it is heard, since the one before it may be handing over.
	mayElect bool
	leader   *replica
	// followed is the one that visits read from, and epoch names the unbroken run of its stream.
	followed *replica
	epoch    uint64
	// current counts the replicas that have every write, and full says that one has left for want of disk.
	current int
	full    bool
	// serving says that one is heard which has links to serve.
	serving bool
	// leaderLost is when the prefix was last known to have a leader.
	leaderLost time.Time
	// replaced is closed when there is a newer view.
	replaced chan struct{}
}

func (s *Set) newGroup(prefix byte) *group {
	seconds := s.seconds.MustCurryWith(prometheus.Labels{"prefix": string(prefix)})
	g := &group{
		set: s, prefix: prefix, states: map[*replica]wire.ReplicaState{},
		getSeconds: seconds.WithLabelValues("get"), putSeconds: seconds.WithLabelValues("put"), listSeconds: seconds.WithLabelValues("list"),
		tallySeconds: seconds.WithLabelValues("tally"), statsSeconds: seconds.WithLabelValues("stats"),
	}
	g.view.Store(&view{leaderLost: time.Now(), replaced: make(chan struct{})})
	return g
}

// setReplicas must be called with the set's rerouting held.
func (g *group) setReplicas(nodes []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.replicas = slices.DeleteFunc(g.replicas, func(r *replica) bool {
		if slices.Contains(nodes, r.node) {
			return false
		}
		r.forget()
		delete(g.states, r)
		return true
	})
	for _, node := range nodes {
		if slices.ContainsFunc(g.replicas, func(r *replica) bool { return r.node == node }) {
			continue
		}
		ctx, forget := context.WithCancel(g.set.running)
		r := &replica{node: node, remote: g.set.nodes.Shard(node), forget: forget}
		if abandonWrites := r.awaitAnswers(); ctx.Err() == nil {
			g.set.workers.Go(func() { g.follow(ctx, r, abandonWrites) })
		}
		g.replicas = append(g.replicas, r)
	}
	g.review()
}

// note takes a replica's state, or nil at the end of its stream, and returns the replica that is now followed.
func (g *group) note(r *replica, state *wire.ReplicaState) (followed *replica) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, known := g.states[r]
	if state == nil || !slices.Contains(g.replicas, r) {
		delete(g.states, r)
	} else {
		g.states[r] = *state
		// How far each has come only matters among those that are lagging.
		if old.Applied = state.Applied; known && old == *state && state.Role != wire.Lagging {
			return g.view.Load().followed
		}
	}
	return g.review().followed
}

// review must be called with mu held.
func (g *group) review() *view {
	old, next := g.view.Load(), &view{ranked: g.rank(), replaced: make(chan struct{})}
	if next.mayElect = len(g.replicas) != 1; len(g.replicas) == 1 {
		next.only = g.replicas[0]
		state := g.states[next.only]
		next.mayElect = state.Role > wire.Idle && !state.Full
	}
	for _, r := range next.ranked {
		state := g.states[r]
		next.serving = next.serving || state.Role > wire.Idle
		if next.full = next.full || state.Full; state.Role < wire.Current {
			continue
		}
		if next.current++; next.leader == nil && state.Role == wire.Leader {
			next.leader = r
		}
		// A change of mind makes all that is cached stale, so it takes a reason.
		if next.followed == nil || g.nearer(r, next.followed) || r == old.followed && next.followed != next.leader && !g.nearer(next.followed, r) {
			next.followed = r
		}
	}
	if next.leaderLost = old.leaderLost; old.leader != nil {
		next.leaderLost = time.Now()
	}
	if next.epoch = old.epoch; next.followed == nil {
		next.epoch = 0
	} else if next.followed != old.followed {
		next.epoch = g.set.lastEpoch.Add(1)
	}
	g.view.Store(next)
	close(old.replaced)
	if g.prefix == cluster.Root && (next.epoch != old.epoch || next.leader != old.leader) {
		// The catalog and the mirrored tables may have changed while this router was not listening.
		g.set.refreshing.ask()
		g.set.mirror.requests.ask()
	}
	return next
}

// rank leaves out the replicas that are silent, unless all are.
func (g *group) rank() []*replica {
	ranked := slices.DeleteFunc(slices.Clone(g.replicas), func(r *replica) bool { return g.states[r].Role == wire.Idle })
	if len(ranked) == 0 {
		return slices.Clone(g.replicas)
	}
	slices.SortStableFunc(ranked, func(a, b *replica) int { return g.states[a].Rank(g.states[b]) })
	return ranked
}

// nearer reports whether only the first replica is in this router's zone.
func (g *group) nearer(a, b *replica) bool {
	zone := g.set.nodes.Self.Zone
	return zone != "" && g.set.nodes.Zone(a.node) == zone && g.set.nodes.Zone(b.node) != zone
}
