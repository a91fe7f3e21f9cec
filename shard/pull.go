package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

// A replica that is new, has fallen too far behind or is damaged "pulls": it copies another replica's dump.

// requirePull has the replica answer nothing until it has copied another replica's data, and tells the routers so.
func (v *supervisor) requirePull(packLost bool) error {
	defer v.replica.changes.beat()
	return v.replica.state.RequirePull(packLost)
}

// replaceUnopenedPack replaces a pack that cannot be opened by copying the data of another replica, once one is up to
// date and has an undamaged pack. Until then it returns cause.
func (v *supervisor) replaceUnopenedPack(ctx context.Context, cause error) error {
	s := v.replica
	v.setTrouble(cause)
	if !s.awaitBegun(ctx) {
		return nil
	}
	if !s.peers().canReplacePack(ctx) {
		return cause
	}
	s.logger.Warn("replica: the pack is damaged, so the records are copied again")
	if err := v.requirePull(true); err != nil {
		return err
	}
	return v.pull(ctx)
}

// pull copies the group's data from another replica. It tries each replica that has the data in turn, beginning with
// one that has lost no tallies.
func (v *supervisor) pull(ctx context.Context) error {
	s := v.replica
	if !s.entry().Has(s.node) {
		return errNotAdded
	}
	if !s.awaitBegun(ctx) {
		return nil
	}
	v.catchingUp.Store(true)
	sources := s.peers().sources(ctx)
	if complete := slices.IndexFunc(sources, func(source wire.Report) bool { return !source.TalliesPartial }); complete > 0 {
		sources[0], sources[complete] = sources[complete], sources[0]
	}
	failure := errors.New("no replica that has the prefix's links answers")
	for _, source := range sources {
		v.setTrouble(nil)
		err := s.state.Pull(ctx, func(sink wire.DumpSink) (wire.DumpEnd, error) {
			// The peers are asked before the dump begins, so that their logs are kept from its index on.
			v.askPeersToKeepLogs(ctx)
			s.logger.Info("replica: copying the records", "from", source.Node)
			return wire.Pull(ctx, s.nodes.Shard(source.Node), wire.DumpRequest{}, sink)
		})
		if err == nil || ctx.Err() != nil {
			return nil
		}
		failure = fmt.Errorf("copy from node %s: %w", source.Node, err)
	}
	return failure
}

// retainPeerLogs has the other replicas keep their logs for as long as this one is catching up.
func (v *supervisor) retainPeerLogs() {
	s := v.replica
	for pace.Wait(s.running, journal.RetainInterval) {
		if s.replicaState().Role >= wire.Current || !s.entry().Has(s.node) {
			v.catchingUp.Store(false)
		}
		if v.catchingUp.Load() {
			v.askPeersToKeepLogs(s.running)
		}
	}
}

func (v *supervisor) askPeersToKeepLogs(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, journal.RetainInterval)
	defer cancel()
	peers := v.replica.peers()
	var calls sync.WaitGroup
	for _, node := range peers.ids {
		// A failure does not matter, since a node that is down cuts nothing from its log.
		calls.Go(func() { _ = journal.Network(peers.send).RetainLog(ctx, node, peers.group) })
	}
	calls.Wait()
}
