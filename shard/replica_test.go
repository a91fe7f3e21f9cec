package shard

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
)

// smallLog takes a checkpoint every dozen links, and keeps a couple of hundred for a replica that is away.
func smallLog(_ *member, config *Config) {
	config.CheckpointBytes = 2 << 10
}

// outrunLog writes enough for the leader to cut all the entries that it has now, unless a replica asks it to keep them.
func (g *group) outrunLog() {
	g.t.Helper()
	for range 2 * keptCheckpoints {
		g.write(numbered("busy", 25)...)
		testkit.Eventually(g.t, "a checkpoint is taken", func() bool {
			leader := g.leader()
			return leader.state.Saved().Index == leader.state.Applied()
		})
	}
}

// cutLogsPast writes until no replica that can be reached has the entry with this index. That lasts until the requests
// to keep the logs, which the replicas made during their first pulls, have run out.
func (g *group) cutLogsPast(index uint64) {
	g.t.Helper()
	testkit.Eventually(g.t, "the logs are cut", func() bool {
		g.outrunLog()
		return !slices.ContainsFunc(g.reachable(), func(m *member) bool { return m.state.Saved().Snapshots[0].Applied <= index })
	})
}

// heldAnswer is a dump that stops after its first bytes until it is let go.
type heldAnswer struct {
	io.ReadCloser
	hold func()
}

func (a heldAnswer) Read(into []byte) (int, error) {
	defer a.hold()
	return a.ReadCloser.Read(into)
}

// watchDumps counts the dumps that the member reads, and calls hold in the middle of each.
func (m *member) watchDumps(hold func()) *atomic.Int32 {
	var dumps atomic.Int32
	m.onAnswer.Store(new(func(path string, answer io.ReadCloser) io.ReadCloser {
		if !strings.HasSuffix(path, "/dump") {
			return answer
		}
		dumps.Add(1)
		return heldAnswer{ReadCloser: answer, hold: sync.OnceFunc(hold)}
	}))
	return &dumps
}

func TestNewReplicaCatchesUpThoughItsCopyOutlastsManyCheckpoints(t *testing.T) {
	t.Parallel()
	for _, voters := range []int{1, 3} {
		g := startGroup(t, voters, smallLog)
		g.write(numbered("k", 300)...)
		spare, copying, goOn := g.startSpare(), make(chan struct{}, 10), make(chan struct{})
		dumps := spare.watchDumps(func() {
			copying <- struct{}{}
			<-goOn
		})
		g.add(spare, false)
		<-copying

		g.write(numbered("k", 100)...)
		g.outrunLog()
		testkit.Equal(t, "it is in the group before it is whole", slices.Contains(g.leader().Members().All(), spare.id), false)
		_, err := peek(t, spare.replica, "k1")
		wantError(t, "a read from half a copy", err, wire.ErrNoLeader)
		testkit.Equal(t, "the reason: "+err.Error(), strings.Contains(err.Error(), "has no whole copy"), true)
		close(goOn)
		g.check()
		testkit.Equal(t, "dumps", dumps.Load(), 1)
	}
}

func TestReplicaVotesOnlyOnceItHasCaughtUp(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	spare := g.startSpare()
	// It gets its copy and reports that, and then hears nothing from the leader's log.
	g.members[0].mute.Store(true)
	g.add(spare, false)
	testkit.Eventually(t, "it gets the log", func() bool { return slices.Contains(g.leader().Members().All(), spare.id) })
	leader := g.leader()
	testkit.Must(t, leadership{leader.replica}.reconcileMembers(t.Context(), leader.journal.Load(), leader.catalog.Current()))
	g.write(numbered("k", 3)...) // would hang if it had a vote
	testkit.Equal(t, "voters", len(g.leader().Members().Voters), 1)
	g.members[0].mute.Store(false)
	g.check()
}

func TestReplicaThatWasAwayPullsOnlyIfTheLogHasMovedOn(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, smallLog)
	g.write(numbered("k", 50)...)
	away := g.follower()
	dumps := away.watchDumps(func() {})

	away.stop()
	for range 4 {
		g.write(numbered("k", 15)...)
	}
	away.start()
	g.check()
	testkit.Equal(t, "dumps after a short absence", dumps.Load(), 0)

	reached := g.leader().state.Applied()
	away.stop()
	g.write(numbered("k", 60)...)
	g.cutLogsPast(reached)
	away.start()
	g.check()
	testkit.Equal(t, "it pulled after a long one", dumps.Load() > 0, true)
}

