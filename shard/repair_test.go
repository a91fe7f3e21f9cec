package shard

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/journal"
)

var entryHarms = map[string]func(*raft.Log){
	"its data":  func(stored *raft.Log) { stored.Data = bytes.ReplaceAll(stored.Data, []byte(".com/"), []byte(".org/")) },
	"its term":  func(stored *raft.Log) { stored.Term ^= 1 },
	"all of it": nil,
	"its kind":  func(stored *raft.Log) { stored.Type = raft.LogNoop },
}

// harmEntry changes the first entry of a stopped replica's log that writes the key.
func (m *member) harmEntry(key string, harm func(*raft.Log)) {
	t := m.group.t
	t.Helper()
	store, err := journal.OpenStore(filepath.Join(m.dir, logDir), false)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, store.Close()) }()
	last, err := store.LastIndex()
	testkit.Must(t, err)
	for index := range last + 1 {
		if stored := new(raft.Log); store.GetLog(index, stored) == nil && bytes.Contains(stored.Data, []byte("example.com/"+key+"/")) {
			if harm == nil {
				testkit.Must(t, store.DeleteRange(index, index))
			} else {
				harm(stored)
				testkit.Must(t, store.StoreLog(stored))
			}
			return
		}
	}
	t.Fatal("no entry writes " + key)
}

// crash stops the replica, and undoes the checkpoint that this took.
func (m *member) crash() {
	rewind := remember(m.group.t, filepath.Join(m.dir, logDir))
	m.stop()
	rewind()
}

func TestDamagedLogEntryIsTakenFromAnotherReplica(t *testing.T) {
	for name, harm := range entryHarms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 3, nil)
			m := g.follower()
			g.write("victim")
			g.write("after")
			g.awaitInSync()
			dumps := m.watchDumps(func() {})
			m.crash()
			m.harmEntry("victim", harm)
			testkit.Must(t, os.Remove(filepath.Join(m.dir, ring.Path("victim"))))
			m.start()
			g.write("later")
			g.check()
			testkit.Equal(t, "dumps", dumps.Load(), 0)
		})
	}
}

func TestDamagedLogEntryThatTheOthersHaveCutIsPulledPast(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, smallLog)
	m := g.follower()
	g.write("victim")
	g.awaitInSync()
	reached := m.state.Applied()
	m.crash()
	m.harmEntry("victim", entryHarms["its kind"])
	g.cutLogsPast(reached)
	m.start()
	g.check()
}

func TestDamagedLogEntryIsNotPassedOnAndCostsNoQuorum(t *testing.T) {
	for name, harm := range entryHarms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 3, nil)
			behind := g.follower()
			behind.stop()
			g.write("victim")
			g.write("after")
			ahead, dead := g.leader(), g.follower()
			dead.stop()
			ahead.stop()
			ahead.harmEntry("victim", harm)
			ahead.start()
			behind.start()
			g.write("later")
			g.check()
		})
	}
}

func TestRecordThatIsDamagedAtItsSourceHoldsUpNoPull(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, smallLog)
	g.write("k")
	g.awaitInSync()
	behind := g.follower()
	behind.stop()
	g.write("k")
	g.cutLogsPast(g.leader().state.Applied())
	source, away := g.leader(), g.follower()
	away.stop()
	testkit.Must(t, os.Truncate(filepath.Join(source.dir, ring.Path("k")), 5))
	behind.start()
	g.write("later")
	_, err := peek(t, behind.replica, "k")
	wantError(t, "the record, of which it had an old revision", err, wire.ErrUnreadable)
	kept := storedRecords(t, behind.replica)["k"]
	testkit.Equal(t, "that revision is kept", bytes.Contains(kept, []byte("example.com/k/1")), true)

	away.start()
	for _, m := range g.members {
		testkit.Eventually(t, "it is repaired", func() bool {
			got, _ := peek(t, m.replica, "k")
			return got.Revision == 2
		})
	}
}

func TestStalledDumpHoldsUpNoRebuild(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("k")
	m, stalled, goOn, ended := g.leader(), make(chan struct{}), make(chan struct{}), make(chan error)
	stall := sync.OnceFunc(func() {
		close(stalled)
		<-goOn
	})
	go func() {
		ended <- m.Dump(t.Context(), wire.DumpRequest{}, onWrite(func() error {
			stall()
			return nil
		}))
	}()
	<-stalled
	testkit.Must(t, os.Rename(filepath.Join(m.dir, metaDir), filepath.Join(m.dir, "elsewhere")))
	testkit.Eventually(t, "the replica misses its indexes", func() bool { return m.state.Figures().DamageFound > 0 })
	g.check()
	close(goOn)
	if <-ended == nil {
		t.Error("the dump was whole")
	}
}

func TestRepairTakesNoOlderRevision(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	g.write("k")
	g.awaitInSync()
	behind := g.follower()
	behind.cutOff.Store(true)
	g.write("k")
	g.awaitInSync()
	damaged, intact := g.follower(), g.leader()
	intact.cutOff.Store(true)
	damaged.mute.Store(true) // so that it cannot bring the other up to date
	behind.cutOff.Store(false)
	testkit.Must(t, os.Truncate(filepath.Join(damaged.dir, ring.Path("k")), 5))
	_, err := peek(t, damaged.replica, "k")
	wantError(t, "the damaged record", err, wire.ErrUnreadable)
	testkit.Equal(t, "repaired from the replica that is behind", damaged.RepairFromPeer(t.Context(), "k"), false)

	intact.cutOff.Store(false)
	damaged.mute.Store(false)
	var got link.Record
	testkit.Eventually(t, "it is repaired", func() bool {
		got, err = peek(t, damaged.replica, "k")
		return err == nil
	})
	testkit.Equal(t, "revision", got.Revision, 2)
}

func TestAliasWhoseFileIsGoneIsNeitherAbsentNorFree(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	g.write("zed", "pricing")
	g.awaitInSync()
	leader := g.leader()
	for key := range g.want {
		testkit.Must(t, os.Remove(filepath.Join(leader.dir, ring.Path(key))))
	}
	_, err := peek(t, leader.replica, "pricing")
	wantError(t, "a visit", err, wire.ErrUnreadable)
	usurper := newRecord("zed", 1)
	usurper.URL = "https://example.org/usurper"
	if _, err := wire.Put(t.Context(), leader, usurper); err == nil {
		t.Fatal("its key was given away")
	}
	for key := range g.want {
		testkit.Eventually(t, "it is repaired", func() bool {
			_, err := peek(t, leader.replica, key)
			return err == nil
		})
	}
	g.check()
}
