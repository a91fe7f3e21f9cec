package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// recorder is a Machine that records the commands that it is given.
type recorder struct {
	mu      sync.Mutex
	entries []string
	index   atomic.Uint64
	// beforeApply and checkpoint are optional hooks with which a test makes Apply or Checkpoint block or fail.
	beforeApply func(commands string) error
	checkpoint  func() error
}

func (r *recorder) Apply(index uint64, commands []byte) error {
	if r.beforeApply != nil {
		if err := r.beforeApply(string(commands)); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = append(r.entries, string(commands))
	r.index.Store(index)
	return nil
}

func (r *recorder) Applied() uint64 { return r.index.Load() }

func (r *recorder) Checkpoint() error {
	if r.checkpoint != nil {
		return r.checkpoint()
	}
	return nil
}

func (r *recorder) applied() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.entries, "|")
}

// running wraps a started Journal, so that closing it also closes its log.
type running struct {
	*Journal
}

func start(t *testing.T, dir string, machine *recorder, checkpointBytes int64) running {
	t.Helper()
	log, err := Open(vfs.Default, dir, false)
	testkit.Must(t, err)
	if log.State().Group == "" {
		testkit.Must(t, log.Begin("g1", "n1", 0, ""))
	}
	machine.index.Store(log.State().Index)
	j, err := Start(log, Config{
		Node: "n1", Machine: machine, Lead: func(context.Context, *Journal) {}, Changed: func() {},
		CheckpointBytes: checkpointBytes, Logger: testkit.Logger(t),
	})
	testkit.Must(t, err)
	testkit.Eventually(t, "it leads", func() bool {
		_, err := j.LeaderTerm()
		return err == nil
	})
	return running{j}
}

// Close closes the journal and its log. It ignores the cause of a halt, which a test checks itself if it matters.
func (r running) Close() error {
	_ = r.Journal.Close()
	return r.log.Close()
}

// crash stops the journal without its last checkpoint.
func crash(t *testing.T, j running) {
	t.Helper()
	j.halt(errors.New("crashed"))
	testkit.Must(t, j.Close())
}

