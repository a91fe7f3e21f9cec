package shard

import (
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/clock"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

const oneYear = 365 * oneDay

// fakeClocks are a machine's own, plus what a test adds.
type fakeClocks struct {
	// jump moves the system's clock alone, and passed moves the monotonic one too.
	jump, passed atomic.Int64
}

func (c *fakeClocks) source() clock.Source {
	system := clock.System()
	return func() (time.Time, time.Duration) {
		wall, monotonic := system()
		passed := time.Duration(c.passed.Load())
		return wall.Add(time.Duration(c.jump.Load()) + passed), monotonic + passed
	}
}

// agedGroup has an audit entry, a click, a link that expires in a month, and one that expired long ago.
type agedGroup struct {
	*group
	clocks map[*member]*fakeClocks
}

func startAgedGroup(t *testing.T, voters int) agedGroup {
	t.Helper()
	g := agedGroup{clocks: map[*member]*fakeClocks{}}
	g.group = startGroup(t, voters, func(m *member, config *Config) {
		if g.clocks[m] == nil {
			g.clocks[m] = &fakeClocks{}
		}
		config.clock = g.clocks[m].source()
		config.KeepExpired = keptExpired
		config.AuditRetention = oneYear
		config.ClickRetention = 5 * oneYear
	})
	g.putWithEvent(expiredFor("live", -30*oneDay))
	g.click("live", 3)
	g.awaitInSync()
	return g
}

func (g agedGroup) putWithEvent(record link.Record) {
	g.t.Helper()
	events := []audit.Event{{Act: audit.Act{Kind: "link", Action: "create"}, Subjects: []string{record.Key}}}
	testkit.Eventually(g.t, "a write is taken", func() bool {
		_, err := wire.PutOne(g.t.Context(), g.leader(), wire.Write{Record: record, Bulk: true, Audit: events})
		return err == nil
	})
}

// restart starts a replica again with its clock off by so much. meanwhile may change its folder.
func (g agedGroup) restart(m *member, jump time.Duration, meanwhile func(clockPath string)) {
	m.stop()
	if meanwhile != nil {
		meanwhile(filepath.Join(m.dir, clockFile))
	}
	g.clocks[m].jump.Store(int64(jump))
	m.start()
}

// age has the leader do its duties once, and returns when they have had their effect.
func (g agedGroup) age() {
	g.t.Helper()
	leader := g.leader()
	testkit.Eventually(g.t, "the duties are done", func() bool {
		_, err := leader.jobs.Sweep(g.t.Context())
		return err == nil && leader.jobs.Age(g.t.Context(), leader.SafeTime(g.t.Context())) == nil
	})
}

// wantKept says whether the link, its first audit entry, its hour of clicks and their sender are all there, or all gone.
func (g agedGroup) wantKept(kept bool) {
	t, leader := g.t, g.leader()
	t.Helper()
	record, err := peek(t, leader.replica, "live")
	testkit.Must(t, err)
	testkit.Equal(t, "the link is kept", record.State == link.Active, kept)
	created := slices.ContainsFunc(auditLog(t, leader.replica, "l"), func(entry audit.Entry) bool { return entry.Action == "create" })
	testkit.Equal(t, "the audit entry is kept", created, kept)
	testkit.Must(t, leader.inView(func(view state.View) error { return view.AgeTallies(t.Context()) }))
	var hours, senders int
	testkit.Must(t, leader.readTallies(func(r *tallies.Reader) error {
		return r.Rows("l", func(key, _ []byte) error {
			switch {
			case !tallies.OfLink(key):
				senders++
			case key[len(key)-1] == 'h':
				hours++
			}
			return nil
		})
	}))
	testkit.Equal(t, "the hour is kept", hours == 1, kept)
	testkit.Equal(t, "the sender is kept", senders == 1, kept)
}

func TestNothingIsDestroyedByAClockThatHasJumped(t *testing.T) {
	const jump = 6 * oneYear
	for name, begin := range map[string]func(agedGroup, *member){
		"at a start":    func(g agedGroup, m *member) { g.restart(m, jump, nil) },
		"while it runs": func(g agedGroup, m *member) { g.clocks[m].jump.Store(int64(jump)) },
		"with the saved time removed": func(g agedGroup, m *member) {
			g.restart(m, jump, func(path string) { testkit.Must(g.t, os.Remove(path)) })
		},
		"in a folder of an earlier release": func(g agedGroup, m *member) {
			testkit.Must(g.t, m.state.Log().Update(func(saved *journal.State) { saved.Covered = false }))
			g.restart(m, jump, func(path string) { testkit.Must(g.t, os.Remove(path)) })
			testkit.Equal(g.t, "the clock is doubted", m.status().ClockDoubted, true)
		},
		"with the saved time damaged": func(g agedGroup, m *member) {
			g.restart(m, jump, func(path string) { testkit.Must(g.t, os.WriteFile(path, []byte("{"), 0o600)) })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startAgedGroup(t, 1)
			m := g.members[0]
			begin(g, m)
			g.putWithEvent(newRecord("wrongly-dated", 1))
			g.age()
			g.wantKept(true)
			g.restart(m, jump, nil) // What it wrote by that clock is no proof of it.
			g.age()
			g.wantKept(true)
			g.restart(m, jump, func(path string) { testkit.Must(t, os.Remove(path)) })
			g.age()
			g.wantKept(true)
		})
	}
}

