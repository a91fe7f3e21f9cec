package shard

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/fsstore"
	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/powercut"
)

var (
	powerCuts = flag.Int("cuts", 50, "the least number of simulated power cuts")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first run of power cuts")
)

// cutsPerRun is how many cuts one seed makes, at the least.
const cutsPerRun = 14

// opsIn is about how many operations each phase has, or how many are worth waiting for in one that repeats.
var opsIn = map[phase]int{
	inFirstStart: 150, inCreate: 80, inEdit: 80, inCheckpoint: 80, inRotation: 12, inPacking: 60, inRecovery: 90,
	inPull: 300, inPullEnd: 80, inInstall: 8, inReplay: 60, inAllVoters: 120,
}

// Each seed takes one prefix from its first start to three voters, and cuts the
// power in every phase on the way. The seed fixes the writes, the settings, the
// operation that each cut comes at and the damage, but not how goroutines interleave.
func TestPowerCutsLoseNoAcknowledgedWrite(t *testing.T) {
	var mu sync.Mutex
	landed, total := map[phase]int{}, 0
	t.Cleanup(func() {
		// Printed, so that make torture shows it without the replicas' logs.
		for _, in := range slices.Sorted(maps.Keys(opsIn)) {
			fmt.Printf("%4d cuts in: %s\n", landed[in], in)
			if landed[in] == 0 {
				t.Errorf("no cut came in: %s", in)
			}
		}
		fmt.Printf("%4d cuts in all\n", total)
		if total < *powerCuts {
			t.Errorf("want %d cuts", *powerCuts)
		}
	})
	for i := range (*powerCuts + cutsPerRun - 1) / cutsPerRun {
		seed := *firstSeed + uint64(i)
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			defer func() {
				if t.Failed() {
					t.Logf("seed %d failed; to run it again: go test ./shard -run PowerCuts -count=10 -seed=%[1]d -cuts=%d", seed, cutsPerRun)
				}
			}()
			newPowerRun(t, seed, func(in phase) {
				mu.Lock()
				defer mu.Unlock()
				landed[in]++
				total++
			}).run()
		})
	}
}

// powerRun is the life of one prefix.
type powerRun struct {
	*group
	random  *rand.Rand
	count   func(phase)
	boxes   map[*member]*box
	writers []*cutWriter
	founder *member
	router  mirror.Copy
	// mustPack rules out the loose limits at which the next start would pack nothing.
	mustPack bool
	// syncsFileByFile is set for every other seed.
	syncsFileByFile bool
}

func newPowerRun(t *testing.T, seed uint64, count func(phase)) *powerRun {
	t.Helper()
	r := &powerRun{random: rand.New(rand.NewPCG(seed, 0)), count: count, boxes: map[*member]*box{}, syncsFileByFile: seed%2 == 0}
	r.group = &group{t: t, configure: r.configure, clicked: map[string]int64{}}
	for i := range uint64(3) {
		r.writers = append(r.writers, &cutWriter{
			random: rand.New(rand.NewPCG(seed, 1+i)), acknowledged: map[string]link.Record{},
			rows: map[string]string{}, sender: clicks.Sender(i),
		})
	}
	return r
}

