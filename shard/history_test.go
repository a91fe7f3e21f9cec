package shard

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// keptEditions returns the editions in a link's history on one replica, newest first.
func keptEditions(t *testing.T, s *replica, key string) (editions []uint64) {
	t.Helper()
	start := table.History.Under(key)
	testkit.Must(t, s.inView(func(view state.View) error {
		return view.Rows(start, table.After(start), func(row table.Row) error {
			record, err := table.RevisionIn(row)
			editions = append(editions, record.Edition())
			return err
		})
	}))
	return editions
}

func wantHistory(t *testing.T, s *replica, key, want string) {
	t.Helper()
	testkit.Equal(t, "the history of "+key+" on "+s.node, fmt.Sprint(keptEditions(t, s, key)), want)
}

func (g *group) wantHistory(key, want string) {
	g.t.Helper()
	g.check()
	for _, m := range g.reachable() {
		wantHistory(g.t, m.replica, key, want)
	}
}

// reclaimed returns a new link that takes the key of an erased one at this revision.
func reclaimed(key string, revision uint64) link.Record {
	record := newRecord(key, revision)
	record.Created = link.Stamp(thisHour.Start())
	record.Lineage.ReclaimedAt = revision
	return record
}

// clickReclaimed counts clicks as a router does for a link that was made under a reclaimed alias.
func (g *group) clickReclaimed(key string, count int64) {
	g.t.Helper()
	g.batches++
	g.tally(newBatch(1, g.batches, g.want[key].ClickStart().Key(key), thisHour, count))
	g.clicked[key] += count
}

func TestOnlyEditsMakeHistory(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	put(t, s, newRecord("k", 1))
	wantHistory(t, s, "k", "[]")
	spent := newRecord("k", 2)
	spent.Spends = 1
	put(t, s, spent)
	wantHistory(t, s, "k", "[]")
	edited := newRecord("k", 3)
	edited.Spends = 1
	put(t, s, edited)
	put(t, s, edited)
	wantHistory(t, s, "k", "[1]")
	put(t, s, link.Record{Key: "k", Revision: 4, State: link.Erased})
	put(t, s, reclaimed("k", 5))
	wantHistory(t, s, "k", "[]")

	// A repair that takes rows from an old backup goes by the same rule as this change.
	old, err := newRecord("k", 1).Encode()
	testkit.Must(t, err)
	change := table.Change{Write: []table.Row{{Key: table.HistoryKey("k", 1), Value: old}}}
	wantError(t, "storing the erased link's history", s.ChangeRows(t.Context(), wire.RowChange{Change: change}), wire.ErrAbsent)
}

func TestHistoryKeepsTheLastHundredRevisions(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	var records []link.Record
	for revision := range uint64(130) {
		records = append(records, newRecord("k", revision+1))
	}
	for _, answer := range wire.PutAll(t.Context(), s, wire.Writes(records...)) {
		testkit.Must(t, answer.Err)
	}
	kept := keptEditions(t, s, "k")
	testkit.Equal(t, "rows, the newest and the oldest", fmt.Sprint(len(kept), kept[0], kept[len(kept)-1]), "99 129 31")
}

func TestClusterOfFormat1WritesNoHistory(t *testing.T) {
	t.Parallel()
	for clusterFormat, want := range map[format.Number]bool{format.First: false, format.Tables: true} {
		s, _ := open(t, testkit.Dir(t))
		put(t, s, newRecord("k", 1))
		stored, err := s.Get(t.Context(), []string{"k"})
		testkit.Must(t, err)
		d := decision{catalog: cluster.NewCatalog(s.node), headroom: 1, accepted: map[string][]byte{}}
		d.catalog.Format = clusterFormat
		write := encodeWrite(&wire.Write{Record: newRecord("k", 2)})
		testkit.Must(t, s.decideWrite(&d, &write, stored[0]).Err)
		plain := state.Commands{}.Write("k", stored[0].Data, write.data, false)
		testkit.Equal(t, fmt.Sprint("a command for the history in format ", clusterFormat), !bytes.Equal(d.commands, plain), want)
	}
}

// A router changes at most 250 links in one write. A third copy of these records would not fit the log's queue.
func TestLargestBulkEditFitsWithItsHistory(t *testing.T) {
	t.Parallel()
	s, _ := open(t, testkit.Dir(t))
	keys := numbered("k", 250)
	for revision := range uint64(2) {
		var records []link.Record
		for _, key := range keys {
			record := newRecord(key, revision+1)
			record.Notes = strings.Repeat("n", 96<<10)
			records = append(records, record)
		}
		for _, answer := range wire.PutAll(t.Context(), s, inBulk(records...)) {
			testkit.Must(t, answer.Err)
		}
	}
	wantHistory(t, s, keys[249], "[1]")
}

