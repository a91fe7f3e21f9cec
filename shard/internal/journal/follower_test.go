package journal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"

	"shortring/internal/testkit"
)

const leaderTerm = 5

var leaderHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("leader"), Addr: []byte("leader")}

// follower is a journal for which the test acts as the leader.
type follower struct {
	*Journal
	t       *testing.T
	dir     string
	machine *recorder
	store   *failingStore
}

// failingStore fails to save a term or a vote once failing is set.
type failingStore struct {
	Store
	failing atomic.Bool
}

func (s *failingStore) SetUint64(key []byte, value uint64) error {
	if s.failing.Load() {
		return errors.New("disk full")
	}
	return s.Store.SetUint64(key, value)
}

// startFollower starts a replica whose stores have been pulled up to the given index, and whose log is empty.
func startFollower(t *testing.T, pulled uint64) follower {
	t.Helper()
	dir := testkit.Dir(t)
	store, err := openStore(vfs.Default, dir, false)
	testkit.Must(t, err)
	f := follower{t: t, dir: dir, machine: &recorder{}, store: &failingStore{Store: store}}
	log, err := ReadLog(f.store)
	testkit.Must(t, err)
	testkit.Must(t, log.Update(func(s *State) { *s = State{Group: "g1", Whole: true, Index: pulled} }))
	f.machine.index.Store(pulled)
	f.Journal, err = Start(log, Config{
		Node: "n1", Machine: f.machine, Lead: func(context.Context, *Journal) {}, Changed: func() {},
		CheckpointBytes: 1 << 20, Logger: testkit.Logger(t),
	})
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, running{f.Journal}.Close()) })
	return f
}

func (f follower) send(request message) (reply, error) {
	if request.Group == "" {
		request.Group = "g1"
	}
	direct := Network(func(ctx context.Context, _ string, data []byte) ([]byte, error) { return f.Receive(ctx, data) })
	return direct.exchange(f.t.Context(), "n1", request)
}

func (f follower) install(index uint64) error {
	members := raft.Configuration{Servers: []raft.Server{
		{ID: "leader", Address: "leader"},
		{ID: "n1", Address: "n1", Suffrage: raft.Nonvoter},
	}}
	_, content := snapshot{Applied: index}.describe()
	answer, err := f.send(message{Snapshot: content, Install: &raft.InstallSnapshotRequest{
		RPCHeader: leaderHeader, SnapshotVersion: raft.SnapshotVersionMax, Term: leaderTerm, LastLogIndex: index, LastLogTerm: leaderTerm,
		Configuration: raft.EncodeConfiguration(members), ConfigurationIndex: 2, Size: int64(len(content)),
	}})
	if err == nil && !answer.Install.Success {
		return errors.New("refused")
	}
	return err
}

func command(index uint64, commands string) *raft.Log {
	return &raft.Log{Index: index, Term: leaderTerm, Data: append(beginEntry(leaderTerm, 0, 0), commands...)}
}

// appendCommitted sends the entries from first to last as committed, and waits until they are applied. The command of
// each entry is its index.
func (f follower) appendCommitted(first, last uint64) {
	f.t.Helper()
	request := &raft.AppendEntriesRequest{
		RPCHeader: leaderHeader, Term: leaderTerm, PrevLogEntry: first - 1, PrevLogTerm: leaderTerm, LeaderCommitIndex: last,
	}
	for index := first; index <= last; index++ {
		request.Entries = append(request.Entries, command(index, fmt.Sprint(index)))
	}
	answer, err := f.send(message{Append: request})
	testkit.Must(f.t, err)
	if !answer.Append.Success {
		f.t.Fatalf("entries %d to %d were refused", first, last)
	}
	testkit.Eventually(f.t, "they are applied", func() bool { return f.machine.Applied() >= last })
}

func TestSnapshotAheadOfTheStoresIsRefused(t *testing.T) {
	f := startFollower(t, 10)
	if f.install(11) == nil {
		t.Error("the snapshot was taken in")
	}
	wantError(t, "why it halted", context.Cause(f.Running()), ErrBehind)
	testkit.Equal(t, "snapshots", len(f.log.State().Snapshots), 0)
}

