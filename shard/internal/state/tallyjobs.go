package state

import (
	"context"
	"time"

	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

var (
	// tallySchedule keeps a job on the tallies from holding up requests. Unlike BackgroundSchedule, it leaves the job
	// enough of a core to keep up with the design's peak of clicks.
	tallySchedule = pace.Schedule{Work: 500 * time.Microsecond, Rest: time.Millisecond}

	// settleSchedule also bounds the rests, since a list by clicks may lag only a minute.
	settleSchedule = pace.Schedule{Work: tallySchedule.Work, Rest: tallySchedule.Rest, MaxTotalRest: 15 * time.Second}
)

// tendTallies runs a job that each replica does on its own tallies.
func (s *State) tendTallies(ctx context.Context, schedule pace.Schedule, job func(*tallies.DB, context.Context, *pace.Pacer) error) error {
	if s.readOnly.Load() || s.config.Volume.Headroom() < 1 {
		return wire.ErrFull
	}
	return ignore(ErrNoTallies, s.clicks.use(func(db *tallies.DB) error { return job(db, ctx, pace.New(schedule)) }))
}

// SettleTallies brings the order of lists by clicks up to date, and removes any clicks of erased links.
func (v View) SettleTallies(ctx context.Context) error {
	return v.state.tendTallies(ctx, settleSchedule, (*tallies.DB).Settle)
}

// settleForList makes the order by clicks exact on a quiet shard, so that it does not change while a list is paged.
// If that fails or takes too long, the list only lags as that of a busy shard does.
func (s *State) settleForList(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pageTime/4)
	defer cancel()
	_ = s.tendTallies(ctx, searchSchedule, (*tallies.DB).SettleFew)
}

// AgeTallies rolls up and drops old tallies, if the leader has asked for that.
func (v View) AgeTallies(ctx context.Context) error {
	return v.state.tendTallies(ctx, tallySchedule, (*tallies.DB).FinishAgeing)
}

// PurgeTallies purges tallies that no erasure has just removed: those that were aged, and late clicks of erased links.
func (v View) PurgeTallies(ctx context.Context) error {
	return v.state.tendTallies(ctx, tallySchedule, (*tallies.DB).PurgeRemoved)
}
