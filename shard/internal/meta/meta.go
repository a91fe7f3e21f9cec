// Package meta stores what can be derived from a shard's records: the counts of its links, the indexes that lists
// are read from, and the facets by which reports pick and group links.
//
// The store has no write-ahead log. The changes of each log entry are written in one batch with that entry's index, so
// an entry that is replayed is counted only once. An index entry may be out of date, so a reader must check it against
// the record.
package meta

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/disk"
	"shortring/internal/link"
)

var totalsKey = []byte("=totals")

// Change is one record before and after a write. A record that does not exist has revision 0.
type Change struct {
	Before, After link.Record
	// PurgeEarlier asks for the record's earlier revisions to be purged from the files, although it is not erased.
	PurgeEarlier bool
}

// DB is an open store. Log entries must be applied one at a time. Otherwise it is safe for concurrent use.
type DB struct {
	pebble *disk.Store
	totals atomic.Pointer[Totals]

	// writing is held while a batch is made and committed. merging is held, before it, by a job that rewrites facets.
	writing, merging sync.Mutex
	// hasFacets and hasReplaced say whether the rows facetsBuiltKey and replacedKey are there, or about to be.
	hasFacets, hasReplaced atomic.Bool
	// looseRows is about how many facets are in no block.
	looseRows atomic.Int64
}

// Open opens the database in dir, or makes it.
func Open(dir string, options disk.StoreOptions) (*DB, error) {
	store, err := options.Open(dir, "meta")
	if err != nil {
		return nil, fmt.Errorf("open %s (it can be removed, and is then rebuilt): %w", dir, err)
	}
	db := &DB{pebble: store}
	if err := errors.Join(db.readTotals(), db.readFacetState()); err != nil {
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

func (db *DB) readFacetState() error {
	hasTotals, totalsErr := db.Has(totalsKey)
	built, builtErr := db.Has(facetsBuiltKey)
	replaced, replacedErr := db.Has(replacedKey)
	looseBytes, sizeErr := db.pebble.EstimateDiskUsage([]byte{looseFacets}, facetKey(looseFacets, pastAllKeys))
	// A store that has never been written to has no links that could lack their facets.
	db.hasFacets.Store(built || !hasTotals)
	db.hasReplaced.Store(replaced)
	db.looseRows.Store(int64(looseBytes / looseRowBytes))
	return errors.Join(totalsErr, builtErr, replacedErr, sizeErr)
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
	totals := db.Totals()
	isFirst := totals.Index == 0
	totals.Index = index
	err := db.change(func(batch *pebble.Batch) error {
		looseRows, err := writeFacets(batch, changes)
		db.looseRows.Add(looseRows)
		err = errors.Join(err, writeEntries(batch, changes))
		for _, change := range changes {
			totals.add(change)
			err = errors.Join(err, notePurge(batch, change))
		}
		if isFirst && db.HasFacets() {
			err = errors.Join(err, batch.Set(facetsBuiltKey, nil, nil))
		}
		value, encodeErr := binary.Append(nil, binary.BigEndian, totals)
		return errors.Join(err, encodeErr, batch.Set(totalsKey, value, nil))
	})
	if err == nil {
		db.totals.Store(&totals)
	}
	return err
}

// change commits the batch that fill makes. Nothing else is written meanwhile.
func (db *DB) change(fill func(*pebble.Batch) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := db.pebble.Err(); err != nil {
		return err
	}
	batch := db.pebble.NewBatch()
	defer batch.Close() //nolint:errcheck // It fails only if it is closed twice.
	err := fill(batch)
	if err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	if err != nil {
		return fmt.Errorf("write the indexes: %w", err)
	}
	return nil
}

// Rebuild empties the store, and fills it from the records that walk passes to add. Those must be the records as of the
// given log index. The stored index stays 0 until the end, so a rebuild that is interrupted is done again.
func (db *DB) Rebuild(index uint64, walk func(add func(link.Record) error) error) error {
	const recordsPerBatch = 1000
	if err := db.pebble.DeleteRange([]byte{0}, []byte{0xff}, pebble.NoSync); err != nil {
		return fmt.Errorf("clear the indexes: %w", err)
	}
	db.totals.Store(&Totals{})
	db.hasFacets.Store(true)
	var changes []Change
	err := walk(func(record link.Record) error {
		changes = append(changes, Change{After: record})
		if len(changes) < recordsPerBatch {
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

// writeEntries adds the changes' index entries to the batch. It sorts them by key, because Pebble inserts sorted keys
// faster. Writes to the same key keep their order, since a link may be removed from an index and then added again.
func writeEntries(batch *pebble.Batch, changes []Change) (err error) {
	type entry struct {
		from, to int
		set      bool
	}
	keys := make([]byte, 0, 256*len(changes))
	entries := make([]entry, 0, 8*len(changes))
	for i := range changes {
		for key := range indexKeys(changes[i].Before) {
			entries = append(entries, entry{from: len(keys), to: len(keys) + len(key), set: false})
			keys = append(keys, key...)
		}
		for key := range indexKeys(changes[i].After) {
			entries = append(entries, entry{from: len(keys), to: len(keys) + len(key), set: true})
			keys = append(keys, key...)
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
