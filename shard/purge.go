package shard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

const (
	// defaultPurgeInterval lets the erasures of one command share their compactions.
	defaultPurgeInterval = 10 * time.Second

	purgesPerRound = 10_000

	// purgeRest is how many times as long as a round took the next one waits, at the least.
	purgeRest = 4
)

// removesUser reports whether a write is of a catalog that has lost a user, whose name the old ones hold.
func removesUser(before, after link.Record) bool {
	if after.Key != cluster.CatalogKey {
		return false
	}
	old, oldErr := cluster.CatalogIn(before)
	next, nextErr := cluster.CatalogIn(after)
	return oldErr == nil && nextErr == nil && len(next.Users) < len(old.Users)
}

// keepPurging rids the stores' files of what erased links held. Every replica does so for itself.
func (s *replica) keepPurging(ctx context.Context) {
	interval := cmp.Or(s.config.purgeInterval, defaultPurgeInterval)
	for wait := interval; pause(ctx, wait); {
		began := time.Now()
		err := s.purge(ctx)
		if wait = max(interval, purgeRest*time.Since(began)); err != nil && ctx.Err() == nil {
			s.logger.Warn("erased links cannot be purged from the files yet", "cause", err)
			wait = max(wait, time.Minute)
		}
	}
}

// purge does one round. raft must be running, which keeps the stores open.
func (s *replica) purge(ctx context.Context) error {
	if s.metaLost.Load() || s.talliesBroken.Load() {
		return nil // they are about to be replaced
	}
	// Between two entries, so that the tallies too have had each erasure that meta tells of.
	s.machine.applying.Lock()
	purges, err := s.meta.Purges(purgesPerRound)
	applied := s.applied.Load()
	s.machine.applying.Unlock()
	if err != nil || len(purges) == 0 {
		return err
	}
	if s.headroom() < 1 {
		return wire.ErrFull
	}
	keys := make([]string, len(purges))
	for i, purge := range purges {
		keys[i] = purge.Key
	}
	err = s.log.Load().Update(func(state *journal.State) { state.Erased = applied })
	if err == nil {
		err = errors.Join(s.store.Purge(ctx, keys), s.tallies.Purge(ctx, keys))
	}
	if err == nil {
		err = s.meta.Purge(ctx, purges)
	}
	if err == nil {
		s.logger.Info("purged erased links from the stores", "links", len(keys))
	}
	return err
}

// purgeLog is the log's part, which can be done only before it is opened.
func (s *replica) purgeLog() {
	if s.config.openLog != nil {
		return // it has no file
	}
	if done, err := journal.Purge(s.folder.Path(logDir)); err != nil {
		s.logger.Warn("erased links cannot be purged from the log", "cause", err)
	} else if done {
		s.logger.Info("purged erased links from the log")
	}
}

// purgesWaiting counts no further than one round.
func (s *replica) purgesWaiting() int64 {
	release, err := s.use()
	if err != nil {
		return 0
	}
	defer release()
	if s.metaLost.Load() {
		return 0
	}
	purges, _ := s.meta.Purges(purgesPerRound) // damage is for the scrub to find
	return int64(len(purges))
}