func TestOldLeaderCallsNothingAbsentAndLosesWhatItDidNotCommit(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, smallLog)
	g.write("old")
	g.awaitInSync()
	old := g.leader()
	old.cutOff.Store(true)
	// At once, while it still takes itself for the leader.
	_, err := peek(t, old.replica, "new")
	wantError(t, "an unknown key", err, wire.ErrNoLeader)
	_, err = wire.Get(t.Context(), old, "old")
	wantError(t, "a read that must be the newest", err, wire.ErrNoLeader)
	_, err = peek(t, old.replica, "old")
	wantError(t, "a visit", err, nil)
	if _, err := wire.Put(t.Context(), old, newRecord("never", 1)); err == nil {
		t.Fatal("a leader without a majority acknowledged a write")
	}

	g.write("new", "old")
	g.outrunLog()
	old.cutOff.Store(false)
	g.check()
	_, has := storedRecords(t, old.replica)["never"]
	testkit.Equal(t, "it has its own write, which nobody else has", has, false)
}

func TestReadOnlyCopyConfirmsNoLead(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.add(g.startSpare(), true)
	g.write("k")
	g.check()
	leader := g.leader()
	g.follower().cutOff.Store(true) // the other voter, which was started before the copy
	_, err := peek(t, leader.replica, "unknown")
	wantError(t, "an unknown key", err, wire.ErrNoLeader)
}

func TestStoppedMajorityLeavesReadsAndALoneStartReplaysWhatWasCommitted(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, func(_ *member, config *Config) { config.LooseLimit = new(int64(0)) })
	survivor := g.follower()
	survivor.stop()
	rewindPack, rewindMeta := remember(t, filepath.Join(survivor.dir, packDir)), remember(t, filepath.Join(survivor.dir, metaDir))
	rewindClicks := remember(t, filepath.Join(survivor.dir, clicksDir))
	survivor.start()
	g.write("first")
	g.write("last")
	g.awaitInSync()
	rewindLog := remember(t, filepath.Join(survivor.dir, logDir))
	for _, m := range g.members {
		m.stop()
	}
	rewindPack()
	rewindMeta()
	rewindClicks()
	rewindLog()

	survivor.start()
	_, err := peek(t, survivor.replica, "first")
	wantError(t, "a link that a later entry shows to be committed", err, nil)
	_, err = peek(t, survivor.replica, "last")
	wantError(t, "a link that may not be", err, wire.ErrNoLeader)
	_, err = wire.Put(t.Context(), survivor, newRecord("more", 1))
	testkit.Equal(t, "a write is refused", wire.Refused(err), true)
}

func TestFollowerRebuildsLostIndexesWhileWritesGoOn(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, smallLog)
	g.write(numbered("k", 40)...)
	m := g.follower()
	dumps := m.watchDumps(func() {})
	g.write(numbered("k", 20)...)
	g.awaitInSync()
	// A crash: the last entry is in the records, and the log cannot tell that it was committed.
	g.write("k0", "fresh")
	g.awaitInSync()
	m.crash()
	testkit.Must(t, os.RemoveAll(filepath.Join(m.dir, metaDir)))
	g.write("k1", "later")
	m.start()
	g.check()
	testkit.Equal(t, "dumps", dumps.Load(), 0)
}

func TestLeaderThatIsRemovedHandsOverFirst(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.write("k")
	old := g.leader()
	g.change(func(entry *cluster.Prefix) {
		entry.Nodes = slices.DeleteFunc(entry.Nodes, func(node string) bool { return node == old.id })
	})
	g.awaitInSync()
	_, err := peek(t, old.replica, "k")
	wantError(t, "a read on the node that has left", err, wire.ErrMoved)
	old.stop()
	g.write("k")
	g.check()
}

// If it started, it would vote again without knowing how it has voted before.
func TestReplicaThatHasLostItsLogAndIndexesDoesNotStart(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.write("k")
	g.awaitInSync()
	m := g.members[1]
	m.stop()
	for _, name := range []string{logDir, metaDir, ring.Path(cluster.CatalogKey)} {
		testkit.Must(t, os.RemoveAll(filepath.Join(m.dir, name)))
	}
	if _, _, err := tryOpen(t, m.dir); err == nil || !strings.Contains(err.Error(), "is missing") {
		t.Fatalf("the start: %v", err)
	}
}