func TestClockThatIsPutRightLeavesNoTrace(t *testing.T) {
	t.Parallel()
	g := startAgedGroup(t, 1)
	m := g.members[0]
	g.restart(m, oneYear, nil)
	testkit.Equal(t, "the wrong clock is doubted", m.status().ClockDoubted, true)
	early := newRecord("early", 1)
	early.Created = link.Stamp(time.Now().Add(25 * 400 * time.Hour)) // It is counted in the same place as this hour.
	g.putWithEvent(early)

	g.clocks[m].jump.Store(0)
	testkit.Equal(t, "the right clock is doubted", m.status().ClockDoubted, false)
	due := expiredFor("due", 31*oneDay)
	due.Created = link.Stamp(time.Now())
	g.putWithEvent(due)
	testkit.Equal(t, "the next audit entry is dated in the future", auditLog(t, m.replica, "d")[0].At.ID.Time().After(time.Now().Add(time.Minute)), false)
	testkit.Equal(t, "links made in the last day", m.status().LinksPerDay, 1)
	g.age()
	record, err := peek(t, m.replica, "due")
	testkit.Must(t, err)
	testkit.Equal(t, "the link that is due is swept", record.Swept, true)
	g.wantKept(true)
}

func TestNodeThatWasOffForYearsCatchesUpByItself(t *testing.T) {
	t.Parallel()
	g := startAgedGroup(t, 1)
	m := g.members[0]
	for range clock.Probation / oneDay {
		g.restart(m, 6*oneYear, nil)
		g.age()
		g.wantKept(true)
		g.clocks[m].passed.Add(int64(oneDay))
	}
	g.age()
	g.wantKept(false)
	testkit.Equal(t, "the clock is doubted", m.status().ClockDoubted, false)
}

func TestNewLeaderBelievesItsClockOnlyAsFarAsAnotherReplicaDoes(t *testing.T) {
	t.Parallel()
	g := startAgedGroup(t, 2)
	wrong := g.follower()
	other := g.leader()
	g.restart(wrong, 6*oneYear, nil)
	testkit.Eventually(t, "the replica with the wrong clock leads", func() bool {
		other.TransferLeadership()
		return g.leader() == wrong
	})
	g.age()
	g.wantKept(true)

	g.clocks[other].passed.Store(int64(6 * oneYear)) // So the clock was right, and its node was off for so long.
	testkit.Eventually(t, "it learns the time", func() bool { return !wrong.timekeeper.read(t.Context()).Doubted() })
	g.age()
	g.wantKept(false)
}

func TestOneReplicasWrongClockNeverOutweighsTheOthers(t *testing.T) {
	t.Parallel()
	g := startAgedGroup(t, 3)
	for _, m := range g.members {
		testkit.Eventually(t, "a new replica has learned the time", func() bool { return !m.timekeeper.read(t.Context()).Lags() })
	}
	wrong := g.leader()
	runFor := func(span time.Duration) {
		for _, clocks := range g.clocks {
			clocks.passed.Add(int64(span))
		}
	}
	g.clocks[wrong].jump.Store(int64(6 * oneYear))
	for range 8 {
		wrong.timekeeper.read(t.Context())
		runFor(oneDay)
	}
	testkit.Equal(t, "the clock is still doubted", wrong.status().ClockDoubted, true)

	runFor(8 * oneDay) // It asks nobody meanwhile, as if it were cut off.
	testkit.Equal(t, "the clock is still doubted", wrong.status().ClockDoubted, false)
	if safe := wrong.SafeTime(t.Context()); safe.After(time.Now().Add(17 * oneDay)) {
		t.Errorf("it would destroy what is old by %v", safe)
	}
}
