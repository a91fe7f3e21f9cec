package state

import (
	"errors"
	"fmt"
	"time"

	"shortring/fsstore"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
)

// Besides the rows of tables, the pack holds these notes of the replica's own. No dump or log entry carries them.
const (
	// notesStart begins the key of every note.
	notesStart = "="
	// purgeNotePrefix begins the key of a note that removed rows await a purge from the pack's files. The rest of the
	// note's key is what the keys of those rows begin with.
	purgeNotePrefix = notesStart + "purge/"
	// lostAtKey holds the time before which rows may be missing.
	lostAtKey = notesStart + "lost"
)

// tableStore keeps the rows of all tables. They are in the pack, so they are synced, scrubbed, copied between replicas
// and salvaged just as packed links are. Every write sets or removes a row outright, so replaying a write is harmless.
type tableStore struct {
	owner *State
}

func (s *State) tables() tableStore {
	return tableStore{owner: s}
}

func purgeNote(start string) table.Row {
	return table.Row{Key: purgeNotePrefix + start, Value: []byte{1}}
}

// rangeOf returns the range of all keys that begin with start.
func rangeOf(start string) fsstore.RowRange {
	return fsstore.RowRange{From: start, To: table.After(start)}
}

func (t tableStore) write(rows ...table.Row) error {
	if len(rows) == 0 {
		return nil
	}
	stored := make([]fsstore.Row, len(rows))
	for i, row := range rows {
		stored[i] = fsstore.Row(row)
	}
	return t.owner.records.WriteRows(stored)
}

// apply makes a log entry's changes to rows. The caller holds the lock applying.
func (t tableStore) apply(e *entry) error {
	if err := t.write(e.rows...); err != nil {
		return err
	}
	t.owner.mirrorHistory.add(e)
	for _, before := range e.trims {
		if err := t.owner.records.DeleteRows(fsstore.RowRange{From: before[:1], To: before}); err != nil {
			return err
		}
	}
	for i := range e.changes {
		if err := t.removeRowsIfErased(&e.changes[i].After); err != nil {
			return err
		}
	}
	return nil
}

// removeRowsIfErased removes the rows that belong to a link, if the link is erased or is dropped after a handover.
func (t tableStore) removeRowsIfErased(record *link.Record) error {
	if record.State != link.Erased && record.Revision > 0 {
		return t.removeHistoryBeforeReclaim(record)
	}
	for _, of := range table.All() {
		if of.Placement != table.WithLink {
			continue
		}
		start := of.Under(record.Key)
		if err := t.removeAndPurge(rangeOf(start), start); err != nil {
			return err
		}
	}
	return nil
}

// removeAndPurge removes the rows in a range. If there were any, it has all rows whose keys begin with start purged.
func (t tableStore) removeAndPurge(keys fsstore.RowRange, start string) error {
	var removals []table.Row
	err := t.read(func(rows *rowReader) error {
		return rows.each(keys, func(row table.Row) error {
			removals = append(removals, table.Row{Key: row.Key})
			return nil
		})
	})
	// Damage must not stop the log. The pack is about to be replaced or salvaged.
	if err := ignore(wire.ErrUnreadable, err); err != nil || len(removals) == 0 {
		return err
	}
	// The indexes list the link for a purge only once. A replay writes its rows again, and so needs a note of its own.
	return t.write(append(removals, purgeNote(start))...)
}

// noteLoss records that rows from before a time may be missing, unless a later time is recorded already.
func (t tableStore) noteLoss(at time.Time) error {
	return t.read(func(rows *rowReader) error {
		known, err := rows.notedLoss()
		if err != nil || !at.After(known) {
			return err
		}
		return t.setLostAt(at)
	})
}

// setLostAt records the time before which rows may be missing. The zero time means that none are.
func (t tableStore) setLostAt(at time.Time) error {
	note := table.Row{Key: lostAtKey}
	if !at.IsZero() {
		note.Value = []byte(at.UTC().Format(time.RFC3339Nano))
	}
	return t.write(note)
}

