package meta

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/disk"
	"shortring/internal/pace"
)

const (
	// facetBlockBytes is the size at which a block takes no more links.
	facetBlockBytes = 24 << 10

	// Keys are random, so a merge rewrites nearly every block. It is therefore put off until there is one loose row for
	// every linksPerLooseRow links. A loose row takes several times as long to read.
	linksPerLooseRow = 20

	// MinLooseRows is the fewest loose rows that are merged.
	MinLooseRows = 5000

	// floodRowsPerSecond is the rate of new loose rows from which a merge waits, so that it slows no bulk load.
	floodRowsPerSecond = 3000

	// looseRowsPerWrite limits the work of one step of a merge. No log entry is applied meanwhile.
	looseRowsPerWrite = 1024

	// looseRowBytes is about what a loose row takes on disk. It tells how many there are after a start.
	looseRowBytes = 16
)

// replacedKey is the key of an empty row, which says that the files may still hold rows and blocks that a merge has
// replaced. Nothing else says where those are, so they must be purged before an erased link can be called gone.
var replacedKey = []byte("=replaced")

// facetSpans are the ranges of keys that hold facets.
func facetSpans() []disk.Span {
	return []disk.Span{
		{Start: []byte{facetBlock}, End: facetKey(facetBlock, pastAllKeys)},
		{Start: []byte{looseFacets}, End: facetKey(looseFacets, pastAllKeys)},
	}
}

// WantsMerge reports whether MergeFacets has work to do, or is doing it.
func (db *DB) WantsMerge() bool {
	return db.hasReplaced.Load() || db.looseRows.Load() >= max(MinLooseRows, db.Totals().Links/linksPerLooseRow)
}

// InFlood watches the writes for a second, and reports whether they come so fast that a merge should wait. None waits
// once half of the links have a loose row.
func (db *DB) InFlood(ctx context.Context) bool {
	before := db.looseRows.Load()
	pace.Wait(ctx, time.Second)
	rows := db.looseRows.Load()
	return rows-before >= floodRowsPerSecond && rows < db.Totals().Links/2
}

