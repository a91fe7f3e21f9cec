package shard

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/fsstore"
	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/state"
)

// These four tables exist only in this file. The tests show that a declaration is all that a new kind of data needs.
var (
	// comments has keys of a link and a number.
	comments = table.Declare(table.Table{
		ID: 0xe1, Name: "comments", Format: format.Tables, Placement: table.WithLink, Validate: validateTestRow,
	})
	// deliveries has keys of a date, a name and a prefix. Its rows are kept for a day.
	deliveries = table.Declare(table.Table{
		ID: 0xe2, Name: "deliveries", Format: format.Tables, Placement: table.WithPrefix, Validate: validateTestRow,
		ExpiredBefore: func(now time.Time, _ table.Retention) string {
			return "\xe2" + now.Add(-oneDay).Format(time.DateOnly)
		},
	})
	// profiles and badges have keys of a user and a name.
	profiles = table.Declare(table.Table{
		ID: 0xe3, Name: "profiles", Format: format.Tables, Validate: validateTestRow, User: firstPart,
	})
	badges = table.Declare(table.Table{
		ID: 0xe4, Name: "badges", Format: format.Tables, Mirrored: true, Validate: validateTestRow, User: firstPart,
	})

	testTables = []*table.Table{comments, deliveries, profiles, badges}
)

// farFuture is a date on which a delivery never expires by the real clock.
const farFuture = "2200-01-01"

func validateTestRow(row table.Row) error {
	if string(row.Value) == "malformed" {
		return errors.New("it says that it is malformed")
	}
	return nil
}

func firstPart(row table.Row) string {
	return table.Parts(row.Key)[0]
}

func row(key, value string) table.Row {
	return table.Row{Key: key, Value: []byte(value)}
}

// rowInEachTable returns rows that belong to a link, to that link's prefix and to the user "u1".
func rowInEachTable(link, name, value string) []table.Row {
	return []table.Row{
		row(comments.Key(link, name), value), row(deliveries.Key(farFuture, name, link[:1]), value),
		row(profiles.Key("u1", name), value), row(badges.Key("u1", name), value),
	}
}

func eventAbout(subject string) []audit.Event {
	return []audit.Event{{Act: audit.Act{Kind: "row", Action: "edit"}, Subjects: []string{subject}}}
}

// rememberRows makes writes in a map of rows.
func rememberRows(rows map[string]string, writes []table.Row) {
	for _, write := range writes {
		rows[write.Key] = string(write.Value)
		if len(write.Value) == 0 {
			delete(rows, write.Key)
		}
	}
}

// forgetRows removes the keys that have a start from a map of rows.
func forgetRows(rows map[string]string, start string) {
	maps.DeleteFunc(rows, func(key, _ string) bool { return strings.HasPrefix(key, start) })
}

// writeRows makes each write as a change of its own, since they may be of several prefixes.
func writeRows(t *testing.T, s *replica, writes ...table.Row) {
	t.Helper()
	for _, write := range writes {
		testkit.Must(t, s.ChangeRows(t.Context(), wire.RowChange{Change: table.Change{Write: []table.Row{write}}}))
	}
}

// changeRows sends a change until it is acknowledged, through any change of leader.
func (g *group) changeRows(change table.Change) {
	g.t.Helper()
	testkit.Must(g.t, change.Validate())
	testkit.Eventually(g.t, "a change is taken", func() bool {
		return g.leader().ChangeRows(g.t.Context(), wire.RowChange{Change: change}) == nil
	})
	if change.EraseUser != "" {
		forgetRows(g.rows, profiles.Under(change.EraseUser))
		forgetRows(g.rows, badges.Under(change.EraseUser))
	}
	rememberRows(g.rows, change.Write)
}

func (g *group) writeRows(writes ...table.Row) {
	g.t.Helper()
	for _, write := range writes {
		g.changeRows(table.Change{Write: []table.Row{write}})
	}
}

// storedRows returns the rows that a replica has in the tables of this file, whichever prefix they belong to.
func storedRows(t *testing.T, s *replica) map[string]string {
	t.Helper()
	rows := map[string]string{}
	for _, of := range testTables {
		testkit.Must(t, s.inView(func(view state.View) error {
			return view.Rows(of.Key(), table.After(of.Key()), func(row table.Row) error {
				rows[row.Key] = string(row.Value)
				return nil
			})
		}))
	}
	return rows
}