func propose(j running, commands string) <-chan error {
	outcome := make(chan error, 1)
	j.Propose(j.leadTerm.Load(), []byte(commands), func(err error) { outcome <- err })
	return outcome
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

func TestWaitingProposalsShareAnEntry(t *testing.T) {
	unblock := make(chan struct{})
	machine := &recorder{beforeApply: func(string) error {
		<-unblock
		return nil
	}}
	j := start(t, testkit.Dir(t), machine, 1<<20)
	var outcomes []<-chan error
	for range 200 {
		outcomes = append(outcomes, propose(j, "x"))
	}
	close(unblock)
	for _, outcome := range outcomes {
		testkit.Must(t, <-outcome)
	}
	testkit.Must(t, j.Close())
	testkit.Equal(t, "commands applied", strings.Count(machine.applied(), "x"), 200)
	if len(machine.entries) > entriesInFlight+1 {
		t.Errorf("200 proposals took %d entries", len(machine.entries))
	}
}

func TestReplayBeginsAtTheLastCheckpoint(t *testing.T) {
	dir := testkit.Dir(t)
	j := start(t, dir, &recorder{}, 1<<20)
	testkit.Must(t, <-propose(j, "one"))
	j.checkpoint()
	testkit.Must(t, <-propose(j, "two"))
	testkit.Must(t, <-propose(j, "three"))
	last := j.config.Machine.Applied()
	crash(t, j)

	for _, want := range []string{"two|three", ""} { // The second start follows a clean stop, so it replays nothing.
		machine := &recorder{}
		j = start(t, dir, machine, 1<<20)
		testkit.Equal(t, "replayed", machine.applied(), want)
		testkit.Equal(t, "index", machine.Applied(), last)
		testkit.Must(t, j.Close())
	}
}

func TestEntryProposedInAnotherTermIsNotApplied(t *testing.T) {
	dir := testkit.Dir(t)
	machine := &recorder{}
	j := start(t, dir, machine, 1<<20)
	outcome := make(chan error, 1)
	j.Propose(j.leadTerm.Load()-1, []byte("stale"), func(err error) { outcome <- err })
	wantError(t, "outcome", <-outcome, errLeaderChanged)
	testkit.Must(t, <-propose(j, "fresh"))
	crash(t, j)

	testkit.Must(t, start(t, dir, machine, 1<<20).Close())
	testkit.Equal(t, "applied, then replayed", machine.applied(), "|fresh||fresh")
}

func TestFailedApplyIsNeverSkipped(t *testing.T) {
	dir := testkit.Dir(t)
	diskFull := errors.New("disk full")
	machine := &recorder{beforeApply: func(commands string) error {
		if commands == "two" {
			return diskFull
		}
		return nil
	}}
	j := start(t, dir, machine, 1<<20)
	testkit.Must(t, <-propose(j, "one"))
	wantError(t, "the failed entry", <-propose(j, "two"), diskFull)
	wantError(t, "the next entry", <-propose(j, "three"), wire.ErrUnavailable)
	_, err := j.LeaderTerm()
	wantError(t, "LeaderTerm", err, wire.ErrNoLeader)
	testkit.Must(t, j.Close())
	testkit.Equal(t, "applied", machine.applied(), "one")

	machine = &recorder{}
	testkit.Must(t, start(t, dir, machine, 1<<20).Close())
	testkit.Equal(t, "replayed", machine.applied(), "one|two")
}

func TestFailedCheckpointDeletesNoEntries(t *testing.T) {
	dir := testkit.Dir(t)
	j := start(t, dir, &recorder{checkpoint: func() error { return errors.New("sync failed") }}, 1<<20)
	testkit.Must(t, <-propose(j, "one"))
	testkit.Must(t, <-propose(j, "two"))
	j.checkpoint()
	wantError(t, "state", j.halted(), wire.ErrUnavailable)
	testkit.Must(t, j.Close())

	machine := &recorder{}
	testkit.Must(t, start(t, dir, machine, 1<<20).Close())
	testkit.Equal(t, "replayed", machine.applied(), "one|two")
}

func TestUnwritableLogHaltsWithoutAPanic(t *testing.T) {
	j := start(t, testkit.Dir(t), &recorder{}, 1<<20)
	testkit.Must(t, j.log.Close())
	wantError(t, "outcome", <-propose(j, "one"), wire.ErrUnavailable)
	wantError(t, "state", j.halted(), wire.ErrUnavailable)
	testkit.Must(t, j.Close())
}

func TestLogIsBoundedInBytes(t *testing.T) {
	const checkpointBytes = 64 << 10
	dir := testkit.Dir(t)
	unblock := make(chan struct{})
	machine := &recorder{checkpoint: func() error {
		<-unblock
		return nil
	}}
	j := start(t, dir, machine, checkpointBytes)
	commands := strings.Repeat("x", checkpointBytes)
	for range maxCheckpointsBehind {
		testkit.Must(t, <-propose(j, commands))
	}
	wantError(t, "a proposal while checkpoints are stuck", <-propose(j, commands), wire.ErrBusy)

	close(unblock)
	for i := range 200 {
		testkit.Eventually(t, fmt.Sprint("proposal ", i, " is taken"), func() bool { return <-propose(j, commands) == nil })
	}
	testkit.Must(t, j.Close())
	files, err := os.ReadDir(dir)
	testkit.Must(t, err)
	var size int64
	for _, file := range files {
		info, err := file.Info()
		testkit.Must(t, err)
		size += info.Size()
	}
	if size > checkpointBytes {
		t.Errorf("after a last checkpoint, the log takes %d bytes", size)
	}
}

func TestFullQueueRefusesAndCloseAnswersTheRest(t *testing.T) {
	unblock := make(chan struct{})
	machine := &recorder{beforeApply: func(string) error {
		<-unblock
		return nil
	}}
	j := start(t, testkit.Dir(t), machine, 1<<30)
	commands := make([]byte, fullEntryBytes)
	outcomes := make(chan error, 2*maxQueuedBytes/fullEntryBytes)
	for range cap(outcomes) {
		j.Propose(j.leadTerm.Load(), commands, func(err error) { outcomes <- err })
	}
	wantError(t, "the first answer", <-outcomes, wire.ErrBusy)
	j.halt(errClosed)
	close(unblock)
	testkit.Must(t, j.Close())
	testkit.Equal(t, "proposals answered", 1+len(outcomes), cap(outcomes))
}
