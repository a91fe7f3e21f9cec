package meta

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/disk"
	"shortring/internal/link"
)

// A link that is erased, or dropped after a handover, gets a row in the batch that removes its index entries, and
// keeps it until the stores' files have been purged of it. The row holds the places of those entries.
const (
	purgeRows    = "=purge/"
	purgeRowsEnd = "=purge0"

	placeBytes    = listNameBytes + timeBytes
	revisionBytes = 8
)

// Purge is a link whose old bytes may still be in the stores' files.
type Purge struct {
	Key         string
	row, places []byte
}

// purgeRow has the revision, so that a purge that is under way does not clear the call for a later one.
func purgeRow(record link.Record) []byte {
	return binary.BigEndian.AppendUint64(append([]byte(purgeRows), record.Key...), record.Revision)
}

// notePurge also takes every erased link of a rebuild, since nothing says whether it has been purged.
func notePurge(batch *pebble.Batch, change Change) error {
	if change.After.State != link.Erased && change.After.Revision > 0 && !change.Forgets {
		return nil
	}
	var places []byte
	// As if it were active, since a deleted link's entries were removed but not purged.
	change.Before.State = link.Active
	for key := range indexKeys(change.Before) {
		if key[0] != byKey {
			places = append(places, key[:placeBytes]...)
		}
	}
	if change.Before.Revision > 0 {
		places = list(deleted, "").appendKey(places, link.Position{Created: change.Before.Position().Created})
	}
	return batch.Set(purgeRow(change.After), places, nil)
}

// Purges returns some of the links that wait to be purged.
func (db *DB) Purges(limit int) (purges []Purge, err error) {
	rows, err := db.pebble.NewIter(&pebble.IterOptions{LowerBound: []byte(purgeRows), UpperBound: []byte(purgeRowsEnd)})
	if err != nil {
		return nil, err
	}
	for more := rows.First(); more && len(purges) < limit; more = rows.Next() {
		row := bytes.Clone(rows.Key())
		purges = append(purges, Purge{Key: string(row[len(purgeRows) : len(row)-revisionBytes]), row: row, places: bytes.Clone(rows.Value())})
	}
	return purges, rows.Close()
}

// Purge rids meta's own files of the links' entries, and then forgets the links. So it comes after the other stores.
func (db *DB) Purge(ctx context.Context, purges []Purge) error {
	var entries []disk.Span
	for _, purge := range purges {
		for place := range slices.Chunk(purge.places, placeBytes) {
			entries = append(entries, disk.Span{Start: place, End: append(place, 0xff)})
		}
	}
	err := db.pebble.Purge(ctx, entries)
	// The rows hold the same hashes. They are emptied first, so that a crash never leaves those with no row to tell of them.
	for i := 0; i < len(purges) && err == nil; i++ {
		err = db.pebble.Set(purges[i].row, nil, pebble.NoSync)
	}
	if err == nil {
		err = db.pebble.Purge(ctx, []disk.Span{{Start: []byte(purgeRows), End: []byte(purgeRowsEnd)}})
	}
	for i := 0; i < len(purges) && err == nil; i++ {
		err = db.pebble.Delete(purges[i].row, pebble.NoSync)
	}
	return errors.Join(err, db.Sync())
}