func (r *powerRun) run() {
	r.cut(inFirstStart, r.cutFirstStart)
	r.startFounder()
	r.compare()

	amidWrites := r.shuffled(inCreate, inEdit, inCheckpoint, inCheckpoint, inRotation, inPacking)
	cutTwice := r.random.IntN(len(amidWrites))
	r.writeUntil(inNoPhase, "there is something to lose", r.founder.appliedPast(10))
	for i, in := range amidWrites {
		r.cut(in, func(nth int) bool { return r.cutWrites(in, nth) })
		if i == cutTwice {
			r.cut(inRecovery, func(nth int) bool { return r.cutRecovery(r.founder, nth) })
		}
		r.startAll()
		r.compare()
	}

	// The founder stays the only voter, so that writes go on while the others are away.
	var replica *member
	for i, in := range r.shuffled(inPull, inPullEnd, inInstall, inReplay) {
		if i%2 == 0 {
			replica = r.startSpare()
		}
		r.cut(in, func(nth int) bool { return r.cutCatchUp(replica, in, nth) })
		r.startAll()
		r.compare()
	}

	r.change(func(entry *cluster.Prefix) {
		entry.Nodes = entry.Replicas()
		entry.ReadOnly = nil
	})
	r.awaitInSync()
	r.cut(inAllVoters, r.cutAllVoters)
	r.cut(inRecovery, func(nth int) bool { return r.cutRecovery(r.members[r.random.IntN(len(r.members))], nth) })
	r.startAll()
	r.compare()
}

func (r *powerRun) shuffled(phases ...phase) []phase {
	r.random.Shuffle(len(phases), func(i, j int) { phases[i], phases[j] = phases[j], phases[i] })
	return phases
}

// configure draws new settings at each start, so that links lie in both tiers and move between them.
func (r *powerRun) configure(m *member, config *Config) {
	if r.boxes[m] == nil {
		r.boxes[m] = &box{}
	}
	r.boxes[m].plugIn(m, config)
	r.boxes[m].disk.SyncsFileByFile = r.syncsFileByFile
	limits := []int64{4, 12, 0, 1000, fsstore.NeverPack}
	if r.mustPack {
		limits = limits[:2]
	}
	config.LooseLimit = &limits[r.random.IntN(len(limits))]
	config.CheckpointBytes = 2 << 10 << r.random.IntN(4)
	config.ReserveBytes = 16 << 10 // it also bounds the log that is kept for a replica that is away
}

// cut draws an operation of a phase. If the phase is over before that, it tries again with an earlier one.
func (r *powerRun) cut(in phase, try func(nth int) (landed bool)) {
	r.t.Helper()
	for nth := 1 + r.random.IntN(opsIn[in]); nth > 0; nth /= 2 {
		r.t.Logf("the power is to go at operation %d of: %s", nth, in)
		if try(nth) {
			r.count(in)
			return
		}
	}
	r.t.Fatalf("no operation is made in: %s", in)
}

// restore stops what is left running of a replica that has lost its power, and gives that back.
func (r *powerRun) restore(m *member) {
	r.t.Helper()
	if m.replica != nil {
		m.stop()
	}
	testkit.Must(r.t, r.boxes[m].restore(r.random))
}

func (r *powerRun) startAll() {
	r.t.Helper()
	for _, m := range r.members {
		if m.replica == nil {
			m.start()
		}
	}
}

// cutFirstStart does not use the group's start, since Open may fail here.
func (r *powerRun) cutFirstStart(nth int) bool {
	m := &member{group: r.group, dir: testkit.Dir(r.t)}
	folder, err := cluster.OpenFolder(m.dir)
	testkit.Must(r.t, err)
	testkit.Must(r.t, folder.Found())
	m.id = folder.Identity.Node
	r.founder = m
	r.members = []*member{m}

	logger := testkit.Logger(r.t)
	config := Config{Folder: folder, Catalog: cluster.OpenCopy(folder, logger), Logger: logger, Metrics: prometheus.NewRegistry()}
	r.configure(m, &config)
	b := r.boxes[m]
	b.enter(inFirstStart)
	b.arm(inFirstStart, nth)
	s, err := openReplica(r.t.Context(), config)
	if err == nil {
		err = errors.Join(r.found(s), s.Close())
	}
	testkit.Must(r.t, folder.Close())
	if !b.disarm() {
		testkit.Must(r.t, err)
		return false
	}
	r.restore(m)
	return true
}

// found writes the first catalog when the daemon would.
func (r *powerRun) found(s *replica) error {
	if !s.Fresh() || s.catalog.Current() != nil {
		return nil
	}
	return wire.WriteCatalog(r.t.Context(), s, cluster.NewCatalog(s.node))
}

