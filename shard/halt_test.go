package shard

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// fault picks the calls that fail: those of some kinds, on the files in one store whose names hold a word.
type fault struct {
	store, word string
	kinds       []errorfs.OpKind
	// onlyCompactions spares the tables that flushes write.
	onlyCompactions bool
}

var (
	creates = []errorfs.OpKind{errorfs.OpCreate}
	writes  = []errorfs.OpKind{errorfs.OpFileWrite, errorfs.OpFileWriteAt}
	syncs   = []errorfs.OpKind{errorfs.OpFileSync, errorfs.OpFileSyncData}
)

// failingDisk is the real disk, with a fault that can be switched on.
type failingDisk struct {
	disk.Real
	fault fault
	cause syscall.Errno
	// failuresLeft is how many more calls fail, and failures how many have.
	failuresLeft, failures atomic.Int64
}

const forEver = 1 << 60

func (d *failingDisk) fail() error {
	if d.failuresLeft.Add(-1) < 0 {
		return nil
	}
	d.failures.Add(1)
	return d.cause
}

func (d *failingDisk) inject(op errorfs.Op) error {
	inStore := filepath.Base(op.Path) == d.fault.store || filepath.Base(filepath.Dir(op.Path)) == d.fault.store
	if !inStore || !strings.Contains(filepath.Base(op.Path), d.fault.word) || !slices.Contains(d.fault.kinds, op.Kind) {
		return nil
	}
	return d.fail()
}

func (d *failingDisk) Pebble() vfs.FS {
	failing := errorfs.Wrap(d.Real.Pebble(), errorfs.InjectorFunc(d.inject))
	if d.fault.onlyCompactions {
		return sparingFlushes{FS: failing, sound: d.Real.Pebble()}
	}
	return failing
}

type sparingFlushes struct {
	vfs.FS
	sound vfs.FS
}

func (s sparingFlushes) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if category == "pebble-compaction" {
		return s.FS.Create(name, category)
	}
	return s.sound.Create(name, category)
}

func (d *failingDisk) OpenFolder(name string) (disk.Folder, error) {
	folder, err := d.Real.OpenFolder(name)
	if d.fault.store != "tree" {
		return folder, err
	}
	return failingTree{Folder: folder, disk: d}, err
}

type failingTree struct {
	disk.Folder
	disk *failingDisk
}

func (f failingTree) SyncFilesystem() error {
	if err := f.disk.fail(); err != nil {
		return err
	}
	return f.Folder.SyncFilesystem()
}

// startOnFailingDisks starts a group whose replicas take a checkpoint after every 64 KiB.
func startOnFailingDisks(t *testing.T, voters int, picked fault, cause syscall.Errno) (*group, map[*member]*failingDisk) {
	t.Helper()
	disks := map[*member]*failingDisk{}
	return startGroup(t, voters, func(m *member, config *Config) {
		if disks[m] == nil {
			disks[m] = &failingDisk{fault: picked, cause: cause}
		}
		on := disks[m]
		config.disk = on
		config.CheckpointBytes = 64 << 10
	}), disks
}

// fillCheckpoints writes links to one replica, and notes those that are acknowledged. Each round fills a checkpoint.
func (g *group) fillCheckpoints(m *member, what string, done func() bool) {
	g.t.Helper()
	round := len(g.want)
	testkit.Eventually(g.t, what, func() bool {
		round++
		for _, stem := range []string{"b", "y"} { // far apart, so that tables overlap and must be compacted
			record := newRecord(fmt.Sprint(stem, round), 1)
			record.URL += strings.Repeat("x", 32<<10)
			if _, err := wire.Put(g.t.Context(), m, record); err == nil {
				g.want[record.Key] = record
			}
		}
		return done()
	})
}

// wantAcknowledged wants each write that was acknowledged, and allows others.
func (g *group) wantAcknowledged(m *member) {
	g.t.Helper()
	for key, want := range g.want {
		got, err := peek(g.t, m.replica, key)
		testkit.Must(g.t, err)
		testkit.Equal(g.t, "the link "+key+" is as it was written", got.URL == want.URL, true)
	}
}

