package shard

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"shortring/internal/testkit"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/powercut"
)

// phase is what a replica is doing when its power goes.
type phase string

const (
	inFirstStart phase = "first start"
	inCreate     phase = "create"
	inEdit       phase = "edit and delete"
	inCheckpoint phase = "checkpoint"
	inRotation   phase = "start of a segment of the log"
	inPacking    phase = "packing"
	inRecovery   phase = "recovery from a cut"
	inPull       phase = "pull"
	inPullEnd    phase = "last steps of a pull"
	inInstall    phase = "install of a snapshot"
	inReplay     phase = "replay after a pull"
	inAllVoters  phase = "writes, on three voters at once"
	inNoPhase    phase = ""
)

// box is the simulated machine under one replica. It tracks what the replica is doing, and cuts the power at a given
// operation of a given phase.
type box struct {
	disk *powercut.Disk
	dir  string

	mu sync.Mutex
	// stage is what the test has set going, or how far a pull has come since.
	stage         phase
	checkpointing bool
	aim           phase
	opsLeft       int
	// alsoCut lose their power at the same moment.
	alsoCut []*box
	// rebuilt says that a replica with whole stores has thrown its indexes or its tallies away.
	rebuilt bool
}

// arm has the power go at the nth operation of a phase.
func (b *box) arm(aim phase, nth int, alsoCut ...*box) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.aim = aim
	b.opsLeft = nth
	b.alsoCut = alsoCut
}

// disarm reports whether the cut has come.
func (b *box) disarm() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.aim = inNoPhase
	return b.opsLeft == 0
}

func (b *box) enter(stage phase) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stage = stage
	b.checkpointing = false
}

func (b *box) cutBefore(op powercut.Op) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if op.Kind == powercut.Rename && (op.Path == metaDir || strings.HasPrefix(op.Path, clicksDir+".salvag")) && b.hasCompleteCopy() {
		b.rebuilt = true
	}
	if b.aim == inNoPhase || b.phaseOf(op) != b.aim {
		return false
	}
	b.opsLeft--
	if b.opsLeft > 0 {
		return false
	}
	b.aim = inNoPhase
	for _, other := range b.alsoCut {
		other.disk.Cut()
	}
	return true
}

func (b *box) hasCompleteCopy() bool {
	log, err := journal.Open(b.disk.Live(), filepath.Join(b.dir, logDir), true)
	return err == nil && log.Close() == nil && log.State().Whole
}

func (b *box) phaseOf(op powercut.Op) phase {
	switch b.stage {
	case inPull:
		// The replica has not yet found that it is behind.
		if b.hasCompleteCopy() {
			return inNoPhase
		}
	case inReplay:
		if strings.Contains(op.Path, asideSuffix) {
			return inPullEnd
		}
		if calledFrom("raft.(*Raft).installSnapshot") {
			return inInstall
		}
	case inCreate, inEdit:
		return b.phaseAmidWrites(op)
	}
	return b.stage
}

func (b *box) phaseAmidWrites(op powercut.Op) phase {
	store, _, _ := strings.Cut(op.Path, "/")
	switch {
	case store == logDir && calledFrom("segments.(*Store).makeRoomFor"):
		return inRotation
	case store == logDir && calledFrom("segments.(*Store).append"):
		return b.stage
	case op.Kind == powercut.SyncFilesystem, store == logDir:
		b.checkpointing = op.Kind == powercut.SyncFilesystem
		return inCheckpoint
	case store == metaDir, store == clicksDir, store == packDir && b.checkpointing:
		return inCheckpoint
	case store == packDir, op.Kind == powercut.Remove:
		return inPacking
	}
	return b.stage
}

func calledFrom(function string) bool {
	stack := make([]byte, 8<<10)
	return strings.Contains(string(stack[:runtime.Stack(stack, false)]), function)
}

// plugIn puts a replica's stores on the box.
func (b *box) plugIn(m *member, config *Config) {
	if b.disk == nil {
		var err error
		b.disk, err = powercut.New(m.dir, b.cutBefore)
		testkit.Must(m.group.t, err)
	}
	b.dir = m.dir
	config.disk = b.disk
	config.Logger = slog.New(pullWatcher{Handler: config.Logger.Handler(), box: b})
}

// restore gives the power back to a box whose replica has been stopped.
func (b *box) restore(random *rand.Rand) (err error) {
	b.disk, err = b.disk.Restart(random)
	return err
}

// pullWatcher tells a box, from the replica's own log lines, how far a pull has come.
type pullWatcher struct {
	slog.Handler
	box *box
}

func (pullWatcher) Enabled(context.Context, slog.Level) bool { return true }

func (w pullWatcher) Handle(ctx context.Context, line slog.Record) error {
	switch line.Message {
	case "replica: copying the records":
		w.box.enter(inPull)
	case "replica: the dump is whole":
		w.box.enter(inPullEnd)
	case "replica: copied":
		w.box.enter(inReplay)
	}
	if !w.Handler.Enabled(ctx, line.Level) {
		return nil
	}
	return w.Handler.Handle(ctx, line)
}
