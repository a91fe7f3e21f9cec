package shard

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
)

const (
	// defaultPurgeInterval is the pause between two rounds of purging erased data from the stores' files. It lets the
	// erasures of one command share their compactions.
	defaultPurgeInterval = 10 * time.Second

	// purgeRest sets the least pause after a round of purging, as a multiple of the time that the round took.
	purgeRest = 4

	// settleInterval is how often links are ranked by their new clicks. With the time that a click takes to arrive and
	// the time that the ranking takes, it must stay under the minute that a list by clicks may lag.
	settleInterval = 35 * time.Second

	// ageingInterval is how often a replica looks whether the leader has asked for old tallies to be aged, and whether
	// the tallies of a day or the facets of links are due to be moved into blocks.
	ageingInterval = 5 * time.Second

	// logPurgeRounds is the pause between two purges of the log, as a multiple of the pause for the stores. Each may
	// take a checkpoint.
	logPurgeRounds = 6

	// defaultLogPurgeDelay is how long entries with erased data are still kept for replicas that are away or catching
	// up. With the pauses between purges, the data is gone within an hour.
	defaultLogPurgeDelay = 50 * time.Minute

	// migrationHeadStart is how long raft waits for a migration. A small folder is done by then, and never
	// serves half migrated. A large one goes on in the background.
	migrationHeadStart = time.Second

	// maxHeadStartRecords is the size past which a migration would outlast its head start, and so gets none.
	maxHeadStartRecords = 100_000

	// migrationLogInterval is how often a migration logs its progress, and how long it waits after a failure.
	migrationLogInterval = 5 * time.Second
)

// maintenance is the work that every replica does on its own stores while raft runs.
type maintenance struct {
	replica *replica
}

// begin starts repairs, scrubs, purges and the jobs on the tallies. They end with the context.
func (m maintenance) begin(ctx context.Context, j *journal.Journal, running *sync.WaitGroup) {
	s := m.replica
	running.Go(func() { m.keepRepairing(ctx) })
	inView := func(work func(context.Context, state.View)) {
		running.Go(func() {
			// raft runs only on complete stores, so there is a view unless the replica is stopping.
			if ctx, view, err := s.state.LongView(ctx); err == nil {
				defer view.Close()
				work(ctx, view)
			}
		})
	}
	inView(func(ctx context.Context, view state.View) { view.KeepSalvagingTallies(ctx) })
	inView(m.keepPurging)
	inView(func(ctx context.Context, view state.View) {
		m.repeat(ctx, settleInterval, "ranked", view.SettleTallies)
	})
	inView(func(ctx context.Context, view state.View) {
		m.repeat(ctx, ageingInterval, "aged or moved into blocks", func(ctx context.Context) error {
			return errors.Join(view.AgeTallies(ctx), view.MoveTalliesToBlocks(ctx))
		})
	})
	inView(m.keepMergingFacets)
	inView(func(ctx context.Context, view state.View) { m.keepPurgingLog(ctx, view, j) })
	if interval := s.config.ScrubInterval; interval > 0 {
		inView(func(ctx context.Context, view state.View) { view.KeepScrubbingRecords(ctx, interval) })
		inView(func(ctx context.Context, view state.View) { view.KeepScrubbingRows(ctx, interval) })
	}
}

// repeat begins a job on the tallies once in each interval, or as soon as its last run has ended.
func (m maintenance) repeat(ctx context.Context, interval time.Duration, done string, job func(context.Context) error) {
	for wait := interval; pace.Wait(ctx, wait); {
		began := time.Now()
		err := job(ctx)
		wait = interval - time.Since(began)
		if err != nil && !errors.Is(err, wire.ErrFull) && ctx.Err() == nil {
			m.replica.logger.Warn("clicks cannot be "+done+" yet", "cause", err)
		}
	}
}

func (m maintenance) keepMergingFacets(ctx context.Context, view state.View) {
	for wait := ageingInterval; pace.Wait(ctx, wait); {
		err := view.MergeFacets(ctx)
		wait = ageingInterval
		if err != nil && !errors.Is(err, wire.ErrFull) && ctx.Err() == nil {
			m.replica.logger.Warn("the facets of links cannot be merged yet", "cause", err)
			wait = time.Minute
		}
	}
}

func (m maintenance) keepPurging(ctx context.Context, view state.View) {
	interval := cmp.Or(m.replica.config.purgeInterval, defaultPurgeInterval)
	for wait := interval; pace.Wait(ctx, wait); {
		began := time.Now()
		err := view.Purge(ctx)
		wait = max(interval, purgeRest*time.Since(began))
		// This purge earns no rest, since one after a large day's move into blocks would hold up the next erasure.
		err = errors.Join(err, view.PurgeTallies(ctx))
		if err != nil && ctx.Err() == nil {
			m.replica.logger.Warn("erased links cannot be purged from the files yet", "cause", err)
			wait = max(wait, time.Minute)
		}
	}
}

func (m maintenance) keepPurgingLog(ctx context.Context, view state.View, j *journal.Journal) {
	config := m.replica.config
	for pace.Wait(ctx, logPurgeRounds*cmp.Or(config.purgeInterval, defaultPurgeInterval)) {
		noteErr := view.NoteErasuresInLog()
		purged, err := j.Purge(time.Now(), cmp.Or(config.logPurgeDelay, defaultLogPurgeDelay))
		err = cmp.Or(err, noteErr)
		switch {
		case purged:
			m.replica.logger.Info("purged erased links from the log")
		case err != nil && ctx.Err() == nil:
			m.replica.logger.Warn("erased links cannot be purged from the log yet", "cause", err)
		}
	}
}

// beginMigration starts to migrate the folder, if it has an earlier format, and gives that a head start.
func (m maintenance) beginMigration(ctx context.Context, running *sync.WaitGroup) {
	if m.replica.state.Migration() == nil {
		return
	}
	migrating, done := context.WithCancel(ctx)
	running.Go(func() {
		defer done()
		m.migrate(migrating)
	})
	running.Go(func() { m.logMigration(migrating) })
	if m.replica.state.Figures().Totals.Records <= maxHeadStartRecords {
		pace.Wait(migrating, migrationHeadStart)
	}
}

func (m maintenance) migrate(ctx context.Context) {
	s := m.replica
	began := time.Now()
	for wait := time.Duration(0); pace.Wait(ctx, wait); wait = migrationLogInterval {
		err := s.state.Migrate(ctx)
		switch {
		case err == nil:
			s.logger.Info("upgrade: the data folder is migrated", "took", time.Since(began).Round(time.Millisecond))
			return
		case ctx.Err() == nil:
			s.logger.Warn("upgrade: the migration of the data folder stopped short, and will go on", "cause", err)
		}
	}
}

func (m maintenance) logMigration(ctx context.Context) {
	for wait := migrationHeadStart; pace.Wait(ctx, wait); wait = migrationLogInterval {
		if progress := m.replica.state.Migration(); progress != nil {
			m.replica.logger.Info("upgrade: migrating the data folder", "step", progress.Step, "percent", progress.Percent())
		}
	}
}