func (r *powerRun) startFounder() {
	r.t.Helper()
	r.founder.start()
	testkit.Must(r.t, r.found(r.founder.replica))
	if r.founder.catalog.Current() == nil {
		r.t.Fatal("the founder has no catalog, and may not write one")
	}
}

func (r *powerRun) cutWrites(in phase, nth int) bool {
	b := r.boxes[r.founder]
	work := in
	b.enter(in)
	if in != inCreate && in != inEdit {
		b.enter(inCreate)
		work = inNoPhase
	}
	if in == inPacking {
		r.mustPack = true
		r.founder.stop()
		r.founder.start()
		r.mustPack = false
	}
	b.arm(in, nth)
	r.writeUntil(work, "the power goes", func() bool { return !b.disk.On() })
	r.restore(r.founder)
	return true
}

// cutRecovery starts a replica that has lost its power, and cuts that again.
func (r *powerRun) cutRecovery(m *member, nth int) bool {
	b := r.boxes[m]
	b.enter(inRecovery)
	b.arm(inRecovery, nth)
	err := m.tryOpen()
	if err == nil {
		m.BeginDuties()
	} else if !errors.Is(err, powercut.ErrNoPower) {
		r.t.Fatal(err)
	}
	landed := b.disarm()
	b.disk.Cut()
	r.restore(m)
	return landed
}

// cutCatchUp has a replica pull while writes go on: as a newcomer, or after the log has left it behind.
func (r *powerRun) cutCatchUp(m *member, in phase, nth int) bool {
	b := r.boxes[m]
	newcomer := !r.founder.entry().Has(m.id)
	if !newcomer {
		r.leaveBehind(m)
	}
	b.enter(inPull)
	b.arm(in, nth)
	if newcomer {
		r.add(m, true)
	} else {
		m.start()
	}
	// Catching up ends with an entry that was written after the replica came into the group.
	var goal uint64
	ended := func() bool {
		if goal == 0 && m.replicaState().Role == wire.Current {
			goal = r.founder.state.Applied() + 1
		}
		return !b.disk.On() || goal > 0 && m.state.Applied() >= goal
	}
	// In bursts, since a replica that is no faster than its leader never catches up with writers that never rest.
	testkit.Eventually(r.t, "the power goes, or the replica has caught up", func() bool {
		burstIsOver := r.founder.appliedPast(200)
		r.writeUntil(inNoPhase, "a burst is written", func() bool { return ended() || burstIsOver() })
		written := r.founder.state.Applied()
		testkit.Eventually(r.t, "the power goes, or the replica has the burst", func() bool { return ended() || m.state.Applied() >= written })
		return ended()
	})
	if !b.disarm() {
		return false
	}
	r.restore(m)
	return true
}

func (r *powerRun) leaveBehind(m *member) {
	r.t.Helper()
	m.stop()
	// A restart makes the founder forget that it was asked to keep its log for the last pull.
	r.founder.stop()
	r.founder.start()
	reached := r.founder.state.Applied()
	r.writeUntil(inNoPhase, "the log has moved on", func() bool { return r.founder.state.Saved().Snapshots[0].Applied > reached })
}

func (r *powerRun) cutAllVoters(nth int) bool {
	all := r.members
	r.random.Shuffle(len(all), func(i, j int) {
		r.mu.Lock()
		defer r.mu.Unlock()
		all[i], all[j] = all[j], all[i]
	})
	b := r.boxes[all[0]]
	b.enter(inAllVoters)
	b.arm(inAllVoters, nth, r.boxes[all[1]], r.boxes[all[2]])
	r.writeUntil(inNoPhase, "the power goes", func() bool { return !b.disk.On() })
	for _, m := range all {
		m.stop()
	}
	for _, m := range all {
		r.restore(m)
	}
	return true
}