// MergeFacets moves all loose facets into blocks.
func (db *DB) MergeFacets(ctx context.Context, pacer *pace.Pacer) error {
	db.merging.Lock()
	defer db.merging.Unlock()
	db.hasReplaced.Store(true)
	merged := db.looseRows.Load()
	for from := ""; from != pastAllKeys; pacer.Step() {
		err := db.change(func(batch *pebble.Batch) (err error) {
			from, err = db.mergeSome(batch, from)
			return errors.Join(err, batch.Set(replacedKey, nil, nil))
		})
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	db.looseRows.Add(-merged)
	return db.purgeReplaced(ctx)
}

// purgeReplaced rewrites the files without what merges have replaced. The caller must hold merging.
func (db *DB) purgeReplaced(ctx context.Context) error {
	if !db.hasReplaced.Load() {
		return nil
	}
	if err := db.pebble.Purge(ctx, facetSpans()); err != nil {
		return err
	}
	db.hasReplaced.Store(false)
	return db.pebble.Delete(replacedKey, pebble.NoSync)
}

// facetRow is a link's key with its encoded facets.
type facetRow struct {
	key    []byte
	facets [][]byte
	// isGone is set for a loose row that takes its link out of the blocks.
	isGone bool
}

// mergeSome moves the first few loose rows from a link's key on into the block among whose links they lie.
// It returns the key from which to go on, or pastAllKeys if no row was left.
func (db *DB) mergeSome(batch *pebble.Batch, from string) (next string, err error) {
	next = pastAllKeys
	err = db.readFacets(func(rows *facetReader) error {
		if !rows.loose.SeekGE(facetKey(looseFacets, from)) {
			return nil
		}
		before := pastAllKeys
		first := string(rows.loose.Key()[1:])
		// Links after the last block join that block, so that blocks do not stay small when keys come in order.
		var old []facetRow
		inBlock := rows.blocks.SeekGE(facetKey(facetBlock, first))
		if inBlock {
			before = string(rows.blocks.Key()[1:]) + "\x00"
		}
		if inBlock || rows.blocks.Last() {
			var err error
			old, err = rowsOfBlock(rows.blocks.Value())
			if err := errors.Join(err, batch.Delete(rows.blocks.Key(), nil)); err != nil {
				return err
			}
		}
		loose, err := rows.someLoose(before)
		if err != nil {
			return err
		}
		next = string(loose[len(loose)-1].key) + "\x00"
		err = batch.DeleteRange(facetKey(looseFacets, first), facetKey(looseFacets, next), nil)
		return errors.Join(err, storeBlocks(batch, overlay(old, loose)))
	})
	return next, err
}

// someLoose returns the loose row on which the reader stands, and some of those that follow it before a key.
func (r *facetReader) someLoose(before string) (rows []facetRow, err error) {
	for more := true; more && err == nil && len(rows) < looseRowsPerWrite && string(r.loose.Key()[1:]) < before; more = r.loose.Next() {
		row := facetRow{key: bytes.Clone(r.loose.Key()[1:]), isGone: len(r.loose.Value()) == 0}
		if !row.isGone {
			row.facets, err = appendLooseFacets(nil, bytes.Clone(r.loose.Value()), asItIs)
		}
		rows = append(rows, row)
	}
	return rows, err
}

func rowsOfBlock(stored []byte) (rows []facetRow, err error) {
	var (
		block facetRows[[]byte]
		all   [][]byte
	)
	for block.open(bytes.Clone(stored), asItIs); block.next(); {
		all = append(all, block.classes...)
		rows = append(rows, facetRow{key: block.key, facets: all[len(all)-len(block.classes):]})
	}
	if block.damaged {
		return nil, errMalformed
	}
	return rows, nil
}

// overlay returns a block's rows as some loose rows leave them. Both lists are sorted.
func overlay(old, loose []facetRow) []facetRow {
	rows := make([]facetRow, 0, len(old)+len(loose))
	for _, row := range loose {
		for ; len(old) > 0 && bytes.Compare(old[0].key, row.key) <= 0; old = old[1:] {
			if !bytes.Equal(old[0].key, row.key) {
				rows = append(rows, old[0])
			}
		}
		if !row.isGone {
			rows = append(rows, row)
		}
	}
	return append(rows, old...)
}

// storeBlocks stores sorted rows as blocks. The last few rows stay in the block before them, whatever its size.
func storeBlocks(batch *pebble.Batch, rows []facetRow) (err error) {
	var block facetWriter
	for i, row := range rows {
		block.add(row)
		left := len(rows) - 1 - i
		if left == 0 || block.bytes() >= facetBlockBytes && left > len(rows)/4 {
			err = errors.Join(err, batch.Set(facetKey(facetBlock, row.key), block.finish(), nil))
		}
	}
	return err
}

// purgeFacets rewrites the files without the facets that some links had before they were erased or dropped.
func (db *DB) purgeFacets(ctx context.Context, keys []string) error {
	db.merging.Lock()
	defer db.merging.Unlock()
	if err := db.purgeReplaced(ctx); err != nil {
		return err
	}
	var spans []disk.Span
	for _, key := range keys {
		err := db.change(func(batch *pebble.Batch) error { return db.dropFromBlock(batch, key, &spans) })
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		pace.Yield()
	}
	return db.pebble.Purge(ctx, spans)
}

// dropFromBlock takes a link out of its block if its loose row says that it is gone. The block keeps its key, so its
// earlier values are found there if the purge must be repeated. dropFromBlock adds the places of both rows to spans.
func (db *DB) dropFromBlock(batch *pebble.Batch, key string, spans *[]disk.Span) error {
	looseKey := facetKey(looseFacets, key)
	*spans = append(*spans, spanAround(looseKey))
	return db.readFacets(func(rows *facetReader) error {
		if !rows.blocks.SeekGE(facetKey(facetBlock, key)) {
			return nil
		}
		*spans = append(*spans, spanAround(rows.blocks.Key()))
		isGone := rows.loose.SeekGE(looseKey) && bytes.Equal(rows.loose.Key(), looseKey) && len(rows.loose.Value()) == 0
		if !isGone {
			return nil
		}
		old, err := rowsOfBlock(rows.blocks.Value())
		var block facetWriter
		for _, row := range overlay(old, []facetRow{{key: []byte(key), isGone: true}}) {
			block.add(row)
		}
		return errors.Join(err, batch.Set(rows.blocks.Key(), block.finish(), nil))
	})
}

// spanAround returns a span that holds one key of a facet's row. No link's key has the byte 0 or 0xff.
func spanAround(key []byte) disk.Span {
	start := append(bytes.Clone(key), 0xff)
	start[len(key)-1]--
	return disk.Span{Start: start, End: append(bytes.Clone(key), 0)}
}
