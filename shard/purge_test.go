package shard

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// decodedTable returns every key and value of a table, even those that are deleted or hidden by another's.
func decodedTable(t *testing.T, path string) (content []byte, err error) {
	t.Helper()
	file, err := vfs.Default.Open(path)
	if err != nil {
		return nil, err
	}
	readable, err := sstable.NewSimpleReadable(file)
	testkit.Must(t, err)
	options := &pebble.Options{}
	options.EnsureDefaults()
	table, err := sstable.NewReader(t.Context(), readable, options.MakeReaderOptions())
	if err != nil {
		return nil, errors.Join(err, readable.Close())
	}
	rows, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	testkit.Must(t, err)
	for row := rows.First(); row != nil; row = rows.Next() {
		value, _, err := row.Value(nil)
		testkit.Must(t, err)
		content = append(append(content, row.K.UserKey...), value...)
	}
	return content, errors.Join(rows.Close(), table.Close())
}

// holders names the parts of a data folder that have any trace of the links that are marked with a word.
func holders(t *testing.T, dir, word string) string {
	t.Helper()
	traces := [][]byte{[]byte(word)}
	for kind, value := range map[byte]string{'u': markedURL(word), 'h': word + ".example", 'g': word, 'o': word} {
		traces = append(traces, binary.BigEndian.AppendUint32([]byte{kind}, uint32(xxhash.Sum64String(value))))
	}
	parts := map[string]bool{}
	testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "ballast" || strings.HasPrefix(entry.Name(), "MANIFEST") {
			return nil //nolint:nilerr // a running node removes files
		}
		content, err := os.ReadFile(path)
		if strings.HasSuffix(path, ".sst") {
			content, err = decodedTable(t, path)
		}
		part, _, _ := strings.Cut(path[len(dir)+1:], "/")
		if err != nil {
			parts["unreadable"] = true // it is being written or removed
		} else if slices.ContainsFunc(traces, func(trace []byte) bool { return bytes.Contains(content, trace) }) {
			parts[part] = true
		}
		return nil
	}))
	return strings.Join(slices.Sorted(maps.Keys(parts)), " ")
}

func markedURL(word string) string {
	return "https://" + word + ".example/page"
}

// inBulk returns a bulk write for each record.
func inBulk(records ...link.Record) []wire.Write {
	writes := wire.Writes(records...)
	for i := range writes {
		writes[i].Bulk = true
	}
	return writes
}

func (g *group) put(records ...link.Record) {
	g.t.Helper()
	g.putWrites(wire.Writes(records...)...)
}

func (g *group) putWrites(writes ...wire.Write) {
	g.t.Helper()
	testkit.Eventually(g.t, "a write is taken", func() bool {
		return !slices.ContainsFunc(wire.PutAll(g.t.Context(), g.leader(), writes), func(answer wire.Answer) bool { return answer.Err != nil })
	})
	for _, write := range writes {
		g.want[write.Key] = write.Record
	}
}

// putMarked stores a link and a visit to it, with a word in all their text.
func (g *group) putMarked(key, word string, bulk bool) {
	g.t.Helper()
	record := newRecord(key, 1)
	record.URL = markedURL(word)
	record.Title = word
	record.Tags = []string{word}
	record.Owner = word
	g.putWrites(wire.Write{Record: record, Bulk: bulk})
	visit, visits := clicks.Event{Time: thisHour.Start()}, clicks.Tally{}
	for dimension := range visit.Names { // the referrer is one
		visit.Names[dimension] = word + ".example"
	}
	visits.Add(&visit)
	g.batches++
	batch := clicks.Batch{Prefix: key[0], Sender: 1, Sequence: g.batches, Made: thisHour}
	batch.Add(key, thisHour, visits.AppendTo(nil))
	g.tally(batch)
}

func (g *group) erase(keys ...string) {
	g.t.Helper()
	for _, key := range keys {
		g.put(link.Record{Key: key, Revision: g.want[key].Revision + 1, State: link.Erased})
		forgetRows(g.rows, comments.Under(key))
	}
}

func (g *group) flush() {
	g.t.Helper()
	g.awaitInSync()
	for _, m := range g.members {
		testkit.Must(g.t, m.state.Checkpoint())
	}
}

// awaitHolders waits until, on each running replica, just the named parts of the folder have traces of a word.
func (g *group) awaitHolders(word, want string) {
	g.t.Helper()
	for _, m := range g.reachable() {
		last := ""
		testkit.Eventually(g.t, fmt.Sprintf("%s is in: %q", word, want), func() bool {
			if got := holders(g.t, m.dir, word); got != last {
				last = got
				g.t.Logf("%s is in: %s", word, got)
			}
			return last == want
		})
	}
}