func wantRows(t *testing.T, s *replica, want map[string]string) {
	t.Helper()
	if got := storedRows(t, s); !maps.Equal(got, want) {
		t.Errorf("node %s has the rows %.60q, want %.60q", s.node, got, want)
	}
}

func mapOfRows(writes ...table.Row) map[string]string {
	rows := map[string]string{}
	rememberRows(rows, writes)
	return rows
}

// backup is the dump of a group's leader.
type backup struct {
	taken time.Time
	dump  []byte
}

func (g *group) backUp() backup {
	g.t.Helper()
	taken := time.Now()
	var dump bytes.Buffer
	testkit.Must(g.t, g.leader().Dump(g.t.Context(), wire.DumpRequest{}, &dump))
	return backup{taken: taken, dump: dump.Bytes()}
}

func (b backup) read(sink wire.DumpSink) error {
	_, err := wire.ReadDump(bufio.NewReader(bytes.NewReader(b.dump)), sink)
	return err
}

// oldRecords returns the backup in the form that a check takes.
func (b backup) oldRecords() *OldRecords {
	type visitor = func(key string, data []byte) error
	begin := func(wire.DumpHeader) error { return nil }
	skip := func(string, []byte) error { return nil }
	return &OldRecords{
		Taken:   b.taken,
		Each:    func(visit visitor) error { return b.read(wire.DumpSink{Begin: begin, Add: visit}) },
		EachRow: func(visit visitor) error { return b.read(wire.DumpSink{Begin: begin, Add: skip, Row: visit}) },
	}
}

// restore stops all members, and starts a new one from a backup. It returns when that one leads.
func (g *group) restore(from backup) *member {
	g.t.Helper()
	for _, m := range g.members {
		m.stop()
	}
	m := &member{group: g, dir: testkit.Dir(g.t)}
	identity, err := cluster.FillFolder(m.dir, cluster.Identity{Cluster: cluster.NewID(), Prefix: "a"}, nil,
		func(folder *cluster.Folder) error {
			return Restore(g.t.Context(), Config{Folder: folder, Logger: testkit.Logger(g.t)}, from.read)
		})
	testkit.Must(g.t, err)
	m.id = identity.Node
	g.mu.Lock()
	g.members = append(g.members, m)
	g.mu.Unlock()
	m.start()
	return g.leader()
}

// harmMiddleOfPack damages the block in the middle of the largest table file of a stopped member's pack.
func (m *member) harmMiddleOfPack() {
	t := m.group.t
	t.Helper()
	var largestPath string
	var largest []byte
	for _, path := range m.packFiles("*.sst") {
		content, err := os.ReadFile(path)
		testkit.Must(t, err)
		if len(content) > len(largest) {
			largestPath = path
			largest = content
		}
	}
	largest[len(largest)/2] ^= 0xff
	testkit.Must(t, os.WriteFile(largestPath, largest, 0o600))
}

// noise returns about 200 bytes of text that cannot be compressed away.
func noise() (text string) {
	for range 8 {
		text += rand.Text()
	}
	return text
}

// writeManyComments stores enough rows to fill nearly all of the pack's blocks.
func (g *group) writeManyComments() {
	g.t.Helper()
	g.write("k")
	var writes []table.Row
	for _, name := range numbered("c", 500) {
		writes = append(writes, row(comments.Key("k", name), noise()))
	}
	g.changeRows(table.Change{Write: writes})
	g.awaitInSync()
}

// cutOnlyVotersLog leaves the log of the group's only voter without any entry that it has now. A restart makes the
// voter forget at once that it was asked to keep its log for another replica's first pull.
func (g *group) cutOnlyVotersLog() {
	g.t.Helper()
	voter := g.leader()
	voter.stop()
	voter.start()
	g.cutLogsPast(voter.state.Applied())
}

func TestRowsAreReplicatedAndPulledByANewReplica(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.write("k")
	g.writeRows(rowInEachTable("k", "kept", "first")...)
	g.writeRows(rowInEachTable("k", "removed", "first")...)
	g.writeRows(rowInEachTable("k", "removed", "")...)
	testkit.Equal(t, "rows", len(g.rows), 4)
	g.check()

	spare := g.startSpare()
	dumps := spare.watchDumps(func() {})
	g.add(spare, false)
	g.check()
	testkit.Equal(t, "dumps", dumps.Load(), 1)
	testkit.Equal(t, "what the new replica has to purge", purgesWaiting(t, spare.replica), 0)
}

