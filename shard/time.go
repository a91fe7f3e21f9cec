package shard

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/wire"
	"shortring/shard/internal/clock"
	"shortring/shard/internal/state"
)

const (
	// clockFile holds the trusted time.
	clockFile = "clock"

	// The pause between two saves begins short and doubles, so that a node which crashes often still adds up its
	// running time.
	firstClockSave   = time.Second
	longestClockSave = 10 * time.Minute
)

// timekeeper keeps the replica's trusted time, which is a time that is known to have come.
// Whatever deletes by age takes its time from here, and never from the system's clock, which may jump.
type timekeeper struct {
	clock  *clock.Clock
	folder *cluster.Folder
	logger *slog.Logger
	// askWitnesses returns the reports of the other nodes that can vouch for the time.
	askWitnesses func(context.Context) []wire.Report
}

// loadClock returns a clock that continues from the trusted time saved in the folder. If that cannot be read, no time
// is trusted.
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
		config.Logger.Warn("the trusted time cannot be read; nothing is deleted by age until another node or a week of running "+
			"confirms the clock", "cause", err)
	}
	return clock.New(source, clock.State{})
}

// start gives a folder that has no trusted time its first one. It must run before the replica dates anything.
//
// A new cluster trusts the system's clock, since it has nothing to lose and nobody to ask. A folder of format 1 trusts
// the time of the newest thing in it. Any other folder has lost its trusted time, and its newest things prove nothing,
// since a wrong clock may have dated them.
func (t *timekeeper) start(stores *state.State, isNewCluster bool) {
	_, err := os.Stat(t.folder.Path(clockFile))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
	case isNewCluster:
		t.clock.AdvanceTo(t.clock.Read().Wall)
	case !stores.Saved().Covered:
		if view, err := stores.View(); err == nil {
			t.clock.AdvanceTo(view.NewestTime())
			view.Close()
		}
	}
	t.save()
}

// run saves the trusted time until the context ends, and logs when the system's clock comes to be doubted or trusted.
func (t *timekeeper) run(ctx context.Context) {
	defer t.save()
	doubted := false
	for wait := firstClockSave; ; wait = min(2*wait, longestClockSave) {
		now := t.read(ctx)
		switch {
		case now.Doubted() && !doubted:
			t.logger.Warn("the system's clock is far from the trusted time; if it is wrong, put it right within a week, "+
				"since it is believed after that", "clock", now.Wall, "trusted", now.Trusted)
		case doubted && !now.Doubted():
			t.logger.Info("the system's clock is trusted again")
		}
		doubted = now.Doubted()
		if !pace.Wait(ctx, wait) {
			return
		}
		t.save()
	}
}

func (t *timekeeper) save() {
	if err := t.folder.WriteJSON(clockFile, t.clock.Read().State); err != nil {
		t.logger.Warn("the trusted time cannot be saved", "cause", err)
	}
}

// read returns the clock's reading. If the trusted time lags behind the system's clock, read first asks the other nodes
// that can vouch for the time.
func (t *timekeeper) read(ctx context.Context) clock.Reading {
	if now := t.clock.Read(); !now.Lags() {
		return now
	}
	return t.learnFrom(t.askWitnesses(ctx))
}

// learnFrom uses other nodes' reports to correct a trusted time that lags, and returns the clock's reading. Those nodes
// may have run while this node was off, and so vouch for a later time. Or they may have no doubt of their own time, and
// so show that this node's clock is wrong.
func (t *timekeeper) learnFrom(reports []wire.Report) clock.Reading {
	if now := t.clock.Read(); !now.Lags() {
		return now
	}
	for _, report := range reports {
		t.clock.AdvanceTo(report.TrustedTime)
	}
	hasNoDoubt := func(report wire.Report) bool { return !report.ClockDoubted }
	if t.clock.Read().Doubted() && slices.ContainsFunc(reports, hasNoDoubt) {
		t.clock.RestartProbation()
	}
	return t.clock.Read()
}

// SafeTime returns the time by which old things may be deleted, or zero if none is known. A node that was cut off may
// have come to believe a wrong clock, so the time is never later than that of every witness.
func (s *replica) SafeTime(ctx context.Context) time.Time {
	reports := s.askWitnesses(ctx)
	own := s.timekeeper.learnFrom(reports).Safe()
	var latest time.Time
	for _, report := range reports {
		if report.SafeTime.After(latest) {
			latest = report.SafeTime
		}
	}
	if !latest.IsZero() && latest.Before(own) {
		return latest
	}
	return own
}
