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
)

// entryHarms holds changes to the bytes of a log entry's record, in which the term ends at offset 31 and the kind is at 36.
var entryHarms = map[string]func(record []byte){
	"its data":  func(record []byte) { copy(record, bytes.ReplaceAll(record, []byte(".com/"), []byte(".org/"))) },
	"its term":  func(record []byte) { record[31] ^= 1 },
	"all of it": func(record []byte) { clear(record) },
	"its kind":  func(record []byte) { record[36] = byte(raft.LogNoop) },
}

// harmEntry changes the first entry of a stopped replica's log that writes the key, from its start to the key's URL.
func (m *member) harmEntry(key string, harm func(record []byte)) {
	t := m.group.t
	t.Helper()
	segments, err := filepath.Glob(filepath.Join(m.dir, logDir, "segment-*"))
	testkit.Must(t, err)
	url := []byte("example.com/" + key + "/")
	for _, path := range segments {
		content, err := os.ReadFile(path)
		testkit.Must(t, err)
		at := bytes.Index(content, url)
		if at >= 0 {
			tag := content[:8] // Each record of a segment begins with the same tag.
			harm(content[bytes.LastIndex(content[:at], tag) : at+len(url)])
			testkit.Must(t, os.WriteFile(path, content, 0o600))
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
			if name != "all of it" { // Damage to the very last entry must show too.
				g.write("after")
			}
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
