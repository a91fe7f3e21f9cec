package shard

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"shortring/internal/bell"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// jam is a replica whose batches cannot end, so that further calls of Put gather in its queue.
type jam struct {
	t *testing.T
	s *replica
	// release lets the batches end.
	release func()
}

// newJam opens a replica, stores some records, and then keeps it from applying entries. It does so by holding the lock
// of the change stream.
func newJam(t *testing.T, stored ...link.Record) *jam {
	t.Helper()
	s, _ := open(t, testkit.Dir(t))
	for _, record := range stored {
		put(t, s, record)
	}
	s.changes.mu.Lock()
	j := &jam{t: t, s: s, release: sync.OnceFunc(s.changes.mu.Unlock)}
	t.Cleanup(j.release)
	return j
}

// fill gives each committer a batch, and returns the outcomes. The keys are "held0", "held1" and so on.
func (j *jam) fill(ctx context.Context) (outcomes []<-chan wire.Answer) {
	for i := range batchesInFlight {
		// The call is queued by hand, because only then is it certain that an empty queue means a call that was taken.
		record := newRecord(fmt.Sprint("held", i), 1)
		unlock, err := j.s.lock(ctx, []string{record.Key})
		testkit.Must(j.t, err)
		call := &putCall{writes: []encodedWrite{encodeWrite(&wire.Write{Record: record})}, unlock: unlock, done: make(chan struct{})}
		testkit.Must(j.t, j.s.puts.add(call))
		j.awaitWaiting(0)
		outcome := make(chan wire.Answer, 1)
		go func() {
			_, err := j.s.awaitPut(ctx, call)
			outcome <- wire.Answer{Err: err}
		}()
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func (j *jam) waiting() int {
	j.s.puts.mu.Lock()
	defer j.s.puts.mu.Unlock()
	return len(j.s.puts.calls)
}

func (j *jam) awaitWaiting(calls int) {
	j.t.Helper()
	testkit.Eventually(j.t, fmt.Sprint(calls, " calls wait"), func() bool { return j.waiting() == calls })
}

func (j *jam) wantLocked(key string) {
	j.t.Helper()
	gaveUp, cancel := context.WithCancel(j.t.Context())
	cancel()
	unlock, err := j.s.lock(gaveUp, []string{key})
	if err == nil {
		unlock()
		j.t.Errorf("the key %s is not locked", key)
	}
}

// begin makes a write in the background.
func (j *jam) begin(ctx context.Context, write wire.Write) <-chan wire.Answer {
	outcome := make(chan wire.Answer, 1)
	go func() { outcome <- wire.PutAll(ctx, j.s, []wire.Write{write})[0] }()
	return outcome
}

// queue is begin, and returns once the write waits in the queue.
func (j *jam) queue(ctx context.Context, write wire.Write) <-chan wire.Answer {
	j.t.Helper()
	before := j.waiting()
	outcome := j.begin(ctx, write)
	j.awaitWaiting(before + 1)
	return outcome
}

func rivalOf(record link.Record) link.Record {
	record.Title = "rival"
	return record
}

func TestEachCallOfABatchHasItsOwnOutcomeAndEvent(t *testing.T) {
	j := newJam(t, newRecord("taken", 1), newRecord("edited", 1))
	j.fill(t.Context())
	before := j.s.state.Applied()

	byAnother := withEvent(newRecord("edited", 2))
	byAnother.Audit[0].User = "another"
	stateless := newRecord("stateless", 1)
	stateless.State = ""
	twoLines := newRecord("lines", 1)
	twoLines.URL += "\n"
	var outcomes []<-chan wire.Answer
	for _, write := range []wire.Write{
		withEvent(newRecord("first", 1)), withEvent(rivalOf(newRecord("taken", 1))), withEvent(newRecord("absent", 2)),
		withEvent(stateless), withEvent(twoLines), withEvent(newRecord("second", 1)), byAnother,
	} {
		outcomes = append(outcomes, j.queue(t.Context(), write))
	}
	j.release()

	var got []string
	for _, outcome := range outcomes {
		answer := <-outcome
		got = append(got, fmt.Sprintf("%s%s: %v", answer.Record.Key, answer.Record.Title, answer.Err))
	}
	testkit.Equal(t, "the outcomes", strings.Join(got, "\n"), `first: <nil>
taken: the record has another revision
absent: no such key
stateless: encode record "stateless": no revision, or an unknown state
lines: encode record "lines": its URL holds a line break
second: <nil>
edited: <nil>`)
	got = nil
	for _, entry := range auditLog(t, j.s, cluster.AllPrefixes) {
		got = append(got, entry.User+" "+entry.Subject)
	}
	testkit.Equal(t, "the audit log", strings.Join(got, ", "), "another edited, w5o3uxdcho second, w5o3uxdcho first")
	testkit.Equal(t, "the calls shared an entry", j.s.state.Applied()-before <= batchesInFlight+1, true)
}

func TestASecondWriteOfAKeyWaitsOutsideTheBatch(t *testing.T) {
	j := newJam(t)
	j.fill(t.Context())
	first := j.queue(t.Context(), wire.Write{Record: newRecord("k", 1)})
	rival := j.begin(t.Context(), wire.Write{Record: rivalOf(newRecord("k", 1))})
	j.wantLocked("k")
	other := j.queue(t.Context(), wire.Write{Record: newRecord("other", 1)})
	j.release()
	testkit.Must(t, (<-first).Err)
	testkit.Must(t, (<-other).Err)
	wantError(t, "the rival", (<-rival).Err, wire.ErrConflict)
}

func TestACallThatGivesUpInTheQueueIsNeverStored(t *testing.T) {
	j := newJam(t)
	j.fill(t.Context())
	ctx, cancel := context.WithCancel(t.Context())
	impatient := j.queue(ctx, withEvent(newRecord("gone", 1)))
	patient := j.queue(t.Context(), withEvent(newRecord("kept", 1)))
	cancel()
	testkit.Equal(t, "the call is known not to be stored", wire.Refused((<-impatient).Err), true)
	j.release()
	testkit.Must(t, (<-patient).Err)
	wantAudited(t, j.s, "gk", "kept")
	put(t, j.s, rivalOf(newRecord("gone", 1)))
}

func TestKeyStaysLockedWhenItsWriterGivesUp(t *testing.T) {
	j := newJam(t)
	ctx, cancel := context.WithCancel(t.Context())
	outcomes := j.fill(ctx)
	cancel()
	for _, outcome := range outcomes {
		err := (<-outcome).Err
		wantError(t, "a call that a batch has taken", err, wire.ErrUnavailable)
		testkit.Equal(t, "it is called refused", wire.Refused(err), false)
	}
	j.wantLocked("held0")
	j.release()
	_, err := wire.Put(t.Context(), j.s, rivalOf(newRecord("held0", 1)))
	wantError(t, "a rival", err, wire.ErrConflict)
}

func TestWritesAreShedWhenTooMuchWaits(t *testing.T) {
	j := newJam(t)
	j.fill(t.Context())
	// This call stands for writes that fill the queue. It has none, so its batch stores nothing.
	testkit.Must(t, j.s.puts.add(&putCall{bytes: maxWaitingBytes, unlock: func() {}, done: make(chan struct{})}))
	outcome := j.begin(t.Context(), wire.Write{Record: newRecord("k", 1)})
	testkit.Eventually(t, "the write is answered", func() bool { return len(outcome) > 0 })
	wantError(t, "one write too many", (<-outcome).Err, wire.ErrBusy)
	j.release()
	j.awaitWaiting(0)
	put(t, j.s, rivalOf(newRecord("k", 1)))
}

func TestAReplicaThatDoesNotLeadRefusesAtOnceThoughItsBatchesAreStuck(t *testing.T) {
	j := newJam(t)
	j.fill(t.Context())
	// The batches need a moment to be proposed. If they have not been, they fail, and the test passes but proves less.
	time.Sleep(100 * time.Millisecond)
	leading := j.s.journal.Swap(nil)
	defer j.s.journal.Store(leading)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	_, err := wire.Put(ctx, j.s, newRecord("k", 1))
	wantError(t, "a write", err, wire.ErrNoLeader)
}

func TestAStopAnswersEveryCall(t *testing.T) {
	j := newJam(t)
	taken := j.fill(t.Context())
	waiting := j.queue(t.Context(), wire.Write{Record: newRecord("k", 1)})
	j.s.stop()
	for _, outcome := range taken {
		wantError(t, "a call that a batch has taken", (<-outcome).Err, wire.ErrUnavailable)
	}
	testkit.Eventually(t, "the waiting call is answered", func() bool { return len(waiting) > 0 })
	testkit.Equal(t, "it failed", (<-waiting).Err != nil, true)
	_, err := wire.Put(t.Context(), j.s, newRecord("late", 1))
	testkit.Equal(t, "a later call failed", err != nil, true)
}

func TestABatchIsBoundedAndSplitsNoCall(t *testing.T) {
	queue := putQueue{waiting: bell.New()}
	for _, bytes := range []int{fullBatchBytes / 2, fullBatchBytes / 2, 1, 2 * fullBatchBytes, 1} {
		testkit.Must(t, queue.add(&putCall{bytes: bytes}))
	}
	var sizes []int
	for len(queue.waiting) > 0 {
		<-queue.waiting
		sizes = append(sizes, len(queue.take()))
	}
	testkit.Equal(t, "the calls of each batch", fmt.Sprint(sizes), "[2 2 1]")
	testkit.Equal(t, "the bytes that still count as waiting", queue.bytes, 0)
}