func TestHistoryAndAReclaimSurviveCrashesPullsAndARestore(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.write("k", "k-again")
	g.write("k", "k-again")
	g.click("k-again", 7)
	g.erase("k-again")
	g.put(reclaimed("k-again", 4))
	g.clicked["k-again"] = 0
	g.clickReclaimed("k-again", 2)
	edited := reclaimed("k-again", 4)
	edited.Revision++
	g.put(edited)
	g.write("k")
	check := func() {
		t.Helper()
		// These clicks of the erased link come late.
		g.batches++
		g.tally(newBatch(1, g.batches, "k-again", thisHour, 100))
		g.clickReclaimed("k-again", 1)
		g.wantHistory("k", "[2 1]")
		g.wantHistory("k-again", "[4]")
	}
	check()
	for _, m := range g.members {
		m.crash()
		m.start()
	}
	check()
	g.add(g.startSpare(), false)
	check()
	restored := g.restore(g.backUp())
	check()
	restored.stop()
	testkit.Equal(t, "what a check finds", fmt.Sprint(restored.findings()), "[]")
}

func TestHistoryAndAReclaimAreHandedOver(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	put(t, p.root, newRecord("b1", 2))
	put(t, p.root, link.Record{Key: "b2", Revision: 2, State: link.Erased})
	again := reclaimed("b2", 3)
	put(t, p.root, again)
	testkit.Must(t, tally(t.Context(), p.root, newBatch(1, 1, again.ClickStart().Key("b2"), thisHour, 3)))

	testkit.Must(t, p.setJoin(t.Context(), "first"))
	testkit.Must(t, p.takeOver(p.root))
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))
	wantHistory(t, p.node, "b1", "[1]")
	wantHistory(t, p.root, "b1", "[]")
	testkit.Must(t, tally(t.Context(), p.node, newBatch(1, 2, "b2", thisHour, 100)))
	wantClicks(t, p.node, "b2", 3)
}

// A dump's records may be newer than its rows and its tallies.
func TestRestoreGivesAReclaimedAliasNothingOfTheErasedLink(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("k")
	g.write("k")
	g.click("k", 7)
	g.want["k"] = reclaimed("k", 4)
	g.clicked["k"] = 0
	newer, err := g.want["k"].Encode()
	testkit.Must(t, err)
	var dump bytes.Buffer
	out := wire.NewDumpWriter(&dump)
	testkit.Must(t, g.backUp().read(wire.DumpSink{Begin: out.Begin, Row: out.AddRow, Add: func(key string, data []byte) error {
		if key == "k" {
			data = newer
		}
		return out.Add(key, data)
	}}))
	testkit.Must(t, out.End(0))
	g.restore(backup{dump: dump.Bytes()})
	g.wantHistory("k", "[]")
}

func TestErasedLinkIsPurgedThoughItsAliasIsReclaimed(t *testing.T) {
	t.Parallel()
	for name, loseIndexes := range map[string]bool{"with its indexes": false, "with rebuilt indexes": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			interval := time.Hour
			g := startGroup(t, 1, func(_ *member, config *Config) { config.purgeInterval = interval })
			g.putMarked("k", "secret", true)
			g.flush()
			g.erase("k")
			g.put(reclaimed("k", 3))
			g.clickReclaimed("k", 2)
			m := g.members[0]
			m.stop()
			if loseIndexes {
				testkit.Must(t, os.RemoveAll(filepath.Join(m.dir, metaDir)))
			}
			interval = 10 * time.Millisecond
			m.start()
			g.awaitHolders("secret", "")
			g.check()
		})
	}
}

// BenchmarkHistoryBytes gives the size on disk of a revision. Each link has had one edit, and its URL has 52 random
// characters.
func BenchmarkHistoryBytes(b *testing.B) {
	const links = 50_000
	for b.Loop() {
		store, err := fsstore.Open(testkit.Dir(b), fsstore.Options{Logger: testkit.Logger(b)})
		testkit.Must(b, err)
		recordBytes := 0
		for i := range links {
			record := link.Record{
				Key: "a" + rand.Text()[:6], URL: "https://example.com/" + rand.Text() + rand.Text(), Revision: 1, State: link.Active,
				Owner: "w5o3uxdcho", Request: link.RequestID(xxhash.Sum64String(strconv.Itoa(i))), Created: link.Stamp(time.Now()),
			}
			data, err := record.Encode()
			testkit.Must(b, err)
			recordBytes += len(data)
			testkit.Must(b, store.WriteRows([]fsstore.Row{{Key: table.HistoryKey(record.Key, 1), Value: data}}))
		}
		testkit.Must(b, store.Sync())
		b.ReportMetric(float64(recordBytes)/links, "bytes/record")
		b.ReportMetric(float64(store.Stats().PackBytes)/links, "bytes/revision")
		testkit.Must(b, store.Close())
	}
}
