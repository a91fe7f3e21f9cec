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

// group holds the replicas of one prefix, and what their change streams say of them.
type group struct {
	set    *Set
	prefix byte
	view   atomic.Pointer[view]

	mu       sync.Mutex
	replicas []*replica
	// states holds the latest state of each replica whose change stream is running.
	states map[*replica]wire.ReplicaState

	getSeconds, putSeconds, listSeconds, tallySeconds, statsSeconds prometheus.Observer
}

// view is the group at one moment, from which calls choose a replica. It never changes: the group replaces it.
type view struct {
	// ranked holds the replicas that are worth asking for a link, best first.
	ranked []*replica
	// only is set if the prefix has just one replica. Calls then go to that replica, whatever its state.
	only *replica
	// mayGetLeader says that a leader is worth waiting for. With just one replica that holds only while the replica
	// reports that it can serve, since an earlier replica may still be transferring leadership to it.
	mayGetLeader bool
	leader       *replica
	// source is the replica that visits read from, and whose change stream invalidates the cache. It is nil if no
	// replica is current. streamID identifies the time for which that stream has run without a break.
	source   *replica
	streamID uint64
	// current counts the replicas that have every write. full says that some replica has left its group because its
	// disk is full.
	current int
	full    bool
	// serving says that some replica whose stream is running can serve links.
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
		getSeconds: seconds.WithLabelValues("get"), putSeconds: seconds.WithLabelValues("put"),
		listSeconds: seconds.WithLabelValues("list"), tallySeconds: seconds.WithLabelValues("tally"),
		statsSeconds: seconds.WithLabelValues("stats"),
	}
	g.view.Store(&view{leaderLost: time.Now(), replaced: make(chan struct{})})
	return g
}

// setReplicas makes these nodes the group's replicas, and starts or ends their change streams. The caller holds the
// set's lock rerouting.
func (g *group) setReplicas(nodes []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.replicas = slices.DeleteFunc(g.replicas, func(r *replica) bool {
		if slices.Contains(nodes, r.node) {
			return false
		}
		r.unsubscribe()
		delete(g.states, r)
		return true
	})
	for _, node := range nodes {
		if slices.ContainsFunc(g.replicas, func(r *replica) bool { return r.node == node }) {
			continue
		}
		ctx, unsubscribe := context.WithCancel(g.set.running)
		r := &replica{node: node, remote: g.set.nodes.Shard(node), local: node == g.set.nodes.Self.ID, unsubscribe: unsubscribe}
		abandonWrites := r.newAnswering()
		if ctx.Err() == nil {
			g.set.workers.Go(func() { g.keepSubscribed(ctx, r, abandonWrites) })
		}
		g.replicas = append(g.replicas, r)
	}
	g.updateView()
}

// setState records a replica's state, or with nil that its stream has ended. It returns the view's source.
func (g *group) setState(r *replica, state *wire.ReplicaState) (source *replica) {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, known := g.states[r]
	if state == nil || !slices.Contains(g.replicas, r) {
		delete(g.states, r)
		return g.updateView().source
	}
	g.states[r] = *state
	// A new applied index alone needs no new view, since it matters only for choosing among lagging replicas.
	old.Applied = state.Applied
	if known && old == *state && state.Role != wire.Lagging {
		return g.view.Load().source
	}
	return g.updateView().source
}

// updateView replaces the view by one that is made from the replicas' states, and returns it. The caller holds mu.
func (g *group) updateView() *view {
	old := g.view.Load()
	next := &view{ranked: g.rank(), mayGetLeader: true, leaderLost: old.leaderLost, replaced: make(chan struct{})}
	if len(g.replicas) == 1 {
		next.only = g.replicas[0]
		state := g.states[next.only]
		next.mayGetLeader = state.Role > wire.Idle && !state.Full
	}
	for _, r := range next.ranked {
		state := g.states[r]
		next.serving = next.serving || state.Role > wire.Idle
		next.full = next.full || state.Full
		if state.Role < wire.Current {
			continue
		}
		next.current++
		if next.leader == nil && state.Role == wire.Leader {
			next.leader = r
		}
		// Choose the source, which is the replica that visits read from. Changing the source makes all that is cached
		// stale, so the old source is replaced only by a leader or by a replica in this router's zone.
		if next.source == nil || g.nearer(r, next.source) ||
			r == old.source && next.source != next.leader && !g.nearer(next.source, r) {
			next.source = r
		}
	}
	if old.leader != nil {
		next.leaderLost = time.Now()
	}
	switch next.source {
	case nil:
	case old.source:
		next.streamID = old.streamID
	default:
		next.streamID = g.set.lastStreamID.Add(1)
	}
	g.view.Store(next)
	close(old.replaced)
	if g.prefix == cluster.Root && (next.streamID != old.streamID || next.leader != old.leader) {
		// The catalog and the mirrored tables may have changed while this router was not listening.
		g.set.refreshing.ask()
		g.set.mirror.requests.ask()
	}
	return next
}

// rank returns the replicas, best first. It leaves out those that are idle or have no running stream, unless that is
// all of them.
func (g *group) rank() []*replica {
	ranked := slices.DeleteFunc(slices.Clone(g.replicas), func(r *replica) bool { return g.states[r].Role == wire.Idle })
	if len(ranked) == 0 {
		return slices.Clone(g.replicas)
	}
	slices.SortStableFunc(ranked, func(a, b *replica) int { return g.states[a].Rank(g.states[b]) })
	return ranked
}

// nearer reports whether replica a is in this router's zone and replica b is not.
func (g *group) nearer(a, b *replica) bool {
	zone := g.set.nodes.Self.Zone
	return zone != "" && g.set.nodes.Zone(a.node) == zone && g.set.nodes.Zone(b.node) != zone
}
