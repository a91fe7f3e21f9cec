// Package meta keeps what is derived from a shard's records: its counts, and
// the indexes that lists walk.
//
// It has no log of its own. Each change is stored in one batch with the index
// of the entry that caused it, so an entry that is replayed counts once. Index
// entries are hints: a reader checks each against the record.
package meta

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/disk"
	"shortring/internal/link"
)

var totalsKey = []byte("=totals")

// Change is one record's step. A side that does not exist has revision 0.
type Change struct {
	Before, After link.Record
	// Forgets asks for a purge of the earlier revisions of a record that is not erased.
	Forgets bool
}

// DB takes one writer at a time, and any number of readers.
type DB struct {
	pebble *disk.Store
	totals atomic.Pointer[Totals]
}

// Open opens the database in dir, or makes it.
func Open(dir string, options disk.StoreOptions) (*DB, error) {
	store, err := options.Open(dir, "meta")
	if err != nil {
		return nil, fmt.Errorf("open %s (it can be removed, and is then rebuilt): %w", dir, err)
	}
	db := &DB{pebble: store}
	if err := db.readTotals(); err != nil {
		return nil, errors.Join(fmt.Errorf("read the counts in %s: %w", dir, err), store.Close())
	}
	return db, nil
}

func (db *DB) readTotals() error {
	var totals Totals
	db.totals.Store(&totals)
	value, closer, err := db.pebble.Get(totalsKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(totals.decode(value), closer.Close())
}

// Totals returns the present counts.
func (db *DB) Totals() Totals {
	return *db.totals.Load()
}

// Apply records the changes of one log entry, unless it has done so before.
func (db *DB) Apply(index uint64, changes []Change) error {
	if index <= db.Totals().Index {
		return nil
	}
	return db.write(index, changes)
}

func (db *DB) write(index uint64, changes []Change) error {
	if err := db.pebble.Err(); err != nil {
		return err
	}
	totals := db.Totals()
	totals.Index = index
	batch := db.pebble.NewBatch()
	defer batch.Close() //nolint:errcheck // fails only if closed twice

	err := writeEntries(batch, changes)
	for _, change := range changes {
		totals.add(change)
		err = errors.Join(err, notePurge(batch, change))
	}
	value, encodeErr := binary.Append(nil, binary.BigEndian, totals)
	if err = errors.Join(err, encodeErr, batch.Set(totalsKey, value, nil)); err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	if err != nil {
		return fmt.Errorf("write the indexes: %w", err)
	}
	db.totals.Store(&totals)
	return nil
}

// Rebuild throws everything away, and derives it anew from the records that
// walk yields, which must be the state at index. If it is cut short, the index
// stays 0, so it is done again.
func (db *DB) Rebuild(index uint64, walk func(add func(link.Record) error) error) error {
	const recordsPerBatch = 1000
	if err := db.pebble.DeleteRange([]byte{0}, []byte{0xff}, pebble.NoSync); err != nil {
		return fmt.Errorf("clear the indexes: %w", err)
	}
	db.totals.Store(&Totals{})
	var changes []Change
	err := walk(func(record link.Record) error {
		if changes = append(changes, Change{After: record}); len(changes) < recordsPerBatch {
			return nil
		}
		full := changes
		changes = changes[:0]
		return db.write(0, full)
	})
	if err != nil {
		return err
	}
	return errors.Join(db.write(index, changes), db.Sync())
}

// Sync makes all that has been applied durable.
func (db *DB) Sync() error {
	return db.pebble.Flush()
}

// Close closes the database. No other call may be under way.
func (db *DB) Close() error {
	return db.pebble.Close()
}

// writeEntries adds them in the order of their keys, in which Pebble finds each one's place from the last's.
// Those of one key keep their order, since a link's removal from a list may be followed by its return.
func writeEntries(batch *pebble.Batch, changes []Change) (err error) {
	type entry struct {
		from, to int
		set      bool
	}
	keys, entries := make([]byte, 0, 256*len(changes)), make([]entry, 0, 8*len(changes))
	for i := range changes {
		for key := range indexKeys(changes[i].Before) {
			keys, entries = append(keys, key...), append(entries, entry{len(keys), len(keys) + len(key), false})
		}
		for key := range indexKeys(changes[i].After) {
			keys, entries = append(keys, key...), append(entries, entry{len(keys), len(keys) + len(key), true})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(bytes.Compare(keys[a.from:a.to], keys[b.from:b.to]), a.from-b.from)
	})
	for _, e := range entries {
		if e.set {
			err = errors.Join(err, batch.Set(keys[e.from:e.to], nil, nil))
		} else {
			err = errors.Join(err, batch.Delete(keys[e.from:e.to], nil))
		}
	}
	return err
}
