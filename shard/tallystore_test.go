package shard

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// harmTables changes the first block of each table of a store.
func harmTables(t *testing.T, dir string) {
	t.Helper()
	tables, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	testkit.Must(t, err)
	if len(tables) == 0 {
		t.Fatal("there is no table in " + dir)
	}
	for _, table := range tables {
		data, err := os.ReadFile(table)
		testkit.Must(t, err)
		data[10] ^= 0xff
		testkit.Must(t, os.WriteFile(table, data, 0o600))
	}
}

var tallyHarms = map[string]func(*testing.T, string){
	"a block": harmTables,
	"the folder": func(t *testing.T, dir string) {
		t.Helper()
		testkit.Must(t, os.RemoveAll(dir))
	},
}

// awaitTallies waits until the tallies are sound, and have this many clicks of the link "k".
func (m *member) awaitTallies(want int64) {
	m.group.t.Helper()
	testkit.Eventually(m.group.t, "its tallies are sound", func() bool {
		report, err := m.Stats(m.group.t.Context(), wire.StatsQuery{Key: "k", Edges: allTime})
		return err == nil && report.Series[0].Clicks == want && !m.state.Health().TalliesPartial
	})
}

func TestDamagedTalliesAreFoundByCheckAndTakenFromAnotherReplica(t *testing.T) {
	for name, harm := range tallyHarms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 3, nil)
			g.write("k")
			g.click("k", 3)
			g.awaitInSync()
			m := g.follower()
			m.stop()
			testkit.Equal(t, "findings before the harm", len(m.findings()), 0)
			harm(t, filepath.Join(m.dir, clicksDir))
			if found := m.findings(); len(found) != 1 || found[0] != PartClicks {
				t.Errorf("check finds %v", found)
			}
			g.click("k", 4)
			m.start()
			m.awaitTallies(7)
			g.check()
		})
	}
}

func TestOnlyReplicaWhoseTalliesAreRemovedWhileItRunsKeepsTheClicksInItsLog(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m := g.members[0]
	g.write("k")
	g.click("k", 3)
	m.stop()
	m.start()
	clear(g.clicked)
	g.click("k", 2)
	testkit.Must(t, os.Rename(filepath.Join(m.dir, clicksDir), filepath.Join(m.dir, "elsewhere")))
	m.acceptLoss()
	m.awaitTallies(2)
	g.write("k")
	g.click("k", 4)
	g.check()
}

func TestDamageToAnotherStoreCostsNoTallies(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("k")
	g.click("k", 3)
	m := g.members[0]
	testkit.Must(t, m.state.Checkpoint()) // its new table is in no cache
	harmTables(t, filepath.Join(m.dir, metaDir))
	if _, err := m.Stats(t.Context(), wire.StatsQuery{Filter: link.Filter{Owner: "u1"}, Prefixes: cluster.AllPrefixes, Edges: allTime}); err == nil {
		t.Fatal("the damaged indexes were not read")
	}
	wantClicks(t, m.replica, "k", 3)
}

func TestRootHandsOverNoPartialTalliesWhileAnotherReplicaHasThemAll(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	node, leader, join := g.startSpare().id, g.leader(), wire.DumpRequest{Parked: 'b', Group: "join"}
	_, err := wire.ChangeCatalog(t.Context(), leader, func(catalog *cluster.Catalog) error {
		catalog.Prefixes["b"] = cluster.Prefix{State: cluster.Joining, Nodes: []string{node}, Group: join.Group}
		return nil
	})
	testkit.Must(t, err)
	g.awaitInSync()
	testkit.Must(t, leader.Dump(t.Context(), join, io.Discard))

	// It cannot see that the other replica has the tallies, and so does not pull them before it leads.
	partial := g.members[0]
	if partial == leader {
		partial = g.members[1]
	}
	partial.stop()
	testkit.Must(t, os.RemoveAll(filepath.Join(partial.dir, clicksDir)))
	partial.blind.Store(true)
	partial.start()
	partial.awaitLoss()
	testkit.Eventually(t, "the replica with partial tallies leads", func() bool {
		leader.TransferLeadership()
		return g.leader() == partial
	})
	g.awaitInSync()
	err = partial.Dump(context.WithValue(t.Context(), seeing{}, true), join, io.Discard)
	wantError(t, "the dump", err, state.ErrNoTallies)
}
