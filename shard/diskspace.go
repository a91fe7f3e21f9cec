package shard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

const diskCheckInterval = 200 * time.Millisecond

// watchDiskSpace wakes the supervisor when the disk becomes full or has room again. It also maintains the ballast, a
// file that holds space back for a last checkpoint.
func (s *replica) watchDiskSpace() {
	repairs := s.state.Repairs()
	// The last checkpoint would fail on a store whose folder has been removed.
	defer repairs.NoticeRemovedStores()
	for pace.Wait(s.running, diskCheckInterval) {
		wasFull := s.volume.Full()
		s.volume.Check(s.state.Stalled())
		if s.volume.Full() != wasFull {
			s.supervisor.wake.Ring()
		}
		repairs.NoticeRemovedStores()
		if err := s.volume.KeepBallast(); err != nil {
			s.logger.Warn("no space can be held back for a full disk", "cause", err)
		}
	}
}

// yieldWhenFull transfers leadership to a replica that has room for new links, whenever this leader has too little free
// space to accept them.
func (l leadership) yieldWhenFull(ctx context.Context, j *journal.Journal) {
	s := l.replica
	defer s.mustKeepLeading.Store(false)
	hasRoom := func(successor wire.Report) bool { return !successor.BelowReserve }
	for pace.Wait(ctx, diskCheckInterval) {
		full := !s.alone() && s.volume.Headroom() < 1
		canYield := full && slices.ContainsFunc(l.successors(ctx, j), hasRoom)
		s.mustKeepLeading.Store(full && !canYield)
		if canYield {
			s.TransferLeadership()
		}
	}
}

// whyFull returns the refusal of a write that does not fit.
// While another replica may become the leader, the refusal has the router wait for that.
func (s *replica) whyFull() error {
	if s.alone() || s.mustKeepLeading.Load() {
		return wire.ErrFull
	}
	return fmt.Errorf("%w: its leader's disk is down to the reserve", wire.ErrNoLeader)
}