func TestPullRemovesAndPurgesWhatWentWhileTheReplicaWasAway(t *testing.T) {
	t.Parallel()
	interval := time.Hour
	g := startGroup(t, 1, func(m *member, config *Config) {
		smallLog(m, config)
		config.purgeInterval = interval
		config.logPurgeDelay = interval
	})
	g.add(g.startSpare(), true)
	g.write("k", "k-erased")
	// The rows that will be removed lie before and after those that are kept.
	for _, name := range []string{"a-removed", "kept", "z-removed"} {
		g.writeRows(rowInEachTable("k", name, "first")...)
	}
	ofErased := []table.Row{row(comments.Key("k-erased", "1"), "secret"), row(profiles.Key("leaver", "1"), "secret")}
	g.writeRows(ofErased...)
	g.flush()
	away := g.follower()
	dumps := away.watchDumps(func() {})
	away.stop()

	g.writeRows(rowInEachTable("k", "a-removed", "")...)
	g.writeRows(rowInEachTable("k", "z-removed", "")...)
	g.writeRows(rowInEachTable("k", "kept", "second")...)
	g.erase("k-erased")
	g.changeRows(table.Change{EraseUser: "leaver"})
	g.cutOnlyVotersLog()
	away.start()
	g.check()
	testkit.Equal(t, "it pulled", dumps.Load() > 0, true)
	// An ordinary compaction may remove the bytes by chance, so this looks at what is due as well.
	testkit.Equal(t, "more than the erased link waits for a purge", purgesWaiting(t, away.replica) > 1, true)
	interval = 10 * time.Millisecond
	for _, m := range g.members {
		m.stop()
		m.start()
	}
	g.awaitHolders("secret", "")
}

func TestRowsAreDumpedAndRestored(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("k")
	g.writeRows(rowInEachTable("k", "1", "backed up")...)
	version := mirrorVersion(t, g.leader().replica)
	restored := g.restore(g.backUp())
	g.check()
	testkit.Equal(t, "the version of the mirror", mirrorVersion(t, restored.replica), version)
}

func TestRowsAreHandedOverWithTheirLinkOrPrefixAndDroppedFromTheRoot(t *testing.T) {
	t.Parallel()
	p := openPair(t)
	put(t, p.root, newRecord("c1", 1))
	ofB := rowInEachTable("b1", "1", "of b")
	staying := slices.Concat(ofB[2:], rowInEachTable("c1", "2", "of c"))
	writeRows(t, p.root, slices.Concat(ofB[:2], staying)...)

	testkit.Must(t, p.setJoin(t.Context(), "first"))
	late := wire.RowChange{Change: table.Change{Write: []table.Row{row(comments.Key("b1", "late"), "of b")}}}
	wantError(t, "a change to a frozen prefix", p.root.ChangeRows(t.Context(), late), wire.ErrFrozen)
	testkit.Must(t, p.takeOver(p.root))
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))
	wantRows(t, p.node, mapOfRows(ofB[:2]...))
	wantRows(t, p.root, mapOfRows(staying...))

	wantError(t, "a change on the old holder", p.root.ChangeRows(t.Context(), late), wire.ErrMoved)
	query := wire.RowQuery{Prefix: 'b', Keys: []string{ofB[0].Key}}
	_, err := p.root.ReadRows(t.Context(), query)
	wantError(t, "a read on the old holder", err, wire.ErrMoved)
	query.Prefix = cluster.Root
	_, err = p.root.ReadRows(t.Context(), query)
	wantError(t, "a read there that names the wrong prefix", err, table.ErrMalformed)
	testkit.Must(t, p.node.ChangeRows(t.Context(), late))
}

