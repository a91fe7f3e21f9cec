package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"shortring/internal/audit"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// A replica that has lost its clicks and audit entries keeps the time of that loss with its new ones.
// It counts as damaged until it has copied another replica's, or an operator has accepted the loss.
// The time stays after that, and goes with every copy, so that stats can say what they lack.

// findLoss marks tallies that have just been opened as partial if they do not reach the checkpoint.
func (s *replica) findLoss(checkpoint uint64) error {
	state := s.tallies.State()
	next := state
	switch {
	case state.Index < checkpoint:
		s.logger.Error("click tallies are missing or old; those of another replica will take their place, if there is one")
		s.damage.total.Add(1)
		next = tallies.State{Index: checkpoint, Partial: true, LostAt: s.lossTime()}
	case state.Partial && state.LostAt == 0:
		next.LostAt = s.lossTime()
	case s.tallies.PredatesLosses():
		// An earlier release forgot a loss that nobody could mend, but left the damaged store aside.
		aside, err := s.disk.Pebble().Stat(s.folder.Path(clicksDir + asideSuffix))
		if err == nil {
			next.Partial, next.LostAt = true, tallies.LossAt(aside.ModTime())
		}
	}
	s.talliesPartial.Store(next.Partial)
	if next == state || s.readOnly {
		return nil
	}
	return s.tallies.SetState(next)
}

func (s *replica) lossTime() tallies.LossTime {
	return tallies.LossAt(s.clock.Read().Stamp())
}

// stateOfDump returns the state of tallies that were copied from a dump.
func (s *replica) stateOfDump(header wire.DumpHeader) tallies.State {
	state := tallies.State{Index: header.Index, Partial: header.TalliesPartial, LostAt: tallies.LossAt(header.TalliesLostAt)}
	if state.Partial && state.LostAt == 0 {
		state.LostAt = cmp.Or(tallies.LossAt(header.Complete), s.lossTime())
	}
	return state
}

// lostAt returns the time before which clicks and audit entries may be missing, or zero. The stores must be in use.
func (s *replica) lostAt() time.Time {
	if s.talliesBroken.Load() {
		return s.lossTime().Time()
	}
	if s.tallies == nil {
		return time.Time{}
	}
	lostAt := s.tallies.State().LostAt
	if lostAt == 0 && s.talliesPartial.Load() { // On a full disk the loss cannot be saved yet.
		lostAt = s.lossTime()
	}
	return lostAt.Time()
}

// NoteLoss implements wire.Shard.
func (s *replica) NoteLoss(ctx context.Context, note wire.LossNote) error {
	if err := s.saveLoss(note); err != nil || note.Audit == nil {
		return err
	}
	var events eventList
	events.add(s.prefix, []audit.Event{{Act: *note.Audit, Subjects: []string{string(s.prefix)}}})
	return s.commit(ctx, nil, func() []byte { return s.appendEvents(nil, events) })
}

func (s *replica) saveLoss(note wire.LossNote) error {
	release, err := s.use()
	if err != nil {
		return err
	}
	defer release()
	switch {
	case s.readOnly:
		return wire.ErrFull
	case s.talliesBroken.Load():
		return errNoTallies
	}
	err = s.tallies.NoteLoss(tallies.LossAt(note.At), note.Accepted)
	s.talliesPartial.Store(s.tallies.State().Partial)
	return err
}

// inheritLoss tells every replica of this group that the tallies which it has taken over from the root lack
// those before a time. A replica of an earlier release cannot be told, so a failure does not hold up the handover.
func (s *replica) inheritLoss(ctx context.Context, lostAt time.Time) {
	if lostAt.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, node := range s.entry().Replicas() {
		calls.Go(func() {
			if err := s.nodes.Shard(node).NoteLoss(ctx, wire.LossNote{At: lostAt}); err != nil {
				s.logger.Warn("handover: a replica's stats will not say that the root had lost clicks", "node", node, "cause", err)
			}
		})
	}
	calls.Wait()
}

// keepScrubbingTallies reads all tallies and audit entries, slowly, at each start and once in each scrub interval.
// Otherwise damage could lie unseen on a follower until its copy was the last one.
func (s *replica) keepScrubbingTallies(ctx context.Context) {
	for wait := time.Duration(0); s.config.ScrubInterval > 0 && pause(ctx, wait); wait = s.config.ScrubInterval {
		var rests breather
		// The view itself reports damage, and the next pass makes up for any other failure.
		_ = s.readTallies(ctx, func(ctx context.Context, r *tallies.Reader) error {
			return r.Verify(func() error {
				rests.breathe(backgroundRest)
				return ctx.Err()
			})
		})
	}
}

// checkClicks reads all tallies and audit entries, and reports damage or a loss that has not been accepted.
func (s *replica) checkClicks(ctx context.Context, report func(Finding)) {
	err := s.viewTallies(func(r *tallies.Reader) error { return r.Verify(ctx.Err) })
	switch {
	case errors.Is(err, context.Canceled):
	case err != nil:
		report(Finding{Part: PartClicks, Detail: "the store of clicks and audit entries is damaged; a start sets all of it aside, and takes another replica's if there is one"})
	case s.talliesPartial.Load():
		report(Finding{Part: PartClicks, Detail: fmt.Sprintf("clicks and audit entries from before %s were lost", s.lostAt().Format(time.RFC3339))})
	}
}
