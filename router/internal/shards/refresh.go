package shards

import (
	"context"
	"sync"
	"time"

	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const (
	// refreshGap is the pause between two refreshes. It keeps a flood of requests with unknown tokens from flooding the
	// root with reads.
	refreshGap = 50 * time.Millisecond

	refreshTimeout = time.Second
)

// refreshes lets any number of callers share the next read from the root.
type refreshes struct {
	wanted bell.Bell

	mu sync.Mutex
	// next is closed when the next read to begin has ended.
	next chan struct{}
}

func (r *refreshes) prepare() {
	r.wanted = bell.New()
	r.next = make(chan struct{})
}

// await returns once a read that began after the call is over, or the context ends.
func (r *refreshes) await(ctx context.Context) error {
	select {
	case <-r.ask():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ask requests a read, and returns a channel that is closed when that read has ended.
func (r *refreshes) ask() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted.Ring()
	return r.next
}

// begin is called at the start of a read, and returns the channel to close at its end.
func (r *refreshes) begin() (done chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	done = r.next
	r.next = make(chan struct{})
	return done
}

// Refresh returns once the catalog is as new as the root's was at the call, or
// the root has failed to answer. It fails only if the context ends.
func (s *Set) Refresh(ctx context.Context) error {
	return s.refreshing.await(ctx)
}

// TakeCatalogTurn implements wire.CatalogTurns. It asks the root's leader once, and never waits for an election.
func (s *Set) TakeCatalogTurn(ctx context.Context) (wire.Turn, error) {
	leader, err := s.rootLeader()
	if err != nil {
		return 0, err
	}
	ctx, release := leader.whileAnswering(ctx)
	defer release()
	return leader.remote.TakeCatalogTurn(ctx)
}

// EndCatalogTurn implements wire.CatalogTurns.
func (s *Set) EndCatalogTurn(ctx context.Context, turn wire.Turn) error {
	leader, err := s.rootLeader()
	if err != nil {
		return err
	}
	return leader.remote.EndCatalogTurn(ctx, turn)
}

// ChangeCatalog alters the root's catalog, and has this router act on the result at once.
func (s *Set) ChangeCatalog(ctx context.Context, alter func(*cluster.Catalog) error) error {
	catalog, err := wire.ChangeCatalogAs(ctx, s, actorIn(ctx), alter)
	if err != nil {
		// This try or an earlier one may have been stored although its answer was lost. A retry is then refused, but
		// this router must still act on the change.
		_ = s.Refresh(ctx)
		return err
	}
	s.catalog.Adopt(catalog)
	return nil
}

func (s *Set) serveRefreshes() {
	for {
		select {
		case <-s.refreshing.wanted:
		case <-s.running.Done():
			return
		}
		done := s.refreshing.begin()
		// A failed fetch of the catalog is not repeated, since gossip also brings the catalog, from any node.
		if root := s.currentRoutes().byPrefix[cluster.Root]; root != nil {
			s.fetchCatalog(root.view.Load().ranked)
		}
		close(done)
		select {
		case <-time.After(refreshGap):
		case <-s.running.Done():
		}
	}
}

func (s *Set) fetchCatalog(ranked []*replica) {
	if len(ranked) == 0 || ranked[0].hung.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(s.running, refreshTimeout)
	defer cancel()
	if catalog, err := wire.ReadCatalog(ctx, ranked[0].remote); err == nil {
		s.catalog.Adopt(catalog)
	}
}
