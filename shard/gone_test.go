package shard

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
)

// keysOfEveryKind are a generated key, two aliases, two tombstones and a system key.
var keysOfEveryKind = []string{"aK3x9Qz", "BigSale", "pricing", "aDe1ete", "aEra5ed", "=tls-account"}

func putEveryKind(t *testing.T, s *replica) {
	t.Helper()
	for _, key := range keysOfEveryKind {
		put(t, s, newRecord(key, 1))
	}
	for key, state := range map[string]link.State{"aDe1ete": link.Deleted, "aEra5ed": link.Erased} {
		tombstone := newRecord(key, 2)
		tombstone.State = state
		put(t, s, tombstone)
	}
}

// removeFiles removes the files of some keys, by turns alone, with their ring's directory and with their prefix's.
func removeFiles(t *testing.T, dir string, keys []string) {
	t.Helper()
	for i, key := range keys {
		path := ring.Path(key)
		removed := []string{path, path[:len("a/00")], path[:len("a")]}[i%3]
		testkit.Must(t, os.RemoveAll(filepath.Join(dir, removed)))
	}
}

// wantTaken wants keys to be neither absent nor free, and to be named by a dump.
func wantTaken(t *testing.T, s *replica, keys []string) {
	t.Helper()
	for _, key := range keys {
		_, err := peek(t, s, key)
		wantError(t, "a visit to "+key, err, wire.ErrUnreadable)
		_, err = wire.Put(t.Context(), s, newRecord(key, 1))
		wantError(t, "making "+key+" again", err, wire.ErrUnreadable)
	}
	_, err := peek(t, s, "aNever0")
	wantError(t, "a key that never existed", err, wire.ErrAbsent)

	var damaged []string
	// The dump is made through a view, since a replica that has no catalog gives none.
	var dump bytes.Buffer
	options := state.DumpOptions{
		Prefixes: cluster.AllPrefixes, Repair: func(string) bool { return false }, StillValid: func() error { return nil },
	}
	testkit.Must(t, s.inView(func(view state.View) error { return view.Dump(t.Context(), options, &dump) }))
	_, err = wire.ReadDump(bufio.NewReader(&dump), wire.DumpSink{
		Begin: func(wire.DumpHeader) error { return nil },
		Add: func(key string, data []byte) error {
			if len(data) == 0 {
				damaged = append(damaged, key)
			}
			return nil
		},
	})
	testkit.Must(t, err)
	testkit.Equal(t, "keys that a dump calls damaged", len(damaged), len(keys))
	testkit.Equal(t, "the pack is blamed", s.state.Health().PackDamaged, false)
}

// makeAsOlderRelease turns a stopped folder into one whose pack knows nothing of its files.
func makeAsOlderRelease(t *testing.T, dir string, keys []string) {
	t.Helper()
	pack, err := pebble.Open(filepath.Join(dir, packDir), disk.PebbleOptions(&disk.Real{}, 1<<20, testkit.Logger(t)))
	testkit.Must(t, err)
	for _, key := range keys {
		testkit.Must(t, pack.Delete([]byte(key), pebble.NoSync))
	}
	testkit.Must(t, errors.Join(pack.Flush(), pack.Close()))

	log, err := journal.Open(vfs.Default, filepath.Join(dir, logDir), false)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(log.Update(func(state *journal.State) { state.Covered = false }), log.Close()))
}