// rowReader reads the rows as they were when it was made.
type rowReader struct {
	owner  *State
	stored *fsstore.RowReader
	// migrating says that the audit log had not yet left the store of clicks when the reader was made.
	migrating bool
	// unmoved holds the audit rows that the migration has yet to move. It is nil if there are none.
	unmoved *unmovedAudit
}

func (t tableStore) newReader() (_ *rowReader, err error) {
	saved := t.owner.Saved()
	r := &rowReader{owner: t.owner, migrating: saved.Whole && !saved.Migrated}
	// The migration copies a row before it removes it, so in this order no row is missed by both readers.
	if r.migrating {
		if r.unmoved, err = readUnmoved(t.owner); err != nil {
			return nil, err
		}
	}
	if r.stored, err = t.owner.records.ReadRows(); err != nil {
		r.unmoved.close()
		return nil, err
	}
	return r, nil
}

// read gives a reader to a function, and closes it afterwards.
func (t tableStore) read(use func(*rowReader) error) error {
	rows, err := t.newReader()
	if err != nil {
		return err
	}
	defer rows.close()
	return use(rows)
}

func (r *rowReader) close() {
	r.stored.Close()
	r.unmoved.close()
}

// get returns a row's value, or nil if there is no such row.
func (r *rowReader) get(key string) ([]byte, error) {
	value, err := r.stored.Get(key)
	if value != nil || err != nil || r.unmoved == nil {
		return value, r.owner.damage.classifyPackError(err)
	}
	err = r.each(fsstore.RowRange{From: key, To: key + "\x00"}, func(row table.Row) error {
		value = row.Value
		return nil
	})
	return value, err
}

// scan visits the rows in a range, in order or else backwards, until visit returns false.
func (r *rowReader) scan(keys fsstore.RowRange, backwards bool, visit func(table.Row) bool) error {
	scanStored := func(visit func(table.Row) bool) error {
		err := r.stored.Scan(keys, backwards, func(row fsstore.Row) bool { return visit(table.Row(row)) })
		return r.owner.damage.classifyPackError(err)
	}
	if r.unmoved == nil {
		return scanStored(visit)
	}
	return r.unmoved.mergeWith(scanStored, keys, backwards, visit)
}

// each visits the rows in a range in order, and stops at the first error.
func (r *rowReader) each(keys fsstore.RowRange, visit func(table.Row) error) error {
	var visitErr error
	err := r.scan(keys, false, func(row table.Row) bool {
		visitErr = visit(row)
		return visitErr == nil
	})
	return errors.Join(err, visitErr)
}

// eachInTables visits the rows of all tables in order, but none of the replica's own notes.
func (r *rowReader) eachInTables(visit func(of *table.Table, row table.Row) error) error {
	for _, of := range table.All() {
		if err := r.each(rangeOf(of.Key()), func(row table.Row) error { return visit(of, row) }); err != nil {
			return err
		}
	}
	return nil
}

// lostAt returns the time before which rows may be missing, or zero if none were lost.
func (r *rowReader) lostAt() (time.Time, error) {
	noted, err := r.notedLoss()
	if !r.migrating {
		return noted, err
	}
	// Until the audit log has left the store of clicks, it shares the losses of that store.
	if withClicks := r.owner.clicks.lostAt(); withClicks.After(noted) {
		return withClicks, err
	}
	return noted, err
}

// notedLoss returns the time that setLostAt has stored.
func (r *rowReader) notedLoss() (time.Time, error) {
	value, err := r.get(lostAtKey)
	if err != nil || value == nil {
		return time.Time{}, err
	}
	at, err := time.Parse(time.RFC3339Nano, string(value))
	if err != nil {
		return time.Time{}, fmt.Errorf("read the time at which rows were lost: %w", err)
	}
	return at, nil
}