func TestLastingWriteErrorHaltsTheReplica(t *testing.T) {
	t.Parallel()
	for name, picked := range map[string]fault{
		"making a table of meta":    {store: metaDir, word: ".sst", kinds: creates},
		"writing a table of pack":   {store: packDir, word: ".sst", kinds: writes},
		"syncing a table of clicks": {store: clicksDir, word: ".sst", kinds: syncs},
		"a compaction of meta":      {store: metaDir, word: ".sst", kinds: creates, onlyCompactions: true},
		"writing pack's manifest":   {store: packDir, word: "MANIFEST", kinds: writes},
		"syncing meta's manifest":   {store: metaDir, word: "MANIFEST", kinds: syncs},
		"syncing clicks' directory": {store: clicksDir, word: clicksDir, kinds: syncs},
		"syncing the tree":          {store: "tree"},
		"appending to the log":      {store: logDir, word: "segment", kinds: writes},
		"syncing the log":           {store: logDir, word: "segment", kinds: syncs},
		"beginning a segment":       {store: logDir, word: "segment", kinds: []errorfs.OpKind{errorfs.OpOpen}},
		"saving the log's manifest": {store: logDir, word: "manifest", kinds: writes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, disks := startOnFailingDisks(t, 1, picked, syscall.EIO)
			m := g.leader()
			g.write("before")
			g.tally(newBatch(1, 1, "before", thisHour, 7))
			disks[m].failuresLeft.Store(forEver)
			g.fillCheckpoints(m, "a call fails", func() bool { return disks[m].failures.Load() > 0 })
			testkit.Eventually(t, "the replica halts", func() bool { return m.supervisor.trouble() != nil })

			status, err := m.Status(t.Context())
			testkit.Must(t, err)
			testkit.Equal(t, "the status names the cause: "+status.Trouble, strings.Contains(status.Trouble, syscall.EIO.Error()), true)
			_, err = wire.Put(t.Context(), m, newRecord("refused", 1))
			wantError(t, "a write", err, wire.ErrNoLeader)
			g.wantAcknowledged(m)
			m.stop()
			testkit.Equal(t, "it did not spin", disks[m].failures.Load() < 100, true)

			disks[m].failuresLeft.Store(0)
			m.start()
			g.write("after")
			g.wantAcknowledged(m)
			wantClicks(t, m.replica, "before", 7)
		})
	}
}

func TestReplicaComesBackOnceItsLogHasRoom(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"segment", "manifest"} {
		g, disks := startOnFailingDisks(t, 1, fault{store: logDir, word: file, kinds: writes}, syscall.ENOSPC)
		m := g.leader()
		disks[m].failuresLeft.Store(forEver)
		g.fillCheckpoints(m, "the replica finds its disk full", func() bool { return errors.Is(m.supervisor.trouble(), wire.ErrFull) })
		g.wantAcknowledged(m)
		disks[m].failuresLeft.Store(0)
		g.write("after")
		m.crash()
		m.start()
		g.wantAcknowledged(m)
	}
}

func TestPassingWriteErrorHaltsNothing(t *testing.T) {
	t.Parallel()
	g, disks := startOnFailingDisks(t, 1, fault{store: metaDir, kinds: creates}, syscall.EMFILE)
	m := g.leader()
	disks[m].failuresLeft.Store(3)
	g.fillCheckpoints(m, "a call fails", func() bool { return disks[m].failures.Load() > 0 })
	reached := m.state.Applied()
	g.fillCheckpoints(m, "a checkpoint is taken", func() bool { return m.state.Saved().Index > reached })
	testkit.Must(t, m.supervisor.trouble())
}

func TestLeaderThatCannotWriteGivesWay(t *testing.T) {
	t.Parallel()
	g, disks := startOnFailingDisks(t, 3, fault{store: packDir, word: "MANIFEST", kinds: writes}, syscall.EIO)
	old := g.leader()
	disks[old].failuresLeft.Store(forEver)
	testkit.Eventually(t, "the leader halts", func() bool {
		g.fillCheckpoints(g.leader(), "a round is written", func() bool { return true })
		return old.supervisor.trouble() != nil
	})
	g.write("after")
	old.stop()
	disks[old].failuresLeft.Store(0)
	old.start()
	g.awaitInSync()
	g.wantAcknowledged(old)
}

func TestStoreThatIsUnwritableAtTheStartIsNotReplaced(t *testing.T) {
	t.Parallel()
	for name, picked := range map[string]fault{
		"clicks, unreadable too": {store: clicksDir, kinds: []errorfs.OpKind{errorfs.OpList}},
		"clicks":                 {store: clicksDir, kinds: []errorfs.OpKind{errorfs.OpCreate, errorfs.OpLock}},
		"pack":                   {store: packDir, kinds: creates},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, disks := startOnFailingDisks(t, 1, picked, syscall.EACCES)
			m := g.leader()
			g.write("k")
			g.tally(newBatch(1, 1, "k", thisHour, 7))
			m.stop()
			disks[m].failuresLeft.Store(forEver)
			m.start()
			wantError(t, "the replica's trouble", m.supervisor.trouble(), syscall.EACCES)
			g.wantAcknowledged(m)

			m.stop()
			disks[m].failuresLeft.Store(0)
			m.start()
			wantClicks(t, m.replica, "k", 7)
			testkit.Equal(t, "links", len(listed(t, m.replica, link.Filter{})), 1)
		})
	}
}
