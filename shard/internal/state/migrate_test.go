package state

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/powercut"
	"shortring/shard/internal/tallies"
)

const (
	// oldEvents is how many audit events the folders of format 1 have.
	oldEvents = 40

	// smallBatchBytes is the size of 16 of those events, so that they are moved in three batches.
	smallBatchBytes = 16 * len("n12345678"+"  link edit \n0000")
)

// eventRow returns the row of the audit event with a number, which is both its microsecond and its subject.
func eventRow(number int) table.Row {
	event := audit.Event{Act: audit.Act{Kind: "link", Action: "edit"}, Subjects: []string{fmt.Sprintf("%04d", number)}}
	return table.Row{Key: table.AuditKey(audit.NewID(int64(number), 'k')), Value: event.Encode()}
}

// makeFormat1 stores audit events with the clicks, as format 1 did, and returns their numbers.
// Those are even, so that a test can put other events between them.
func (s testState) makeFormat1(count int) (numbers []int) {
	s.t.Helper()
	testkit.Must(s.t, s.clicks.db.Fill(func(w *tallies.Writer) (err error) {
		for i := range count {
			row := eventRow(2 + 2*i)
			numbers = append(numbers, 2+2*i)
			err = errors.Join(err, w.Set([]byte(row.Key), row.Value))
		}
		return err
	}))
	testkit.Must(s.t, s.checkpointWhileStopped())
	testkit.Must(s.t, s.Log().Update(func(saved *journal.State) {
		saved.Migrated = false
		saved.Covered = false
	}))
	s.migration.batchBytes = smallBatchBytes
	s.migration.pacer = pace.New(briskSchedule)
	return numbers
}

// dump returns the header and the rows of a dump.
func (s testState) dump() (header wire.DumpHeader, rows []table.Row) {
	s.t.Helper()
	var dump bytes.Buffer
	options := DumpOptions{Prefixes: cluster.AllPrefixes, StillValid: func() error { return nil }}
	testkit.Must(s.t, s.view().Dump(s.t.Context(), options, &dump))
	_, err := wire.ReadDump(bufio.NewReader(&dump), wire.DumpSink{
		Begin: func(begun wire.DumpHeader) error {
			header = begun
			return nil
		},
		Add: func(string, []byte) error { return nil },
		Row: func(key string, value []byte) error {
			rows = append(rows, table.Row{Key: key, Value: value})
			return nil
		},
	})
	testkit.Must(s.t, err)
	return header, rows
}

// wantEvents wants a dump, the pages of the audit log and a read by key to have just these events, each of them once.
func (s testState) wantEvents(stage string, numbers []int) {
	s.t.Helper()
	var want []table.Row
	var keys, subjects []string
	for _, number := range slices.Sorted(slices.Values(numbers)) {
		want = append(want, eventRow(number))
		keys = append(keys, eventRow(number).Key)
		subjects = append(subjects, fmt.Sprintf("%04d", number))
	}
	_, dumped := s.dump()
	testkit.Equal(s.t, stage+": the dump", fmt.Sprintf("%q", dumped), fmt.Sprintf("%q", want))
	found, err := s.view().ReadRows(wire.RowQuery{Prefix: 'k', Keys: keys})
	testkit.Must(s.t, err)
	testkit.Equal(s.t, stage+": rows that are found by key", len(found), len(want))

	var listed []string
	for query := (audit.Query{Limit: 7, Prefixes: "k"}); ; {
		page, err := s.view().Audit(s.t.Context(), query)
		testkit.Must(s.t, err)
		for _, entry := range page.Entries {
			listed = append(listed, entry.Subject)
		}
		if page.Next == nil {
			break
		}
		query.After = page.Next
	}
	slices.Reverse(listed)
	testkit.Equal(s.t, stage+": the audit log", fmt.Sprint(listed), fmt.Sprint(subjects))
}

// wantMigrated wants the migration to be over, and the store of clicks to hold no audit event.
func (s testState) wantMigrated() {
	s.t.Helper()
	testkit.Equal(s.t, "the migration", s.Migration(), nil)
	testkit.Must(s.t, s.clicks.read(func(clicks *tallies.Reader) error {
		return clicks.AuditRows("", "", false, func(key string, _ []byte) bool {
			s.t.Errorf("the row %q is still with the clicks", key)
			return false
		})
	}))
}

func TestAuditLogIsCompleteAtEveryStageOfTheMigration(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	events := s.makeFormat1(oldEvents)
	testkit.Equal(t, "the step", s.Migration().Step, "waiting to begin")
	s.wantEvents("before the migration", events)
	for batch := 0; ; batch++ {
		// New events come before, among and after those that have not been moved.
		for _, number := range []int{1 + 2*batch, 2*oldEvents - 1 - 2*batch, 1001 + batch} {
			s.apply(Commands{}.SetRow(eventRow(number)))
			events = append(events, number)
		}
		s.wantEvents(fmt.Sprint("before batch ", batch), events)
		_, _, err := copyAuditRows(s.State, "", smallBatchBytes/2)
		testkit.Must(t, err)
		s.wantEvents(fmt.Sprint("with half of batch ", batch, " in both stores"), events)
		moved, err := s.migration.moveBatch(t.Context(), s.State)
		testkit.Must(t, err)
		if !moved {
			testkit.Equal(t, "batches", batch, 3)
			break
		}
	}
	testkit.Equal(t, "events that are counted as moved", s.migration.done.Load(), oldEvents)
	testkit.Must(t, s.Migrate(t.Context()))
	s.wantMigrated()
	s.wantEvents("after the migration", events)
}

