package state

import (
	"errors"
	"fmt"
	"iter"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/shard/internal/tallies"
)

// rowsPerBatch bounds the memory of a copy of tallies or of rows.
const rowsPerBatch = 256

// ErrRowUnreadable means that a dump holds a row that is malformed.
var ErrRowUnreadable = fmt.Errorf("%w: one of its rows cannot be read", wire.ErrDumpDamaged)

// ValidateDumpedRow returns ErrRowUnreadable for a malformed row of a table. A row of an unknown table is not damaged,
// so for that it returns format.ErrTooNew.
func ValidateDumpedRow(row table.Row) error {
	err := table.Validate(row)
	if errors.Is(err, table.ErrMalformed) {
		return ErrRowUnreadable
	}
	return err
}

// tallyCopy stores a dump's tallies in a store that held none.
type tallyCopy struct {
	into  *tallies.DB
	rows  []table.Row
	marks []tallies.Mark
}

func (c *tallyCopy) add(row table.Row) error {
	if _, err := tallies.Check([]byte(row.Key), row.Value); err != nil {
		return ErrRowUnreadable
	}
	c.rows = append(c.rows, row)
	if len(c.rows) < rowsPerBatch {
		return nil
	}
	return c.flush()
}

// match brings a link's tallies into line with its record, which may be newer than they are.
func (c *tallyCopy) match(record link.Record) error {
	if record.Revision > 1 || tallies.Affects(link.Record{}, record) {
		c.marks = append(c.marks, tallies.MarkOf(record))
	}
	if len(c.marks) < rowsPerBatch {
		return nil
	}
	return c.flush()
}

func (c *tallyCopy) flush() error {
	rows, marks := c.rows, c.marks
	c.rows = nil
	c.marks = nil
	if len(rows)+len(marks) == 0 {
		return nil
	}
	return c.into.Fill(func(w *tallies.Writer) (err error) {
		for _, row := range rows {
			err = errors.Join(err, w.Copy([]byte(row.Key), row.Value))
		}
		return errors.Join(err, w.ApplyMarks(marks...))
	})
}

// rowCopy replaces the rows of all tables by those of a dump, which come in the order of their keys. It removes an old
// row only once the dump has gone past its key, so a copy that is cut short leaves the replica with no fewer rows.
type rowCopy struct {
	store tableStore
	old   *rowReader
	// nextOld steps through the keys of the old rows. oldKey is the first that the dump has not passed, or "" at the
	// end.
	nextOld func() (string, bool)
	stopOld func()
	oldKey  string
	oldErr  error
	// hadRows is false on a new replica.
	hadRows bool

	lastKey string
	writes  []table.Row
}

// newRowCopy prepares to replace the store's rows by those of a dump. The caller must close the result.
func newRowCopy(store tableStore) (*rowCopy, error) {
	old, err := store.newReader()
	if err != nil {
		return nil, err
	}
	c := &rowCopy{store: store, old: old}
	c.nextOld, c.stopOld = iter.Pull(func(yield func(string) bool) {
		c.oldErr = ignore(errReachedEnd, old.eachInTables(func(_ *table.Table, row table.Row) error {
			if !yield(row.Key) {
				return errReachedEnd
			}
			return nil
		}))
	})
	c.oldKey, c.hadRows = c.nextOld()
	return c, nil
}

func (c *rowCopy) close() {
	c.stopOld()
	c.old.close()
}

func (c *rowCopy) add(row table.Row) error {
	if err := ValidateDumpedRow(row); err != nil {
		return err
	}
	if row.Key <= c.lastKey {
		return ErrRowUnreadable
	}
	c.lastKey = row.Key
	if err := c.removeOldBefore(row.Key); err != nil {
		return err
	}
	if c.oldKey == row.Key {
		c.oldKey, _ = c.nextOld()
	}
	return c.write(row)
}

func (c *rowCopy) removeOldBefore(key string) error {
	for c.oldKey != "" && c.oldKey < key {
		if err := c.write(table.Row{Key: c.oldKey}); err != nil {
			return err
		}
		c.oldKey, _ = c.nextOld()
	}
	return c.oldErr
}

func (c *rowCopy) write(row table.Row) error {
	c.writes = append(c.writes, row)
	if len(c.writes) < rowsPerBatch {
		return nil
	}
	writes := c.writes
	c.writes = nil
	return c.store.write(writes...)
}

// finish removes the old rows that the dump lacked at its end, and stores what is still in memory.
func (c *rowCopy) finish() error {
	const pastAllTables = "\xff"
	if err := c.removeOldBefore(pastAllTables); err != nil {
		return err
	}
	// A dump does not say which users were erased while the replica was away, so all their tables are purged.
	// Erased links need no note here, since the new indexes list each of them for a purge.
	for _, of := range table.All() {
		if of.User != nil && c.hadRows && c.store.owner.prefix == cluster.Root {
			c.writes = append(c.writes, purgeNote(of.Key()))
		}
	}
	return c.store.write(c.writes...)
}

// splitRows returns a sink for a dump's rows that gives those of the tallies to one function, and the rest to another.
func splitRows(addTally, addRow func(table.Row) error) func(key string, value []byte) error {
	return func(key string, value []byte) error {
		if tallies.IsKey([]byte(key)) {
			return addTally(table.Row{Key: key, Value: value})
		}
		return addRow(table.Row{Key: key, Value: value})
	}
}
