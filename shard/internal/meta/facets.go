package meta

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/link"
	"shortring/internal/varint"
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

// writeFacets adds the loose rows of some changes to the batch, and returns how many there are.
func writeFacets(batch *pebble.Batch, changes []Change) (rows int64, err error) {
	var key, before, after []byte
	for i := range changes {
		before = appendLooseRow(before[:0], &changes[i].Before)
		after = appendLooseRow(after[:0], &changes[i].After)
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

// ReadFacets visits the links whose keys come after one, in order, until visit returns false. classify turns a facet
// into whatever the caller needs, and is called only once for each facet. If it is nil, the links are given no classes.
// A key and its classes are valid only during their visit.
func ReadFacets[T any](db *DB, after string, classify func(link.Facet) T, visit func(key []byte, classes []T) bool) error {
	var classOf func(facet []byte) T
	if classify != nil {
		known := map[string]T{}
		classOf = func(facet []byte) T {
			class, isKnown := known[string(facet)]
			if !isKnown {
				encoded := string(facet)
				class = classify(decodeFacet(encoded))
				known[encoded] = class
			}
			return class
		}
	}
	return db.readFacets(func(rows *facetReader) error { return eachFacets(rows, []byte(after+"\x00"), classOf, visit) })
}

// hasFacetsOf reports whether the stored facets of a record's link are those of the record.
func (db *DB) hasFacetsOf(record link.Record) (same bool, err error) {
	var stored []byte
	err = db.readFacets(func(rows *facetReader) error {
		return eachFacets(rows, []byte(record.Key), asItIs, func(key []byte, facets [][]byte) bool {
			if string(key) != record.Key {
				return false
			}
			stored = []byte{linkIsThere}
			for _, facet := range facets {
				stored = varint.AppendText(stored, facet)
			}
			return false
		})
	})
	return bytes.Equal(stored, appendLooseRow(nil, &record)), err
}

func asItIs(facet []byte) []byte {
	return facet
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
func eachFacets[T any](rows *facetReader, from []byte, classOf func(facet []byte) T, visit func(key []byte, classes []T) bool) (err error) {
	var classes []T
	hasLoose := rows.loose.SeekGE(facetKey(looseFacets, from))
	// visitLoose visits the loose rows up to and including a key. It reports whether one had that key.
	visitLoose := func(last []byte) (hadLast, goOn bool) {
		for ; hasLoose && bytes.Compare(rows.loose.Key()[1:], last) <= 0; hasLoose = rows.loose.Next() {
			key, row := rows.loose.Key()[1:], rows.loose.Value()
			hadLast = bytes.Equal(key, last)
			if len(row) > 0 && classOf != nil {
				classes, err = appendLooseFacets(classes[:0], row, classOf)
			}
			if err != nil || len(row) > 0 && !visit(key, classes) {
				return hadLast, false
			}
		}
		return hadLast, true
	}
	var block facetRows[T]
	for more := rows.blocks.SeekGE(facetKey(facetBlock, from)); more; more = rows.blocks.Next() {
		isPlain := !hasLoose || bytes.Compare(rows.loose.Key()[1:], rows.blocks.Key()[1:]) > 0
		for block.open(rows.blocks.Value(), classOf); block.next(); {
			if from != nil && bytes.Compare(block.key, from) < 0 {
				continue
			}
			from = nil
			overridden, goOn := false, true
			if !isPlain {
				overridden, goOn = visitLoose(block.key)
			}
			if !goOn || !overridden && !visit(block.key, block.classes) {
				return err
			}
		}
		if block.damaged {
			return errMalformed
		}
	}
	visitLoose([]byte(pastAllKeys))
	return err
}

// pastAllKeys comes after every link's key, since keys are UTF-8.
const pastAllKeys = "\xff"
