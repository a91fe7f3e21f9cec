package shard

import (
	"context"
	"errors"
	"log/slog"

	"shortring/internal/cluster"
	"shortring/shard/internal/journal"
)

// whileStopped opens the stores of a shard that is not running, with no raft and no network.
func whileStopped(folder *cluster.Folder, logger *slog.Logger, work func(*Shard) error) (err error) {
	s := newShard(Config{Folder: folder, Catalog: cluster.OpenCopy(folder, logger), Logger: logger})
	defer func() { err = errors.Join(err, s.Close()) }()
	if s.looseLimit, err = looseLimit(s.config); err != nil {
		return err
	}
	if err := s.openStores(s.checkRoom()); err != nil {
		return err
	}
	return work(s)
}

// standAlone applies all of the log, committed or not, and makes the replica the
// only member of a new group. If meta cannot be trusted afterwards, it is left lost.
func (s *Shard) standAlone(ctx context.Context, group string, claim journal.Claim) error {
	tail, err := s.readTail()
	if err != nil {
		return err
	}
	state, log := s.state(), s.log.Load()
	// Cut short from here on, it must never again be taken for a replica of its old group.
	if err := log.Update(func(state *journal.State) { state.Group = cluster.NewID() }); err != nil {
		return err
	}
	if !state.Whole || len(tail.Damaged) > 0 || state.Ahead > tail.Last {
		s.metaLost.Store(true)
	}
	if err := s.applyUpTo(ctx, tail.Last); err != nil {
		return err
	}
	index := max(1, tail.Last, state.Ahead) // an empty meta is at 0, and must be seen to be behind
	if err := s.machine.Apply(index, nil); err != nil {
		return err
	}
	if err := s.machine.Checkpoint(); err != nil {
		return err
	}
	if s.metaLost.Load() {
		if err := s.reopenStores(metaDir); err != nil {
			return err
		}
		s.metaLost.Store(true)
	}
	s.applied.Store(index)
	if err := s.log.Load().Begin(group, s.node, index, claim); err != nil {
		return err
	}
	if _, err := s.readTail(); err != nil || !s.metaLost.Load() {
		return err
	}
	return s.rebuildMeta(ctx)
}
