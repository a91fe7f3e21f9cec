package shard

import (
	"context"
	"sync/atomic"
)

// packing tracks an operator's request to move all files into the pack: whether it is running, and why it failed.
type packing struct {
	running atomic.Bool
	failure atomic.Pointer[string]
}

// Pack implements wire.Shard.
func (s *replica) Pack(context.Context) error {
	ctx, view, err := s.state.LongView(s.running)
	if err != nil {
		return err
	}
	if err := view.CanPack(); err != nil || !s.packing.running.CompareAndSwap(false, true) {
		view.Close()
		return err
	}
	s.packing.failure.Store(nil)
	s.duties.Go(func() {
		defer view.Close()
		defer s.packing.running.Store(false)
		if err := view.Pack(ctx); err != nil {
			s.packing.failure.Store(new(err.Error()))
		}
	})
	return nil
}

// Loose implements wire.Shard.
func (s *replica) Loose(_ context.Context, key string) (bool, error) {
	view, err := s.state.View()
	if err != nil {
		return false, err
	}
	defer view.Close()
	return view.Loose(key)
}
