package state

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"shortring/fsstore"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/tallies"
)

// This file migrates a folder of format 1. The replica serves reads and writes all the while. There are five steps:
//
//  1. A tag with unusual spaces, such as a no-break space, is also indexed as it would be typed (migrate_tags.go).
//  2. The audit log moves from the store of clicks into the pack, in batches. Each batch is durable in the pack before
//     it is removed from the clicks. Until all have moved, readers of rows see both stores as one.
//  3. The tallies move from their links to their days. Until all have moved, readers look in both places.
//  4. The files in the tree are noted in the pack, and the records are compared with the indexes (gone.go).
//  5. Each link gets its facets in the indexes (facets.go). Until all have them, reports read the records.
//
// Each step can be cut short at any point, and is then done again from where it stands.

const (
	// moveBatchBytes is how much of the audit log is moved between two syncs.
	moveBatchBytes = 8 << 20

	// copyStepBytes is how much of a batch is copied at a time. No log entry is applied meanwhile, so it is small.
	copyStepBytes = 32 << 10
)

// migration is the progress of a migration.
type migration struct {
	// step is nil unless a step is under way.
	step        atomic.Pointer[string]
	done, total atomic.Int64
	pacer       *pace.Pacer
	// batchBytes is moveBatchBytes, except in tests.
	batchBytes int
}

func (m *migration) begin(step string, total int64) {
	m.done.Store(0)
	m.total.Store(total)
	m.step.Store(&step)
}

// advance counts work that is done, and rests now and then so that visits are answered.
func (m *migration) advance(ctx context.Context, count int64) error {
	m.done.Add(count)
	m.pacer.Step()
	return ctx.Err()
}

// Migration returns how far the migration has come, or nil if the folder needs none.
func (s *State) Migration() *wire.Migration {
	saved := s.Saved()
	if !saved.Whole || saved.Migrated && saved.Covered && !s.lacksFacets.Load() {
		return nil
	}
	progress := &wire.Migration{Step: "waiting to begin"}
	if step := s.migration.step.Load(); step != nil {
		progress = &wire.Migration{Step: *step, Done: s.migration.done.Load(), Total: s.migration.total.Load()}
	}
	return progress
}

// Migrate brings the stores into the layout of the latest format. It may run beside raft, but not beside itself.
func (s *State) Migrate(ctx context.Context) error {
	ctx, view, err := s.LongView(ctx)
	if err != nil {
		return err
	}
	defer view.Close()
	m := &s.migration
	m.pacer = pace.New(briskSchedule)
	defer m.step.Store(nil)
	if !s.Saved().Migrated {
		if err := m.reindexTags(ctx, s); err != nil {
			return fmt.Errorf("index the tags: %w", err)
		}
		if err := m.moveAuditLog(ctx, s); err != nil {
			return fmt.Errorf("move the audit log: %w", err)
		}
	}
	if err := m.moveTallies(ctx, s); err != nil {
		return fmt.Errorf("move the click tallies: %w", err)
	}
	// Every key is read twice: once in the records, and once in the indexes.
	m.begin("checking the links", 2*s.totals().Records)
	if err := s.coverFiles(ctx, func() error { return m.advance(ctx, keysPerProgress) }); err != nil {
		return err
	}
	if err := m.buildFacets(ctx, s); err != nil {
		return fmt.Errorf("index the links for reports: %w", err)
	}
	s.lacksFacets.Store(false)
	return nil
}

func (m *migration) moveTallies(ctx context.Context, s *State) error {
	// Not every link has clicks, so this step may end before it has reached its total.
	m.begin("moving the clicks", s.totals().Records)
	return s.clicks.use(func(db *tallies.DB) error {
		err := db.MoveTallies(func(links int) error {
			if s.config.Volume.Headroom() < 1 {
				return wire.ErrFull
			}
			return m.advance(ctx, int64(links))
		})
		return errors.Join(err, db.Sync())
	})
}

func (m *migration) moveAuditLog(ctx context.Context, s *State) error {
	m.begin("counting the audit log", 0)
	var total int64
	err := s.clicks.read(func(clicks *tallies.Reader) error {
		return clicks.AuditRows("", "", false, func(string, []byte) bool {
			total++
			m.pacer.SmallStep()
			return ctx.Err() == nil
		})
	})
	m.begin("moving the audit log", total)
	for moved := total > 0; moved && err == nil; {
		moved, err = m.moveBatch(ctx, s)
	}
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	// Format 1 lost its audit log whenever it lost its clicks.
	if err := errors.Join(s.tables().noteLoss(s.clicks.lostAt()), s.records.Sync()); err != nil {
		return err
	}
	return s.Log().Update(func(saved *journal.State) { saved.Migrated = true })
}