func TestErasedLinksLeaveNoTrace(t *testing.T) {
	for _, voters := range []int{1, 3} {
		t.Run(fmt.Sprint(voters, " replicas"), func(t *testing.T) {
			t.Parallel()
			interval := time.Hour
			g := startGroup(t, voters, func(_ *member, config *Config) {
				config.purgeInterval = interval
				config.logPurgeDelay = interval
			})
			g.putMarked("k-repacked", "secret", false)
			g.awaitInSync()
			for _, m := range g.members {
				testkit.Must(t, m.inView(func(view state.View) error { return view.Pack(t.Context()) }))
			}
			g.putMarked("k-loose", "secret", false)
			g.putMarked("k-packed", "secret", true)
			g.putMarked("k-deleted", "secret", true)
			g.putMarked("k-other", "public", true)
			g.clicked["k-other"] = 1
			deleted := g.want["k-deleted"]
			deleted.Revision = 2
			deleted.State = link.Deleted
			g.put(deleted)
			// After this edit, only the link's history has the word.
			g.putMarked("k-edited", "secret", false)
			g.write("k-edited")
			g.flush()
			g.awaitHolders("secret", "clicks k log meta pack")

			g.erase("k-repacked", "k-loose", "k-packed", "k-deleted", "k-edited")
			g.flush()
			// With no purge the log keeps the traces. So do the stores, unless Pebble happens to compact them.
			for _, m := range g.members {
				testkit.Equal(t, "the log has traces", strings.Contains(holders(t, m.dir, "secret"), "log"), true)
			}

			interval = 10 * time.Millisecond
			for _, m := range g.members {
				testkit.Equal(t, "five links and two histories that wait", purgesWaiting(t, m.replica), 7)
				m.crash()
				m.start()
			}
			g.awaitHolders("secret", "")
			for _, m := range g.members {
				g.awaitInSync()
				testkit.Eventually(t, "no link waits", func() bool { return purgesWaiting(t, m.replica) == 0 })
				m.stop()
				testkit.Equal(t, "what a check finds", fmt.Sprint(m.findings()), "[]")
				m.start()
			}
			g.awaitHolders("public", "clicks meta pack")
			g.write("k-later")
			g.check()
			_, err := wire.Put(t.Context(), g.leader(), newRecord("k-packed", 1))
			wantError(t, "taking an erased key", err, wire.ErrConflict)
		})
	}
}

// The log is kept for a replica that is away, but not for ever once it holds an erased link. Nothing is written after
// the erasure.
func TestErasedLinkLeavesTheLogWhileAReplicaIsAway(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, func(_ *member, config *Config) {
		config.purgeInterval = 10 * time.Millisecond
		config.logPurgeDelay = 200 * time.Millisecond
	})
	g.putMarked("k", "secret", false)
	g.awaitHolders("secret", "k log")
	away := g.follower()
	away.stop()
	g.erase("k")
	g.awaitHolders("secret", "")
	away.start()
	g.awaitHolders("secret", "")
	g.check()
}

// Its index entries are then deletions in a table that overlaps no other, which Pebble would only move.
func TestLinkErasedBeforeAnyFlushLeavesNoTrace(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, func(_ *member, config *Config) { config.purgeInterval = 10 * time.Millisecond })
	g.putMarked("k", "secret", true)
	g.erase("k")
	testkit.Eventually(t, "no link waits", func() bool { return purgesWaiting(t, g.leader().replica) == 0 })
	g.awaitHolders("secret", "")
}

// A catalog of format 1 holds the names of users, so no text of one that has been replaced may stay in the pack.
func TestReplacedCatalogOfFormat1LeavesNoTraceInThePack(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, func(_ *member, config *Config) {
		config.purgeInterval = 10 * time.Millisecond
		config.LooseLimit = new(int64(0))
	})
	change := func(alter func(*cluster.Catalog)) {
		_, err := wire.ChangeCatalog(t.Context(), g.leader(), func(catalog *cluster.Catalog) error {
			alter(catalog)
			return nil
		})
		testkit.Must(t, err)
		g.flush()
	}
	change(func(catalog *cluster.Catalog) {
		catalog.Format = 0
		catalog.Blocks = map[string]cluster.Block{"example.org": {Reason: "leaver"}}
	})
	g.awaitHolders("leaver", "catalog log pack")
	change(func(catalog *cluster.Catalog) { clear(catalog.Blocks) })
	g.awaitHolders("leaver", "")
}

func TestRebuiltIndexesStillKnowWhatToPurge(t *testing.T) {
	t.Parallel()
	interval := time.Hour
	g := startGroup(t, 1, func(_ *member, config *Config) { config.purgeInterval = interval })
	g.putMarked("k", "secret", true)
	g.flush()
	g.erase("k")
	m := g.members[0]
	m.stop()
	testkit.Must(t, os.RemoveAll(filepath.Join(m.dir, metaDir)))
	interval = 10 * time.Millisecond
	m.start()
	g.awaitHolders("secret", "")
}

// A new replica is sent the entries that the others have kept, and skips those that its copy covers. So it never
// applies the erasure.
func TestErasedUserLeavesTheLogOfAReplicaThatIsAddedLater(t *testing.T) {
	t.Parallel()
	interval := time.Hour
	g := startGroup(t, 2, func(_ *member, config *Config) {
		config.purgeInterval = interval
		config.logPurgeDelay = interval
	})
	g.writeRows(row(profiles.Key("u1", "1"), "secret"))
	g.changeRows(table.Change{EraseUser: "u1"})
	interval = 10 * time.Millisecond
	added := g.startSpare()
	g.add(added, true)
	g.awaitInSync()
	g.write("k")
	g.awaitInSync()
	testkit.Eventually(t, "the new replica has no trace", func() bool { return holders(t, added.dir, "secret") == "" })
}