func TestRowsAreErasedWithTheirLinkOrUserAndPurged(t *testing.T) {
	t.Parallel()
	eraseLink := func(g *group) { g.erase("k") }
	eraseUser := func(g *group) { g.changeRows(table.Change{EraseUser: "u1"}) }
	for name, c := range map[string]struct {
		keys         []string
		erase        func(*group)
		removedFirst bool
	}{
		"a link":                     {keys: []string{comments.Key("k", "1"), comments.Key("k", "2")}, erase: eraseLink},
		"a link whose rows are gone": {keys: []string{comments.Key("k", "1")}, erase: eraseLink, removedFirst: true},
		"a user":                     {keys: []string{profiles.Key("u1", "1"), badges.Key("u1", "1")}, erase: eraseUser},
		"a user whose rows are gone": {keys: []string{profiles.Key("u1", "1")}, erase: eraseUser, removedFirst: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 2, func(_ *member, config *Config) {
				config.purgeInterval = 10 * time.Millisecond
				config.logPurgeDelay = 10 * time.Millisecond
			})
			// Each flush makes a table file of its own, so the purge of a link's record does not rewrite its rows by chance.
			g.write("k", "k2")
			g.flush()
			// These keys begin as those of the erased link and user do.
			g.writeRows(row(comments.Key("k2", "1"), "public"), row(profiles.Key("u11", "1"), "public"))
			g.flush()
			for _, key := range c.keys {
				g.writeRows(row(key, "secret"))
			}
			g.flush()
			for _, key := range c.keys {
				if c.removedFirst {
					g.writeRows(row(key, ""))
				}
			}
			g.awaitHolders("secret", "log pack")

			c.erase(g)
			testkit.Equal(t, "rows that are left", len(g.rows), 2)
			g.check()
			g.awaitHolders("secret", "")
			for _, m := range g.members {
				testkit.Eventually(t, "nothing waits for a purge", func() bool { return purgesWaiting(t, m.replica) == 0 })
			}
			g.awaitHolders("public", "pack")
		})
	}
}

func TestRowsPastTheirRetentionAreTrimmed(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 2, nil)
	g.write("k")
	old := row(deliveries.Key("2199-12-31", "1", "k"), "old")
	g.writeRows(append(rowInEachTable("k", "1", "recent"), old)...)
	testkit.Must(t, g.leader().jobs.Age(t.Context(), time.Date(2200, 1, 1, 12, 0, 0, 0, time.UTC)))
	g.check()
	testkit.Must(t, g.leader().jobs.Age(t.Context(), time.Date(2200, 1, 2, 12, 0, 0, 0, time.UTC)))
	delete(g.rows, old.Key)
	g.check()
}

// rowFindings returns the names of the tables that the findings are about.
func rowFindings(findings []Finding) string {
	var names []string
	for _, finding := range findings {
		if finding.Part == PartRow {
			names = append(names, finding.Name)
		}
	}
	return strings.Join(names, ", ")
}

// writeBehindTheLog stores rows straight in the pack of a stopped member.
func (m *member) writeBehindTheLog(rows ...table.Row) {
	t := m.group.t
	t.Helper()
	store, err := fsstore.Open(m.dir, fsstore.Options{LooseLimit: fsstore.NeverPack, Logger: testkit.Logger(t)})
	testkit.Must(t, err)
	for _, row := range rows {
		testkit.Must(t, store.WriteRows([]fsstore.Row{fsstore.Row(row)}))
	}
	testkit.Must(t, store.Close())
}

func TestCheckReportsMalformedRows(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, nil)
	g.write("k")
	g.writeRows(rowInEachTable("k", "1", "sound")...)
	m := g.leader()
	m.stop()
	testkit.Equal(t, "findings before the harm", len(m.findings()), 0)
	m.writeBehindTheLog(rowInEachTable("k", "2", "malformed")...)
	findings, err := m.runCheck(false)
	testkit.Must(t, err)
	testkit.Equal(t, "tables", rowFindings(findings), "comments, deliveries, profiles, badges")
}

func TestCheckReportsRowsInADamagedBlock(t *testing.T) {
	t.Parallel()
	for want, fill := range map[string]func(*group, *member){
		"comments": func(g *group, m *member) {
			g.writeManyComments()
			m.stop()
		},
		"the replica's own notes": func(_ *group, m *member) {
			m.stop()
			var notes []table.Row
			for range 500 {
				notes = append(notes, row("=purge/"+noise(), "\x01"))
			}
			m.writeBehindTheLog(notes...)
		},
	} {
		g := startGroup(t, 1, nil)
		m := g.leader()
		fill(g, m)
		m.harmMiddleOfPack()
		findings, err := m.runCheck(false)
		testkit.Must(t, err)
		testkit.Equal(t, fmt.Sprint("the table in ", findings), rowFindings(findings), want)
	}
}

// A pull reads the replica's own rows, in order to remove those that the dump lacks.
func TestDamagedBlockOfRowsHoldsUpNoPull(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1, smallLog)
	g.add(g.startSpare(), true)
	g.writeManyComments()
	away := g.follower()
	away.stop()
	away.harmMiddleOfPack()
	g.cutOnlyVotersLog()
	away.start()
	g.check()
	_, err := os.Stat(filepath.Join(away.dir, packDir+asideSuffix))
	wantError(t, "the damaged pack", err, os.ErrNotExist)
}