func TestKeyWhoseFileIsGoneStaysTaken(t *testing.T) {
	t.Parallel()
	// Each prepares a folder in which every key has a file. It returns the running replica.
	for name, prepare := range map[string]func(t *testing.T, dir string) (*replica, func()){
		"just written": func(t *testing.T, dir string) (*replica, func()) {
			t.Helper()
			s, stop := open(t, dir)
			putEveryKind(t, s)
			return s, stop
		},
		"replayed after a crash that the files survived": func(t *testing.T, dir string) (*replica, func()) {
			t.Helper()
			s, stop := open(t, dir)
			rewindPack := remember(t, filepath.Join(dir, packDir))
			putEveryKind(t, s)
			rewindLog := remember(t, filepath.Join(dir, logDir))
			stop()
			rewindPack()
			rewindLog()
			return open(t, dir)
		},
		"written by an older release": func(t *testing.T, dir string) (*replica, func()) {
			t.Helper()
			s, stop := open(t, dir)
			putEveryKind(t, s)
			stop()
			makeAsOlderRelease(t, dir, keysOfEveryKind)
			return open(t, dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testkit.Dir(t)
			s, stop := prepare(t, dir)
			removeFiles(t, dir, keysOfEveryKind)
			wantTaken(t, s, keysOfEveryKind)

			stop()
			testkit.Must(t, os.RemoveAll(filepath.Join(dir, metaDir)))
			s, _ = open(t, dir)
			wantTaken(t, s, keysOfEveryKind)
		})
	}
}

func TestFileThatWentBeforeTheUpgradeIsMissed(t *testing.T) {
	t.Parallel()
	dir := testkit.Dir(t)
	s, stop := open(t, dir)
	putEveryKind(t, s)
	stop()
	makeAsOlderRelease(t, dir, keysOfEveryKind)
	links := keysOfEveryKind[:len(keysOfEveryKind)-1] // no index of that release has system keys
	removeFiles(t, dir, links)
	s, _ = open(t, dir)
	wantTaken(t, s, links)
}

func TestRecoveryOfAnOlderFolderDoesNotForgetAFileThatIsGone(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("aK3x9Qz")
	m := g.leader()
	m.stop()
	makeAsOlderRelease(t, m.dir, []string{"aK3x9Qz"})
	removeFiles(t, m.dir, []string{"aK3x9Qz"})
	folder, err := cluster.OpenShardFolder(m.dir)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(Recover(t.Context(), folder, testkit.Logger(t), func(Survivor) error { return nil }), folder.Close()))
	m.start()
	wantTaken(t, g.leader().replica, []string{"aK3x9Qz"})
}

func TestFileThatIsGoneIsRepairedOnEveryReplica(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, nil)
	keys := []string{"bK3x9Qz", "BigSale", "cK3x9Qz"}
	g.write(keys...)
	g.awaitInSync()
	leader, follower := g.leader(), g.follower()
	removeFiles(t, leader.dir, keys)
	follower.stop()
	removeFiles(t, follower.dir, keys)
	testkit.Must(t, os.RemoveAll(filepath.Join(follower.dir, metaDir)))
	follower.start()

	usurper := newRecord("BigSale", 1)
	usurper.URL = "https://example.org/usurper"
	if _, err := wire.Put(t.Context(), leader, usurper); err == nil {
		t.Fatal("its key was given away")
	}
	testkit.Must(t, leader.Dump(t.Context(), wire.DumpRequest{}, io.Discard))
	for _, key := range keys {
		testkit.Eventually(t, "the files are back, with no visit", func() bool {
			_, leaderErr := os.Stat(filepath.Join(leader.dir, ring.Path(key)))
			_, followerErr := os.Stat(filepath.Join(follower.dir, ring.Path(key)))
			return leaderErr == nil && followerErr == nil
		})
	}
	testkit.Eventually(t, "the rebuilt indexes have the links again", func() bool {
		return follower.state.Figures().Totals.Links == int64(len(keys))
	})
	g.check()
}

func TestHandoverDoesNotLeaveOutAFileThatIsGone(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	put(t, p.root, newRecord("bK3x9Qz", 1))
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	testkit.Must(t, os.Remove(p.root.config.Folder.Path(ring.Path("bK3x9Qz"))))
	if err := p.takeOver(p.root); err == nil {
		t.Error("the prefix was handed over without the key")
	}
	_, err := peek(t, p.root, "bK3x9Qz")
	wantError(t, "the root's record", err, wire.ErrUnreadable)
}
