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

// When a link is erased, or dropped after a handover, the batch that removes its index entries also stores a purge row
// for it. That row stays until the link has been purged from the files of all stores. Its value lists the places where
// the link's index entries were. A place is an entry without the link's key.
const (
	purgeRows    = "=purge/"
	purgeRowsEnd = "=purge0"

	placeBytes    = indexNameBytes + timeBytes
	revisionBytes = 8
)

// Purge is a link whose old bytes may still be in the stores' files.
type Purge struct {
	Key         string
	row, places []byte
}

// purgeRow returns the key of a record's purge row. The key includes the revision, so that a purge which is under way
// does not remove the row of a later revision.
func purgeRow(record link.Record) []byte {
	return binary.BigEndian.AppendUint64(append([]byte(purgeRows), record.Key...), record.Revision)
}

// notePurge adds a purge row to the batch if the change needs one. During a rebuild every erased link gets a row, since
// nothing says whether it has been purged already. So does every link that has taken the key of an erased one.
func notePurge(batch *pebble.Batch, change Change) error {
	followsErased := change.Before.Revision == 0 && change.After.Lineage.ReclaimedAt > 0
	if change.After.State != link.Erased && change.After.Revision > 0 && !change.PurgeEarlier && !followsErased {
		return nil
	}
	var places []byte
	// The places are those of an active link, since a deleted link's entries were removed but not yet purged.
	change.Before.State = link.Active
	for key := range indexKeys(change.Before) {
		if key[0] != byKey {
			places = append(places, key[:placeBytes]...)
		}
	}
	if change.Before.Revision > 0 {
		places = indexOf(deleted, "").appendKey(places, link.Position{Created: change.Before.Position().Created})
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
		key := string(row[len(purgeRows) : len(row)-revisionBytes])
		purges = append(purges, Purge{Key: key, row: row, places: bytes.Clone(rows.Value())})
	}
	return purges, rows.Close()
}

// Purge rewrites this store's files without the links' index entries and facets, and then removes their purge rows.
// It must be called after the other stores have been purged, since nothing records the links afterwards.
func (db *DB) Purge(ctx context.Context, purges []Purge) error {
	var (
		entries []disk.Span
		keys    []string
	)
	for _, purge := range purges {
		keys = append(keys, purge.Key)
		for place := range slices.Chunk(purge.places, placeBytes) {
			entries = append(entries, disk.Span{Start: place, End: append(place, 0xff)})
		}
	}
	err := errors.Join(db.purgeFacets(ctx, keys), db.pebble.Purge(ctx, entries))
	// The purge rows hold the same hashes as the entries, so they must be purged too. They are emptied first and
	// removed last, so that a crash never leaves a hash in a file with no row to ask for its purge.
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
