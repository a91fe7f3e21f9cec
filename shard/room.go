package shard

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

const (
	ballastFile = "ballast"

	// mostBallastBytes is enough for a checkpoint.
	mostBallastBytes = 32 << 20

	// inodesToOpen is what opening the stores for writing needs, with plenty to spare.
	inodesToOpen = 32

	roomCheckInterval = 200 * time.Millisecond
)

func (s *replica) ballastBytes() int64 {
	return min(mostBallastBytes, s.volume.reserve()/4)
}

func (s *replica) stalled() bool {
	machine, isReal := s.disk.(*disk.Real)
	return isReal && machine.Stalled()
}

// checkRoom has the replica leave its group at half the reserve, while a checkpoint
// still fits, and come back at the whole. It reports whether even opening the stores would not fit.
func (s *replica) checkRoom() (noRoom bool) {
	latest, _, err := s.volume.read(time.Now())
	cramped := s.volume.cramped.Load()
	switch {
	case err != nil:
		return false
	case latest.margin < 0.5 || s.stalled():
		cramped = true
	case latest.margin >= 1:
		cramped = false
	}
	if s.volume.cramped.Swap(cramped) != cramped {
		s.reconsider.Ring()
	}
	if !cramped {
		return false
	}
	return latest.freeBytes+s.freeBallast() < s.ballastBytes()/2 || latest.freeInodes < inodesToOpen
}

func (s *replica) watchRoom() {
	defer s.checkStoresAreThere() // for the last checkpoint
	for hasBallast := false; pause(s.running, roomCheckInterval); {
		s.checkRoom()
		s.checkStoresAreThere()
		if latest, _, _ := s.volume.read(time.Now()); s.volume.cramped.Load() {
			hasBallast = false
		} else if !hasBallast && latest.margin >= 1.5 {
			hasBallast = true // a failure is not worth a line five times a second
			if err := disk.Reserve(s.folder.Path(ballastFile), s.ballastBytes()); err != nil {
				s.logger.Warn("no space can be held back for a full disk", "cause", err)
			}
		}
	}
}

// yieldWhenFull has a leader that refuses new links give way to a replica that would take them.
func (s *replica) yieldWhenFull(ctx context.Context, j *journal.Journal) {
	defer s.volume.roomiest.Store(false)
	hasRoom := func(successor wire.Report) bool { return !successor.BelowReserve }
	for pause(ctx, roomCheckInterval) {
		full := !s.alone() && s.headroom() < 1
		roomiest := full && !slices.ContainsFunc(s.successors(ctx, j), hasRoom)
		if s.volume.roomiest.Store(roomiest); full && !roomiest {
			s.TransferLeadership()
		}
	}
}

// whyFull refuses a write that does not fit. While another replica may take over, the router is told to wait for that.
func (s *replica) whyFull() error {
	if s.alone() || s.volume.roomiest.Load() {
		return wire.ErrFull
	}
	return fmt.Errorf("%w: its leader's disk is down to the reserve", wire.ErrNoLeader)
}

// freeBallast returns how much it freed.
func (s *replica) freeBallast() int64 {
	ballast, err := os.Stat(s.folder.Path(ballastFile))
	if err != nil || os.Remove(s.folder.Path(ballastFile)) != nil {
		return 0
	}
	return ballast.Size()
}