func TestEntriesThatAPullHasCoveredAreSkipped(t *testing.T) {
	f := startFollower(t, 12)
	testkit.Must(t, f.install(10))
	f.appendCommitted(11, 14)
	testkit.Equal(t, "applied", f.machine.applied(), "13|14")
}

// A leader sends entries again if the reply to them was lost. If it has deleted those entries in the meantime, it sends
// a snapshot instead. The follower may have deleted them too, and must still accept both.
func TestCompactedEntriesMayBeSentAgain(t *testing.T) {
	f := startFollower(t, 10)
	testkit.Must(t, f.install(10))
	f.appendCommitted(11, 14)
	f.checkpoint()
	testkit.Equal(t, "the log's start", f.log.State().oldest().Index, 14)

	testkit.Must(t, f.install(12))
	testkit.Equal(t, "the log's start after an older snapshot", f.log.State().oldest().Index, 14)
	f.appendCommitted(12, 15)
	testkit.Equal(t, "applied", f.machine.applied(), "11|12|13|14|15")
}

func TestMessageOfAnotherGroupIsRefused(t *testing.T) {
	f := startFollower(t, 10)
	_, err := f.send(message{Group: "g2", Append: &raft.AppendEntriesRequest{RPCHeader: leaderHeader, Term: 99}})
	testkit.Equal(t, "refused", err != nil, true)
	testkit.Equal(t, "term", f.raft.CurrentTerm(), 0)
}

func TestTermThatCannotBeSavedHaltsAndGetsNoAnswer(t *testing.T) {
	f := startFollower(t, 10)
	f.store.failing.Store(true)
	_, err := f.send(message{Append: &raft.AppendEntriesRequest{RPCHeader: leaderHeader, Term: leaderTerm}})
	testkit.Equal(t, "answered", err == nil, false)
	testkit.Equal(t, "halted", f.halted() != nil, true)
}

func TestRequestIsBoundedInBytes(t *testing.T) {
	big := strings.Repeat("x", fullMessageBytes/2)
	request := raft.AppendEntriesRequest{
		PrevLogEntry: 10, LeaderCommitIndex: 99, Entries: []*raft.Log{command(11, big), command(12, big), command(13, big)},
	}
	limitRequestSize(&request)
	testkit.Equal(t, "entries", len(request.Entries), 2)
	testkit.Equal(t, "commit index", request.LeaderCommitIndex, 12)
}

func TestHowMuchLogIsKept(t *testing.T) {
	alone, three := raft.Configuration{Servers: make([]raft.Server, 1)}, raft.Configuration{Servers: make([]raft.Server, 3)}
	for name, c := range map[string]struct {
		members           raft.Configuration
		bytes             int64
		retained, hasRoom bool
		oldest            uint64
		snapshots         int
	}{
		"alone":                    {members: alone, bytes: 100, oldest: 50, snapshots: 1},
		"in a group":               {members: three, bytes: 100, oldest: 47, snapshots: 4},
		"in a quiet group":         {members: three, bytes: 1, oldest: 1, snapshots: 2},
		"retained":                 {members: alone, bytes: 100, retained: true, hasRoom: true, oldest: 1, snapshots: 50},
		"retained, with no room":   {members: three, bytes: 100, retained: true, oldest: 47, snapshots: 4},
		"retained, past the limit": {members: alone, bytes: maxRetainedBytes / 2, retained: true, hasRoom: true, oldest: 48, snapshots: 3},
	} {
		j := &Journal{config: Config{CheckpointBytes: 100, KeptBytes: 300, HasRoom: func() bool { return c.hasRoom }}}
		if c.retained {
			j.retainUntil.Store(new(time.Now().Add(time.Hour)))
		}
		var held []snapshot
		for index := range uint64(50) {
			held = j.addSnapshot(State{Snapshots: held}, snapshot{Index: index + 1, Bytes: c.bytes, Members: c.members})
		}
		testkit.Equal(t, name+": the log's start", held[0].Index, c.oldest)
		testkit.Equal(t, name+": snapshots", len(held), c.snapshots)
	}
}
