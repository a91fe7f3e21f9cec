package shard

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"shortring/internal/audit"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// manyEvents is enough audit events to fill nearly all of the pack's blocks.
const manyEvents = 500

// writeManyEvents stores the link "k", with events that each take a row of their own.
func (g *group) writeManyEvents() {
	g.t.Helper()
	write := wire.Write{Record: newRecord("k", 1)}
	for _, subject := range numbered("k", manyEvents) {
		act := audit.Act{Kind: "link", Action: "edit", Fields: noise()}
		write.Audit = append(write.Audit, audit.Event{Act: act, Subjects: []string{subject}})
	}
	g.putWrites(write)
	g.awaitInSync()
}

// auditLostAt returns the time before which the replica says that its audit log may lack events.
func auditLostAt(t *testing.T, s *replica) time.Time {
	t.Helper()
	page, err := s.Audit(t.Context(), audit.Query{Limit: 1, Prefixes: "k"})
	testkit.Must(t, err)
	return page.LostAt
}

func TestAuditLogSurvivesTheLossOfTheClicks(t *testing.T) {
	t.Parallel()
	for name, harm := range tallyHarms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 1, nil)
			g.putWrites(withEvent(newRecord("k", 1)))
			g.click("k", 3)
			m := g.leader()
			m.stop()
			harm(t, filepath.Join(m.dir, clicksDir))
			m.start()
			m.awaitLoss()
			g.putWrites(withEvent(newRecord("k2", 1)))
			wantAudited(t, m.replica, "k", "k2 k")
			testkit.Equal(t, "the loss in the audit log", auditLostAt(t, m.replica), time.Time{})

			restored := g.restore(g.backUp())
			wantAudited(t, restored.replica, "k", "k2 k")
			testkit.Equal(t, "the loss after a restore", auditLostAt(t, restored.replica), time.Time{})
		})
	}
}

func TestDamagedBlockOfTheAuditLogIsReplacedFromAPeer(t *testing.T) {
	t.Parallel()
	for name, scrubInterval := range map[string]time.Duration{"found by the scrub": time.Hour, "found by a read": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 3, func(_ *member, config *Config) { config.ScrubInterval = scrubInterval })
			g.writeManyEvents()
			m := g.follower()
			dumps := m.watchDumps(func() {})
			m.stop()
			m.harmMiddleOfPack()
			m.start()
			if scrubInterval == 0 {
				_, err := m.Audit(t.Context(), audit.Query{Limit: manyEvents, Prefixes: "k"})
				wantError(t, "reading the damaged block", err, wire.ErrUnreadable)
			}
			testkit.Eventually(t, "it has pulled", func() bool { return dumps.Load() > 0 && !m.status().PackDamaged })
			g.check()
			testkit.Equal(t, "events", len(auditLog(t, m.replica, "k")), manyEvents)
			testkit.Equal(t, "the loss in the audit log", auditLostAt(t, m.replica), time.Time{})
		})
	}
}

func TestOnlyReplicaSalvagesItsAuditLogAndTakesTheRestFromABackup(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.writeManyEvents()
	revoked := row(badges.Key("u1", "revoked"), "text")
	g.writeRows(revoked)
	old := g.backUp()
	g.writeRows(table.Row{Key: revoked.Key})
	g.putWrites(withEvent(newRecord("k-later", 1)))
	m := g.leader()
	all := auditLog(t, m.replica, "k")
	m.stop()
	m.harmMiddleOfPack()

	findings, err := m.runCheck(true)
	testkit.Must(t, err)
	testkit.Equal(t, "the table that has lost rows", rowFindings(findings), table.Audit.Name)
	unrepaired := slices.ContainsFunc(findings, func(finding Finding) bool { return !finding.Repaired })
	testkit.Equal(t, fmt.Sprint("some finding is not repaired: ", findings), unrepaired, false)
	m.start()
	g.check()
	if left := len(auditLog(t, m.replica, "k")); left >= len(all) || left < len(all)*3/4 {
		t.Errorf("%d of %d events are left, want all but those of one block", left, len(all))
	}
	testkit.Equal(t, "the audit log says that it has lost events", auditLostAt(t, m.replica).After(old.taken), true)
	testkit.Equal(t, "any router's copy outranks the mirror", mirrorVersion(t, m.replica).Revision, 1)

	m.stop()
	findings, err = checkFolder(t, m.dir, CheckOptions{Repair: true, Backup: old.oldRecords()})
	testkit.Must(t, err)
	testkit.Equal(t, "findings", fmt.Sprint(findings), "[]")
	m.start()
	g.check() // The revoked badge has not come back.
	testkit.Equal(t, "all events are back", slices.Equal(auditLog(t, m.replica, "k"), all), true)
}
