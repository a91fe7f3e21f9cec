package meta

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
)

// The facets of all links that are neither deleted nor erased are stored in the order of the links' keys, which is also
// the order of each day's clicks. So a report picks and groups its links without reading a record.
//
// A write stores a link's facets in a loose row, or an empty row if the link is gone. A job in the background moves
// loose rows into blocks (facets_merge.go). A loose row overrides what a block says of its link.
const (
	// A loose row has the key looseFacets and the link's key.
	looseFacets = 'f'
	// A block has the key facetBlock and the key of the last link that it was made with.
	facetBlock = 'b'
)

// facetsBuiltKey is the key of an empty row, which says that every link has its facets. A store of format 1 lacks it.
var facetsBuiltKey = []byte("=facets")

func facetKey[T string | []byte](kind byte, key T) []byte {
	return append([]byte{kind}, key...)
}

// isFacetRow reports whether a key of the store is that of a loose row or of a block.
func isFacetRow(key []byte) bool {
	return key[0] == looseFacets || key[0] == facetBlock
}

// appendFacetsOf appends the value of a record's loose row, which is empty if reports leave the record out.
func appendFacetsOf(to []byte, record *link.Record) []byte {
	if record.Revision == 0 || record.Tombstone() || link.System(record.Key) {
		return to
	}
	return appendFacets(to, record.Facets())
}

// writeFacets adds the loose rows of some changes to the batch, and returns how many there are.
func writeFacets(batch *pebble.Batch, changes []Change) (rows int64, err error) {
	var key, before, after []byte
	for i := range changes {
		before = appendFacetsOf(before[:0], &changes[i].Before)
		after = appendFacetsOf(after[:0], &changes[i].After)
		if !bytes.Equal(before, after) {
			key = append(append(key[:0], looseFacets), changes[i].After.Key...)
			err = errors.Join(err, batch.Set(key, after, nil))
			rows++
		}
	}
	return rows, err
}

// HasFacets reports whether every link has its facets. Until then, ReadFacets leaves links out.
func (db *DB) HasFacets() bool {
	return db.hasFacets.Load()
}

// SetFacets stores the facets of some records. It is for a store that lacks them, and no log entry may be applied
// between the reading of the records and this call.
func (db *DB) SetFacets(records []link.Record) error {
	changes := make([]Change, len(records))
	for i, record := range records {
		changes[i].After = record
	}
	return db.change(func(batch *pebble.Batch) error {
		rows, err := writeFacets(batch, changes)
		db.looseRows.Add(rows)
		return err
	})
}

// FinishFacets durably records that SetFacets has been given all records.
func (db *DB) FinishFacets() error {
	err := db.change(func(batch *pebble.Batch) error { return batch.Set(facetsBuiltKey, nil, nil) })
	if err := errors.Join(err, db.Sync()); err != nil {
		return err
	}
	db.hasFacets.Store(true)
	return nil
}

// ReadFacets visits the links whose keys come after one, in order, until visit returns false. classify turns a link's
// facets into whatever the caller needs, and is called only once for all links that have the same.
func ReadFacets[T any](db *DB, after string, classify func(link.Facets) T, visit func(key string, class T) bool) error {
	classes := map[string]T{}
	var damage error
	classOf := func(encoded string) T {
		class, known := classes[encoded]
		if !known {
			facets, err := decodeFacets(encoded)
			damage = errors.Join(damage, err)
			class = classify(facets)
			classes[encoded] = class
		}
		return class
	}
	return errors.Join(db.readFacets(func(rows *facetReader) error {
		return eachFacets(rows, after+"\x00", classOf, visit)
	}), damage)
}

// hasFacetsOf reports whether the stored facets of a record's link are those of the record.
func (db *DB) hasFacetsOf(record link.Record) (same bool, err error) {
	var stored string
	err = db.readFacets(func(rows *facetReader) error {
		return eachFacets(rows, record.Key, func(encoded string) string { return encoded }, func(key, encoded string) bool {
			if key == record.Key {
				stored = encoded
			}
			return false
		})
	})
	return stored == string(appendFacetsOf(nil, &record)), err
}

// facetReader sees the loose rows and the blocks as they were at one moment.
type facetReader struct {
	loose, blocks *pebble.Iterator
}

func boundsOfKind(kind byte) *pebble.IterOptions {
	return &pebble.IterOptions{LowerBound: []byte{kind}, UpperBound: []byte{kind + 1}}
}

func (db *DB) readFacets(use func(*facetReader) error) error {
	loose, err := db.pebble.NewIter(boundsOfKind(looseFacets))
	if err != nil {
		return fmt.Errorf("read the facets: %w", err)
	}
	blocks, err := loose.Clone(pebble.CloneOptions{IterOptions: boundsOfKind(facetBlock)})
	if err == nil {
		// An iterator that meets damage just stops early. Closing it returns the error.
		err = errors.Join(use(&facetReader{loose: loose, blocks: blocks}), blocks.Close())
	}
	return errors.Join(err, loose.Close())
}

// eachFacets visits the links from a key on, until visit returns false. It takes each from its loose row if it has one,
// and else from its block.
func eachFacets[T any](rows *facetReader, from string, classOf func(encoded string) T, visit func(key string, class T) bool) error {
	var looseKey string
	moveLoose := func(more bool) {
		looseKey = pastAllKeys
		if more {
			looseKey = string(rows.loose.Key()[1:])
		}
	}
	visitLoose := func() (goOn bool) {
		encoded := rows.loose.Value()
		goOn = len(encoded) == 0 || visit(looseKey, classOf(string(encoded)))
		moveLoose(rows.loose.Next())
		return goOn
	}
	moveLoose(rows.loose.SeekGE(facetKey(looseFacets, from)))

	var block facetRows[T]
	for more := rows.blocks.SeekGE(facetKey(facetBlock, from)); more; more = rows.blocks.Next() {
		hasLoose := looseKey <= string(rows.blocks.Key()[1:])
		for block.open(string(rows.blocks.Value()), classOf); block.next(); {
			if from != "" && block.key < from {
				continue
			}
			from = ""
			overridden := false
			for hasLoose && looseKey <= block.key {
				overridden = looseKey == block.key
				if !visitLoose() {
					return nil
				}
			}
			if !overridden && !visit(block.key, block.class) {
				return nil
			}
		}
		if block.damaged {
			return errMalformed
		}
	}
	for looseKey != pastAllKeys && visitLoose() {
	}
	return nil
}

// pastAllKeys comes after every link's key, since keys are UTF-8.
const pastAllKeys = "\xff"