func (m *member) appliedPast(entries uint64) func() bool {
	goal := m.state.Applied() + entries
	return func() bool { return m.state.Applied() > goal }
}

// writeUntil creates, edits, or with no phase does both.
func (r *powerRun) writeUntil(work phase, what string, done func() bool) {
	r.t.Helper()
	var voters []*replica
	for _, m := range r.reachable() {
		if slices.Contains(r.founder.entry().Nodes, m.id) {
			voters = append(voters, m.replica)
		}
	}
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	powerOn := r.boxes[r.founder].disk.On
	for _, w := range r.writers {
		running.Go(func() {
			if err := w.run(ctx, voters, work, powerOn); err != nil {
				r.t.Error(err)
			}
		})
	}
	testkit.Eventually(r.t, what, func() bool { return r.t.Failed() || done() })
	if r.t.Failed() {
		r.t.FailNow()
	}
}

// compare checks that every replica holds just what the writers have had acknowledged.
func (r *powerRun) compare() {
	r.t.Helper()
	r.change(func(*cluster.Prefix) {}) // it waits for all earlier writes, so none lands later
	r.awaitInSync()
	r.want = map[string]link.Record{}
	r.rows = map[string]string{}
	for _, w := range r.writers {
		w.learnOutcome(r.t, r.leader().replica)
		maps.Copy(r.rows, w.rows)
		maps.Copy(r.want, w.acknowledged)
		r.tally(w.batch()) // whether or not it was counted before the cut
		w.batches++
		r.clicked[w.clickedKey()] = w.batches
	}
	for _, m := range r.members {
		r.compareStore(m)
		r.compareAudit(m)
		r.compareMirror(m)
		b := r.boxes[m]
		b.mu.Lock()
		testkit.Equal(r.t, "the indexes or the tallies were replaced, which no cut should call for", b.rebuilt, false)
		b.mu.Unlock()
	}
	if !r.t.Failed() {
		r.check()
	}
	if r.t.Failed() {
		r.t.FailNow()
	}
}

// compareAudit wants one entry for each revision of a record, and one for each change of rows.
func (r *powerRun) compareAudit(m *member) {
	r.t.Helper()
	entries := map[string]uint64{}
	for _, entry := range auditLog(r.t, m.replica, "aks") {
		entries[entry.Subject]++
	}
	for _, w := range r.writers {
		testkit.Equal(r.t, "entries of the audit log for "+w.name(), entries[w.name()], w.changes)
		delete(entries, w.name())
	}
	for key, record := range r.want {
		testkit.Equal(r.t, "entries of the audit log for "+key, entries[key], record.Revision)
	}
	testkit.Equal(r.t, "keys in the audit log", len(entries), len(r.want))
}

// compareMirror brings a router's copy up to date from the replica, and wants it to have the acknowledged rows.
// The copy lasts through all cuts, so a version that a cut had taken back or used twice would leave it wrong.
func (r *powerRun) compareMirror(m *member) {
	r.t.Helper()
	fetchMirror(r.t, m, &r.router)
	testkit.Equal(r.t, "a router's version", r.router.Current().Version, mirrorVersion(r.t, m.replica))
	wantMirrored(r.t, &r.router, r.rows)
}

// compareStore wants each acknowledged record byte for byte, and no other.
func (r *powerRun) compareStore(m *member) {
	r.t.Helper()
	missing := maps.Clone(r.want)
	for key, data := range storedRecords(r.t, m.replica) {
		want, err := missing[key].Encode()
		testkit.Must(r.t, err)
		delete(missing, key)
		if !bytes.Equal(data, want) && key != cluster.CatalogKey {
			r.t.Errorf("node %s has %s as %q, and it was acknowledged as %q", m.id, key, data, want)
		}
	}
	if len(missing) > 0 {
		r.t.Errorf("node %s has lost %v", m.id, slices.Sorted(maps.Keys(missing)))
	}
}
