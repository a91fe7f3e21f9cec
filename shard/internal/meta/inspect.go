package meta

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// entriesPerCall bounds the memory that one call of Entries takes.
const entriesPerCall = 1000

// Entry is one key of an index.
type Entry []byte

// Key returns the key of the link that the entry points to.
func (e Entry) Key() string {
	return positionIn(e).Key
}

// Of reports whether this entry is one that the record must have.
func (e Entry) Of(record link.Record) bool {
	for key := range indexKeys(record) {
		if bytes.Equal(key, e) {
			return true
		}
	}
	return false
}

// Entries returns a page of the entries of all indexes, starting at from. next is where the next page starts, or nil at
// the end.
func (db *DB) Entries(from Entry) (entries []Entry, next Entry, err error) {
	keys, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: from})
	if err != nil {
		return nil, nil, fmt.Errorf("read an index: %w", err)
	}
	for more := keys.First(); more && next == nil; more = keys.Next() {
		key := bytes.Clone(keys.Key())
		switch {
		case key[0] == totalsKey[0], isFacetRow(key):
		case len(entries) < entriesPerCall:
			entries = append(entries, key)
		default:
			next = key
		}
	}
	return entries, next, keys.Close()
}

// Keys visits the key of every link, tombstone and pointer, once.
func (db *DB) Keys(visit func(key string) error) error {
	for _, kind := range []byte{teamless, inTeams, deleted, erased, pointers} {
		entries, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte{kind}, UpperBound: []byte{kind + 1}})
		if err != nil {
			return fmt.Errorf("read an index: %w", err)
		}
		for more := entries.First(); more && err == nil; more = entries.Next() {
			err = visit(Entry(entries.Key()).Key())
		}
		if err := errors.Join(err, entries.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Damaged reports whether an error means that a block of the indexes fails its check.
func Damaged(err error) bool {
	return pebble.IsCorruptionError(err) || errors.Is(err, errMalformed)
}

// Has reports whether the entry is stored.
func (db *DB) Has(entry Entry) (bool, error) {
	_, closer, err := db.pebble.Get(entry)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, closer.Close()
}

// Lists reports whether the record is in every index that it belongs in, and has the right facets.
func (db *DB) Lists(record link.Record) (bool, error) {
	for key := range indexKeys(record) {
		if has, err := db.Has(key); !has {
			return false, err
		}
	}
	if !db.HasFacets() {
		return true, nil
	}
	return db.hasFacetsOf(record)
}

// Count adds a record to the totals. A check uses it to count the records again.
func (t *Totals) Count(record link.Record) {
	t.add(Change{After: record})
}
