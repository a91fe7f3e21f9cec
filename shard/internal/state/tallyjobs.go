package state

import (
	"context"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

var (
	// BackgroundSchedule keeps work that nobody waits for to a tenth of a core.
	BackgroundSchedule = pace.Schedule{Work: 2 * time.Millisecond, Rest: 18 * time.Millisecond}

	// briskSchedule has a job rest only a moment after each slice of work. It is for work that queries are slower
	// without.
	briskSchedule = pace.Schedule{Work: 2 * time.Millisecond, Rest: 500 * time.Microsecond}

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

// settleForList makes the order by clicks exact on a quiet shard.
// If that fails or takes too long, the list only lags as that of a busy shard does.
func (s *State) settleForList(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pageTime/4)
	defer cancel()
	_ = s.tendTallies(ctx, briskSchedule, (*tallies.DB).SettleFew)
}

// AgeTallies rolls up and drops old tallies, if the leader has asked for that.
func (v View) AgeTallies(ctx context.Context) error {
	return v.state.tendTallies(ctx, tallySchedule, (*tallies.DB).FinishAgeing)
}

// firstOpenDay returns the first day for which routers are still expected to send clicks.
func (s *State) firstOpenDay() clicks.Hour {
	const latestClicks = 10 * time.Minute
	return clicks.HourOf(s.config.Now().Add(-latestClicks)).Midnight()
}

// MoveTalliesToBlocks moves the tallies of the days that are over into blocks.
func (v View) MoveTalliesToBlocks(ctx context.Context) error {
	s := v.state
	if s.ownEntry().State == cluster.Joining {
		// A handover that is repeated replaces each link's tallies, which would rewrite a block for each.
		return nil
	}
	return s.tendTallies(ctx, briskSchedule, func(db *tallies.DB, ctx context.Context, pacer *pace.Pacer) error {
		return db.MakeBlocks(ctx, s.firstOpenDay(), pacer)
	})
}

// PurgeTallies purges tallies that no erasure has just removed: those that were aged or moved into blocks, and late
// clicks of erased links.
func (v View) PurgeTallies(ctx context.Context) error {
	return v.state.tendTallies(ctx, tallySchedule, (*tallies.DB).PurgeRemoved)
}
