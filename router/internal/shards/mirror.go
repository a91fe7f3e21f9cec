package shards

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/format1"
	"shortring/internal/mirror"
	"shortring/internal/wire"
)

const (
	// mirrorTimeout bounds one fetch of the mirrored tables (the root's tables that every router keeps a copy of). A
	// fetch may have to bring all their rows.
	mirrorTimeout = 30 * time.Second

	// peerPollInterval is how often a router asks the other nodes for changes to the mirrored tables while the root's
	// leader does not answer.
	peerPollInterval = 500 * time.Millisecond
)

// mirrorSync keeps this router's copy of the mirrored tables up to date. It fetches the changes whenever the root's
// change stream announces one, or may have missed one. While the root has no leader that answers, it polls the other
// nodes.
type mirrorSync struct {
	set  *Set
	copy *mirror.Copy
	// requests lets many callers share the next fetch.
	requests refreshes
	// polling holds the ids of the nodes that have not answered a poll yet, so that a node which hangs is not asked
	// again and again.
	polling sync.Map
	// filledFrom is the last catalog of format 1 whose accounts were put into the copy.
	filledFrom atomic.Pointer[cluster.Catalog]
}

// Mirror returns this router's copy of the mirrored tables. Its version is zero until the router has heard of any.
func (s *Set) Mirror() *mirror.Snapshot {
	s.mirror.fillFromCatalog()
	return s.mirror.copy.Current()
}

// RefreshMirror returns once Mirror is as new as the root's tables were at the call, or the root has failed to answer.
// It fails only if the context ends.
func (s *Set) RefreshMirror(ctx context.Context) error {
	if s.catalog.Current().ClusterFormat() == format.First {
		if err := s.Refresh(ctx); err != nil {
			return err
		}
	}
	return s.mirror.requests.await(ctx)
}

// fillFromCatalog fills the copy from a catalog of format 1, which holds the accounts itself.
// So the rest of the router reads them in one way, before the cluster moves to format 2 and after.
func (m *mirrorSync) fillFromCatalog() {
	catalog := m.set.catalog.Current()
	if catalog == nil || catalog.ClusterFormat() > format.First || m.filledFrom.Load() == catalog {
		return
	}
	rows, err := format1.Rows(catalog)
	if err != nil {
		m.set.logger.Error("the accounts in the catalog cannot be read", "cause", err)
	} else {
		m.copy.Apply(mirror.Update{Full: true, To: mirror.Version{Epoch: catalog.Epoch, Revision: catalog.Revision}, Rows: rows})
	}
	m.filledFrom.Store(catalog)
}

// run fetches the changes to the mirrored tables whenever a fetch is requested, until the set is closed. It pauses
// after each fetch, so that a flood of requests with unknown tokens does not flood the root.
func (m *mirrorSync) run() {
	ctx := m.set.running
	var poll <-chan time.Time
	for {
		select {
		case <-m.requests.wanted:
		case <-poll:
		case <-ctx.Done():
			return
		}
		done := m.requests.begin()
		poll = nil
		if !m.syncWithLeader(ctx) {
			m.pollOthers(ctx)
			poll = time.After(peerPollInterval)
		}
		close(done)
		select {
		case <-time.After(refreshGap):
		case <-ctx.Done():
		}
	}
}

// syncWithLeader fetches the changes from the root, and reports whether its leader answered or there is nothing to
// fetch.
func (m *mirrorSync) syncWithLeader(ctx context.Context) bool {
	routes := m.set.currentRoutes()
	if routes.catalog.ClusterFormat() == format.First {
		m.fillFromCatalog()
		return true
	}
	seen := routes.byPrefix[cluster.Root].view.Load()
	leader := seen.leaderOrOnly()
	answered := leader != nil && m.fetchFromRoot(ctx, leader)
	// The replica whose change stream announced a change may have applied it a moment before the leader has.
	if seen.source != nil && seen.source != leader {
		m.fetchFromRoot(ctx, seen.source)
	}
	return answered && seen.leader != nil
}

func (m *mirrorSync) fetchFromRoot(ctx context.Context, from *replica) (answered bool) {
	if from.hung.Load() {
		return false
	}
	ctx, release := from.whileAnswering(ctx)
	defer release()
	return m.fetch(ctx, func(ctx context.Context, since mirror.Version) (mirror.Update, error) {
		return from.remote.Mirror(ctx, wire.MirrorRequest{Since: since, Node: m.set.nodes.Self.ID})
	})
}

// fetch applies what a source has that is newer, and reports whether the source answered.
func (m *mirrorSync) fetch(ctx context.Context, source func(context.Context, mirror.Version) (mirror.Update, error)) bool {
	ctx, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	for {
		since := m.copy.Current().Version
		update, err := source(ctx, since)
		if err != nil {
			return false
		}
		// Ask again if another fetch has changed the copy meanwhile, so that this update does not fit although it is
		// newer than the copy.
		if m.copy.Apply(update) || update.To.Compare(m.copy.Current().Version) <= 0 || m.copy.Current().Version == since {
			return true
		}
	}
}

// pollOthers asks the root's replicas and the other routers for anything newer, and does not wait for their answers.
// So a router that starts, or is cut off from the root, still hears of a revocation that any other node knows.
func (m *mirrorSync) pollOthers(ctx context.Context) {
	nodes := m.set.nodes
	rootNodes := m.set.catalog.Current().Prefix(cluster.Root).Replicas()
	for _, member := range nodes.Members() {
		isRoot := slices.Contains(rootNodes, member.ID)
		isOtherRouter := member.Router && member.ID != nodes.Self.ID
		if !member.Alive() || !isRoot && !isOtherRouter {
			continue
		}
		if _, busy := m.polling.LoadOrStore(member.ID, true); busy {
			continue
		}
		m.set.workers.Go(func() {
			defer m.polling.Delete(member.ID)
			m.fetch(ctx, func(ctx context.Context, since mirror.Version) (mirror.Update, error) {
				if isOtherRouter {
					return nodes.RouterMirror(ctx, member.ID, since)
				}
				return nodes.Shard(member.ID).Mirror(ctx, wire.MirrorRequest{Since: since, Node: nodes.Self.ID})
			})
		})
	}
}
