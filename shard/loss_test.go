package shard

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func (m *member) status() wire.Status {
	m.group.t.Helper()
	status, err := m.Status(m.group.t.Context())
	testkit.Must(m.group.t, err)
	return status
}

// awaitLoss returns once the replica runs on tallies that it knows to be partial.
func (m *member) awaitLoss() (lostAt time.Time) {
	m.group.t.Helper()
	testkit.Eventually(m.group.t, "it knows of its loss", func() bool {
		return m.state.Health().TalliesPartial && !m.state.Health().TalliesBroken && m.replicaState().Role >= wire.Current
	})
	return m.status().TalliesLostAt
}

func (m *member) acceptLoss() {
	m.group.t.Helper()
	testkit.Must(m.group.t, m.NoteLoss(m.group.t.Context(), wire.LossNote{At: m.awaitLoss(), Accepted: true}))
}

// wantLoss checks that the status and the stats give the same time of a loss, and that the audit log has lost nothing.
func (m *member) wantLoss(lostAt time.Time, partial bool) {
	t := m.group.t
	t.Helper()
	testkit.Equal(t, "partial", m.status().TalliesPartial, partial)
	testkit.Equal(t, "the loss in the status", m.status().TalliesLostAt, lostAt)
	testkit.Equal(t, "the loss in the stats", stats(t, m.replica, wire.StatsQuery{Key: "k", Edges: allTime}).LostAt, lostAt)
	page, err := m.Audit(t.Context(), audit.Query{Limit: 1, Prefixes: cluster.AllPrefixes})
	testkit.Must(t, err)
	testkit.Equal(t, "the loss in the audit log, which is not kept with the clicks", page.LostAt, time.Time{})
	wantAudited(t, m.replica, "k", "k")
}

func TestLossOfClicksOutlastsRestartsAndARecovery(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m, before := g.members[0], time.Now()
	g.putWrites(withEvent(newRecord("k", 1)))
	g.click("k", 3)
	m.stop()
	harmTables(t, filepath.Join(m.dir, clicksDir))
	m.start()
	lostAt := m.awaitLoss()
	testkit.Equal(t, "the loss is dated after the clicks", lostAt.After(before), true)
	testkit.Equal(t, "another replica has them", m.peers().canReplaceTallies(t.Context()), false)
	m.stop()
	testkit.Equal(t, "check finds the loss", slices.Equal(m.findings(), []Part{PartClicks}), true)

	folder, err := cluster.OpenShardFolder(m.dir)
	testkit.Must(t, err)
	testkit.Must(t, Recover(t.Context(), folder, testkit.Logger(t), func(Survivor) error { return nil }))
	testkit.Must(t, folder.Close())
	m.start()
	g.leader()
	m.wantLoss(lostAt, true)

	testkit.Must(t, m.NoteLoss(t.Context(), wire.LossNote{At: lostAt.Add(-time.Hour), Accepted: true}))
	m.wantLoss(lostAt, true) // The admin had seen an earlier loss.
	m.acceptLoss()
	m.stop()
	testkit.Equal(t, "findings once it is accepted", len(m.findings()), 0)
	m.start()
	m.wantLoss(lostAt, false)
}

func TestAcceptedLossIsCopiedToTheOtherReplicas(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.putWrites(withEvent(newRecord("k", 1)))
	g.click("k", 3)
	g.awaitInSync()
	for _, m := range g.members {
		m.stop()
		testkit.Must(t, os.RemoveAll(filepath.Join(m.dir, clicksDir)))
	}
	for _, m := range g.members {
		m.start()
	}
	g.click("k", 2)
	g.awaitInSync()
	lostAt := g.members[0].awaitLoss()
	g.members[0].acceptLoss()
	g.members[1].awaitTallies(2)
	g.awaitInSync()
	g.members[1].wantLoss(lostAt, false)
}

func TestFollowerFindsDamagedTalliesThatNobodyReads(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3, func(_ *member, config *Config) { config.ScrubInterval = time.Hour })
	g.write("k")
	g.click("k", 3)
	g.awaitInSync()
	m := g.follower()
	m.stop()
	// A later table holds the store's state, so that opening the store does not meet the damage.
	m.start()
	g.write("other")
	g.awaitInSync()
	m.stop()
	tables, err := filepath.Glob(filepath.Join(m.dir, clicksDir, "*.sst"))
	testkit.Must(t, err)
	table, err := os.ReadFile(tables[0])
	testkit.Must(t, err)
	table[10] ^= 1
	testkit.Must(t, os.WriteFile(tables[0], table, 0o600))
	m.start()
	testkit.Eventually(t, "it finds the damage", func() bool { return m.state.Figures().DamageFound > 0 })
	m.awaitTallies(3)
}
