package shard

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/format"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

// slowPackDisk is the real disk, on which the pack cannot finish a sync until a channel is closed.
type slowPackDisk struct {
	disk.Real
	goOn chan struct{}
}

func (d *slowPackDisk) Pebble() vfs.FS {
	return errorfs.Wrap(d.Real.Pebble(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpCreate && filepath.Base(filepath.Dir(op.Path)) == packDir && filepath.Ext(op.Path) == ".sst" {
			<-d.goOn
		}
		return nil
	}))
}

// stopAsFormat1 stops the member, and stores an audit event for each subject with its clicks, as format 1 did.
func (m *member) stopAsFormat1(subjects ...string) {
	t := m.group.t
	t.Helper()
	testkit.Must(t, m.state.Log().Update(func(saved *journal.State) { saved.Migrated = false }))
	m.stop()
	db, err := tallies.Open(filepath.Join(m.dir, clicksDir), disk.StoreOptions{Disk: &disk.Real{}, Logger: testkit.Logger(t)})
	testkit.Must(t, err)
	yesterday := time.Now().Add(-oneDay).UnixMicro()
	for i, subject := range subjects {
		key := table.AuditKey(audit.NewID(yesterday+int64(i), 'k'))
		testkit.Must(t, db.Fill(func(w *tallies.Writer) error { return w.Set([]byte(key), eventAbout(subject)[0].Encode()) }))
	}
	testkit.Must(t, errors.Join(db.Sync(), db.Close()))
}

func TestReplicaServesAndShowsItsProgressWhileItMigrates(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	m := g.leader()
	testkit.Equal(t, "the migration of a new folder", m.status().Migration, nil)
	m.stopAsFormat1("old1", "old2", "old3")
	slow := &slowPackDisk{goOn: make(chan struct{})}
	finish := sync.OnceFunc(func() { close(slow.goOn) })
	defer finish()
	g.configure = func(of *member, config *Config) {
		if of == m {
			config.disk = slow
		}
	}
	m.start()
	testkit.Eventually(t, "the status shows how far the migration has come", func() bool {
		status, err := m.remote().Status(t.Context())
		testkit.Must(t, err)
		return status.Migration != nil && *status.Migration == wire.Migration{Step: "moving the audit log", Done: 3, Total: 3}
	})

	g.putWrites(withEvent(newRecord("k", 1)))
	g.click("k", 2)
	spare := g.startSpare()
	g.add(spare, true)
	g.check()
	for _, each := range g.members {
		wantAudited(t, each.replica, "k", "k old3 old2 old1")
	}
	testkit.Equal(t, "the migration of the replica that pulled", spare.status().Migration, nil)

	finish()
	testkit.Eventually(t, "the migration ends", func() bool { return m.status().Migration == nil })
	wantAudited(t, m.replica, "k", "k old3 old2 old1")
}

func TestLogEntryOfALaterFormatStopsWritesAndIsNoDamage(t *testing.T) {
	t.Parallel()
	later := cluster.Catalog{Version: cluster.Version{Revision: 2}, Format: format.Latest + 1}
	record, err := later.Record()
	testkit.Must(t, err)
	laterCatalog, err := record.Encode()
	testkit.Must(t, err)
	for name, commands := range map[string]state.Commands{
		"a command":         append(wire.AppendField(nil, "unknown"), 0, 0, 0),
		"a row of a table":  state.Commands{}.SetRow(row("\xefkey", "text")),
		"a trim of a table": state.Commands{}.Trim("\xefkey"),
		"a catalog":         state.Commands{}.Write(cluster.CatalogKey, nil, laterCatalog, false),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 1, nil)
			g.write("k")
			m := g.leader()
			err := m.Commit(t.Context(), nil, func(state.View) (state.Commands, error) { return commands, nil })
			wantError(t, "the write", err, wire.ErrUnavailable)
			for range 2 {
				testkit.Eventually(t, "the replica stops", func() bool { return m.supervisor.trouble() != nil })
				wantError(t, "its trouble", m.supervisor.trouble(), format.ErrTooNew)
				testkit.Equal(t, "the status says what to do", strings.Contains(m.status().Trouble, "upgrade shortring"), true)
				testkit.Equal(t, "the health of its stores", m.state.Health(), state.Health{})
				testkit.Equal(t, "findings of damage", m.state.Figures().DamageFound, 0)
				g.wantAcknowledged(m)
				m.stop()
				findings, err := m.runCheck(false)
				wantError(t, "a check", err, format.ErrTooNew)
				testkit.Equal(t, "what it finds", fmt.Sprint(findings), "[]")
				m.start()
			}
		})
	}
}

func TestCatalogKeepsMembersThatThisReleaseDoesNotKnow(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	root := g.leader().remote()
	record, err := wire.Get(t.Context(), root, cluster.CatalogKey)
	testkit.Must(t, err)
	record.Revision++
	record.Content = []byte(strings.NewReplacer(
		`"revision":1`, `"revision":2,"teams":{"red":1}`, `"state":"open"`, `"state":"open","weight":7`,
	).Replace(string(record.Content)))
	_, err = wire.Put(t.Context(), root, record)
	testkit.Must(t, err)
	wantKept := func(after string) {
		t.Helper()
		stored, err := wire.Get(t.Context(), g.leader(), cluster.CatalogKey)
		testkit.Must(t, err)
		testkit.Equal(t, "the catalog is written anew by "+after, stored.Revision > record.Revision, true)
		record = stored
		for _, member := range []string{`"teams":{"red":1}`, `"weight":7`} {
			testkit.Equal(t, member+" is kept through "+after, strings.Contains(string(stored.Content), member), true)
		}
	}
	g.change(func(entry *cluster.Prefix) { entry.KeepOpen = true })
	wantKept("a change")
	g.restore(g.backUp())
	wantKept("a restore")
}