// moveBatch moves the oldest rows of the audit log that are still with the clicks, and reports whether there were any.
func (m *migration) moveBatch(ctx context.Context, s *State) (moved bool, err error) {
	if s.config.Volume.Headroom() < 1 {
		return false, wire.ErrFull
	}
	last := ""
	for left := m.batchBytes; left > 0; {
		rows, size, err := copyAuditRows(s, last, min(left, copyStepBytes))
		if err := errors.Join(err, m.advance(ctx, int64(len(rows)))); err != nil {
			return false, err
		}
		if len(rows) == 0 {
			break
		}
		last = rows[len(rows)-1].Key
		left -= size
	}
	if last == "" {
		return false, nil
	}
	if err := s.records.Sync(); err != nil {
		return false, err
	}
	return true, s.clicks.use(func(db *tallies.DB) error {
		return errors.Join(db.Fill(func(w *tallies.Writer) error { return w.DropAuditRows(last + "\x00") }), db.Sync())
	})
}

// copyAuditRows copies the rows after a key from the clicks to the pack, until their size reaches a limit.
// It runs between two log entries. Otherwise it could bring back a row that an entry had just removed.
func copyAuditRows(s *State, after string, limitBytes int) (rows []table.Row, size int, err error) {
	s.applying.Lock()
	defer s.applying.Unlock()
	err = s.clicks.read(func(clicks *tallies.Reader) error {
		return clicks.AuditRows(after+"\x00", "", false, func(key string, value []byte) bool {
			rows = append(rows, table.Row{Key: key, Value: value})
			size += len(key) + len(value)
			return size < limitBytes
		})
	})
	if err != nil {
		return nil, 0, err
	}
	return rows, size, s.tables().write(rows...)
}

// removeUnmoved extends a log entry that removes audit rows, so that it removes them from the store of clicks too.
// Otherwise readers would still see the rows that the migration has yet to move, and it would bring them back.
func (e *entry) removeUnmoved() {
	for _, row := range e.rows {
		if table.Of(row.Key) == table.Audit && len(row.Value) == 0 {
			e.tallies = append(e.tallies, func(to *tallies.Writer) error { return to.Set([]byte(row.Key), nil) })
		}
	}
	for _, before := range e.trims {
		if table.Of(before) == table.Audit {
			e.tallies = append(e.tallies, func(to *tallies.Writer) error { return to.DropAuditRows(before) })
		}
	}
}

// unmovedAudit reads the rows of the audit log that are still in the store of clicks.
type unmovedAudit struct {
	store  *clickStore
	reader *tallies.Reader
}

// readUnmoved returns a reader of the audit rows that are still in the store of clicks, or nil if that store is broken.
func readUnmoved(s *State) (*unmovedAudit, error) {
	reader, err := s.clicks.newReader()
	if err != nil {
		return nil, ignore(ErrNoTallies, err)
	}
	return &unmovedAudit{store: &s.clicks, reader: reader}, nil
}

func (u *unmovedAudit) close() {
	if u != nil {
		_ = u.store.closeReader(u.reader, nil) // It only repeats the error of a read.
	}
}

// mergeWith visits the rows that scanMoved gives, with the unmoved rows of the same range in their places among them.
func (u *unmovedAudit) mergeWith(
	scanMoved func(visit func(table.Row) bool) error, keys fsstore.RowRange, backwards bool, visit func(table.Row) bool,
) error {
	var unmovedErr error
	nextUnmoved, stop := iter.Pull2(func(yield func(string, []byte) bool) {
		unmovedErr = u.reader.AuditRows(keys.From, keys.To, backwards, yield)
	})
	defer stop()
	key, value, more := nextUnmoved()
	wanted := true
	err := scanMoved(func(moved table.Row) bool {
		for wanted && more && (key == moved.Key || (key < moved.Key) != backwards) {
			// A row that is in both stores is visited once.
			wanted = key == moved.Key || visit(table.Row{Key: key, Value: value})
			key, value, more = nextUnmoved()
		}
		wanted = wanted && visit(moved)
		return wanted
	})
	for err == nil && wanted && more {
		wanted = visit(table.Row{Key: key, Value: value})
		key, value, more = nextUnmoved()
	}
	if unmovedErr != nil && u.store.ignoreDamage(unmovedErr) == nil {
		unmovedErr = ErrNoTallies
	}
	return errors.Join(err, unmovedErr)
}

// rowsLostAtIn returns the time before which the rows in a dump may be missing.
// A dump that a release of format 1 wrote lost its audit log whenever it lost its clicks.
func rowsLostAtIn(header wire.DumpHeader, clicks tallies.State) time.Time {
	if header.RowsLostAt != nil {
		return *header.RowsLostAt
	}
	return clicks.LostAt.Time()
}