func TestMigrationBringsBackNoEventThatWasTrimmedOrHandedOver(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	events := s.makeFormat1(oldEvents)
	_, err := s.migration.moveBatch(t.Context(), s.State)
	testkit.Must(t, err)
	s.apply(Commands{}.Trim(eventRow(events[20]).Key).SetRow(table.Row{Key: eventRow(events[30]).Key}))
	events = slices.Concat(events[20:30], events[31:])
	s.wantEvents("during the migration", events)
	testkit.Must(t, s.Migrate(t.Context()))
	s.wantEvents("after it", events)
}

func TestAuditLogIsCompleteWhileTheMigrationRacesWithWrites(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	events := s.makeFormat1(10 * oldEvents)
	ended := make(chan error, 1)
	go func() { ended <- s.Migrate(t.Context()) }()
	for number := 1001; len(ended) == 0; number++ {
		// Each entry adds an event, and trims the oldest.
		events = append(events[1:], number)
		s.apply(Commands{}.SetRow(eventRow(number)).Trim(eventRow(events[0]).Key))
		s.wantEvents(fmt.Sprint("after event ", number), events)
	}
	testkit.Must(t, <-ended)
	s.wantMigrated()
	s.wantEvents("after the migration", events)
}

func TestAuditLogOfFormat1SharesTheLossOfItsClicks(t *testing.T) {
	s := openState(t, testkit.Dir(t), nil)
	s.makeFormat1(oldEvents)
	lostAt := time.Unix(1_800_000_000, 0).UTC()
	testkit.Must(t, s.view().NoteLoss(wire.LossNote{At: lostAt}))
	wantLoss := func(stage string) {
		t.Helper()
		page, err := s.view().Audit(t.Context(), audit.Query{Limit: 1, Prefixes: "k"})
		testkit.Must(t, err)
		testkit.Equal(t, "the loss in the audit log "+stage, page.LostAt, lostAt)
		header, _ := s.dump()
		testkit.Equal(t, "the loss in a dump "+stage, *header.RowsLostAt, lostAt)
	}
	wantLoss("before the migration")
	testkit.Must(t, s.Migrate(t.Context()))
	wantLoss("after it")
	testkit.Must(t, s.view().NoteLoss(wire.LossNote{At: lostAt.Add(time.Hour)}))
	wantLoss("after a later loss of clicks")
}

func TestFirstReplicaOfANewPrefixNeedsNoMigration(t *testing.T) {
	dir := testkit.Dir(t)
	folder, err := cluster.OpenFolder(dir)
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(folder.Enlist("b"), folder.Close()))
	s := openState(t, dir, nil)
	testkit.Must(t, s.StandAlone(t.Context(), "group", ""))
	testkit.Equal(t, "the migration", s.Migration(), nil)
}

// The power goes before the first operation of the migration, then before the second, and so on to its end.
func TestPowerCutsAtEveryPointOfTheMigrationLoseAndDoubleNothing(t *testing.T) {
	for nth := 1; !t.Failed(); nth++ {
		landed := false
		t.Run(fmt.Sprint("at operation ", nth), func(t *testing.T) { landed = migrateThroughPowerCut(t, nth) })
		if !landed {
			testkit.Equal(t, "each of three batches has synced two stores, which takes many operations", nth > 30, true)
			return
		}
	}
}

// migrateThroughPowerCut cuts the power before the nth operation of a migration, or else after the migration has
// ended. It checks what the next start finds, and reports whether the cut came at that operation.
func migrateThroughPowerCut(t *testing.T, nth int) (landed bool) {
	t.Helper()
	dir := testkit.Dir(t)
	// The count is 0 while no cut is due.
	var operationsLeft atomic.Int64
	device, err := powercut.New(dir, func(powercut.Op) bool { return operationsLeft.Load() > 0 && operationsLeft.Add(-1) == 0 })
	testkit.Must(t, err)
	onDevice := func(config *Config) {
		config.Disk = device
	}
	s := openState(t, dir, onDevice)
	s.create(newRecord("k", 1))
	events := s.makeFormat1(oldEvents)

	operationsLeft.Store(int64(nth))
	err = s.Migrate(t.Context())
	landed = operationsLeft.Swap(0) == 0
	if !landed {
		testkit.Must(t, err)
	}
	device.Cut()
	s.stop()
	device, err = device.Restart(rand.New(rand.NewPCG(uint64(nth), 0)))
	testkit.Must(t, err)

	s = openState(t, dir, onDevice)
	testkit.Equal(t, "the health of the stores", s.Health(), Health{})
	s.wantEvents("after the cut", events)
	if landed {
		testkit.Must(t, s.Migrate(t.Context()))
	}
	s.wantMigrated()
	s.wantEvents("after the migration", events)
	_, err = s.readRecord("k")
	testkit.Must(t, err)
	return landed
}
