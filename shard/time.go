package shard

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/clock"
	"shortring/shard/internal/tallies"
)

// Whatever destroys by age takes its time from safeTime, and never from the system's clock.

const (
	// clockFile holds the trusted time.
	clockFile = "clock"

	// The pause between two saves doubles, so that a node which crashes often still adds up its running time.
	firstClockSave   = time.Second
	longestClockSave = 10 * time.Minute
)

// loadClock goes on from the saved time. If that cannot be read, no time is trusted.
func loadClock(config Config) *clock.Clock {
	source := config.clock
	if source == nil {
		source = clock.System()
	}
	var saved clock.State
	err := config.Folder.ReadJSON(clockFile, &saved)
	if err == nil {
		return clock.New(source, saved)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		config.Logger.Warn("the trusted time cannot be read; nothing is deleted by age until another node or a week of running confirms the clock", "cause", err)
	}
	return clock.New(source, clock.State{})
}

// startClock gives a folder of an earlier release the time of the newest thing which it holds. It must run before
// the replica writes anything by its own clock. Any other folder that lacks its trusted time has lost it, and
// its newest things prove nothing, since a wrong clock may have dated them.
func (s *replica) startClock() {
	_, err := os.Stat(s.folder.Path(clockFile))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
	case s.folder.Identity.Founder && s.Fresh():
		s.clock.Vouch(s.clock.Read().Wall) // A new cluster has nothing to lose, and nobody to ask.
	case !s.state().Covered:
		s.clock.Vouch(s.newestStoredTime())
	}
	s.saveClock()
}

// restoreClock gives a restored folder the trusted time of the replica that its backup was read from.
func (s *replica) restoreClock(from wire.DumpHeader) {
	if from.TrustedTime != nil {
		s.clock.Vouch(*from.TrustedTime)
	} else {
		s.clock.Vouch(s.newestStoredTime())
	}
	s.saveClock()
}

// newestStoredTime returns the time of the newest audit entry or link, or zero. A store that
// cannot be read only makes it earlier, which is safe.
func (s *replica) newestStoredTime() (newest time.Time) {
	release, err := s.use()
	if err != nil {
		return newest
	}
	defer release()
	_ = s.viewTallies(func(r *tallies.Reader) error {
		return r.Events(nil, 0, func(id audit.ID, _ audit.Event) bool {
			newest = id.Time()
			return false
		})
	})
	if newest.IsZero() && !s.metaLost.Load() {
		_ = s.meta.Scan(link.Filter{}, nil, func(at link.Position) bool {
			newest = time.UnixMicro(at.Created)
			return false
		})
	}
	return newest
}

// keepTime saves the trusted time until the replica closes, and logs when the system's clock is doubted.
func (s *replica) keepTime() {
	defer s.saveClock()
	doubted := false
	for wait := firstClockSave; ; wait = min(2*wait, longestClockSave) {
		now := s.readClock(s.running)
		switch {
		case now.Doubted() && !doubted:
			s.logger.Warn("the system's clock is far from the trusted time; if it is wrong, put it right within a week, since it is believed after that",
				"clock", now.Wall, "trusted", now.Trusted)
		case doubted && !now.Doubted():
			s.logger.Info("the system's clock is trusted again")
		}
		doubted = now.Doubted()
		if !pause(s.running, wait) {
			return
		}
		s.saveClock()
	}
}

func (s *replica) saveClock() {
	if err := s.folder.WriteJSON(clockFile, s.clock.Read().State); err != nil {
		s.logger.Warn("the trusted time cannot be saved", "cause", err)
	}
}

// readClock first asks the witnesses if the trusted time lags. They may have run while this
// node was off; or they may be sure of their own time, and so show that this node's clock is wrong.
func (s *replica) readClock(ctx context.Context) clock.Reading {
	now := s.clock.Read()
	if !now.Lags() {
		return now
	}
	reports := s.askWitnesses(ctx)
	for _, report := range reports {
		s.clock.Vouch(report.TrustedTime)
	}
	isSure := func(report wire.Report) bool { return !report.ClockDoubted }
	if s.clock.Read().Doubted() && slices.ContainsFunc(reports, isSure) {
		s.clock.Contradict()
	}
	return s.clock.Read()
}

// safeTime returns the time by which old things may be destroyed, or zero if none is known. A node that
// was cut off may have come to believe a wrong clock, so the time is never later than every witness's.
func (s *replica) safeTime(ctx context.Context) time.Time {
	own := s.readClock(ctx).Safe()
	var latest time.Time
	for _, report := range s.askWitnesses(ctx) {
		if report.SafeTime.After(latest) {
			latest = report.SafeTime
		}
	}
	if !latest.IsZero() && latest.Before(own) {
		return latest
	}
	return own
}

// askWitnesses returns the reports of those other replicas, and of the root's, that answer and trust some time.
func (s *replica) askWitnesses(ctx context.Context) []wire.Report {
	catalog := s.catalog.Current()
	if catalog == nil || !s.hasBegun() {
		return nil
	}
	witnesses := s.others()
	if s.prefix != cluster.Root {
		witnesses = slices.Concat(witnesses, catalog.Prefix(cluster.Root).Nodes)
	}
	return slices.DeleteFunc(s.nodes.Reports(ctx, witnesses), func(report wire.Report) bool {
		return report.Err != nil || report.TrustedTime.IsZero()
	})
}

// hasBegun reports whether other nodes may be called.
func (s *replica) hasBegun() bool {
	select {
	case <-s.begun:
		return true
	default:
		return false
	}
}
