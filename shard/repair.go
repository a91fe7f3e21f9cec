package shard

import (
	"context"
	"fmt"
	"time"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/wire"
)

const (
	// repairRetryInterval is the pause between tries while damage is left, and repairTimeout bounds one read from a
	// peer.
	repairRetryInterval = 2 * time.Second
	repairTimeout       = 2 * time.Second
)

// keepRepairing repairs each record that a read or the scrub has found damaged, for as long as that takes. Damage to
// the pack or the tallies needs a full copy from another replica, so for those it keeps waking the supervisor.
func (m maintenance) keepRepairing(ctx context.Context) {
	s := m.replica
	repairs := s.state.Repairs()
	for s.awaitBegun(ctx) && ctx.Err() == nil {
		var retry <-chan time.Time
		health := s.state.Health()
		if health.PackDamaged || health.LacksTallies() {
			s.supervisor.wake.Ring()
			retry = time.After(repairRetryInterval)
		}
		if keys := repairs.DamagedKeys(); len(keys) > 0 && !health.PackDamaged {
			sources := s.peers().sources(ctx)
			for _, key := range keys {
				s.repairFrom(ctx, sources, key)
			}
			retry = time.After(repairRetryInterval)
		}
		repairs.Reindex()
		select {
		case <-ctx.Done():
		case <-repairs.Found():
		case <-retry:
		}
	}
}

// RepairFromPeer tries to replace a damaged record by another replica's, and reports whether it is intact afterwards.
func (s *replica) RepairFromPeer(ctx context.Context, key string) bool {
	return !s.state.Health().PackDamaged && s.repairFrom(ctx, s.peers().sources(ctx), key)
}

func (s *replica) repairFrom(ctx context.Context, sources []wire.Report, key string) bool {
	return s.state.Repairs().Record(key, func(leastApplied uint64) []byte {
		for _, source := range sources {
			if source.Applied < leastApplied {
				continue
			}
			if intact := fetchIntact(ctx, s.nodes.Shard(source.Node), key); intact != nil {
				return intact
			}
		}
		return nil
	})
}

// fetchIntact returns another replica's record, or nil if it has no intact one or does not answer.
func fetchIntact(ctx context.Context, from wire.Shard, key string) []byte {
	ctx, cancel := context.WithTimeout(ctx, repairTimeout)
	defer cancel()
	results, err := from.Peek(ctx, []string{key})
	if err != nil || results[0].Err != nil {
		return nil
	}
	if _, err := link.Decode(key, results[0].Data); err != nil {
		return nil
	}
	return results[0].Data
}

// repairLog takes the log's damaged entries from other replicas. Meanwhile the stores are served as they are.
func (v *supervisor) repairLog(ctx context.Context, cause error) error {
	s := v.replica
	if !v.logIsDamaged {
		v.logIsDamaged = true
		s.state.Repairs().CountFinding()
		s.logger.Error("the log is damaged", "cause", cause)
	}
	peers := s.peers()
	err := s.state.Log().Repair(ctx, peers.send, peers.ids)
	switch {
	case err == nil:
		v.logIsDamaged = false
		s.logger.Info("the damaged log is repaired")
		// The pause keeps the supervisor from spinning on damage that a scan of the log cannot see.
		pace.Wait(ctx, reconcileInterval)
	case len(peers.ids) == 0:
		return permanent{fmt.Errorf("%w; see: shortring recover --help", err)}
	}
	return err
}
