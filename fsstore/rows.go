package fsstore

import (
	"bytes"
	"context"
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/disk"
)

// The pack stores a row under rowMark and the row's key. No other key holds a zero byte, so rows
// lie together before all other keys, and the two kinds never meet. firstRow comes after the marks of the files, and
// pastRows is the first key after all rows.
const (
	rowMark  = "\x00"
	firstRow = rowMark + "\x01"
	pastRows = "\x01"
)

// Row is a value under a key in a second key space of the store. Unlike other keys, a row's key may hold any
// bytes, though it must not begin with a zero. It never names a file, and can be read in order. Rows are made durable
// by Sync, and are salvaged with the pack.
type Row struct {
	Key   string
	Value []byte
}

// RowRange is the keys from From up to, but not including, To. An empty To means that there is no end.
type RowRange struct {
	From, To string
}

func (r RowRange) bounds() (lower, upper []byte) {
	lower = []byte(max(rowMark+r.From, firstRow))
	if r.To == "" {
		return lower, []byte(pastRows)
	}
	return lower, []byte(rowMark + r.To)
}

func isRowKey(packKey string) bool {
	return strings.HasPrefix(packKey, rowMark)
}

// WriteRows stores rows in order, and removes those whose value is empty. A crash leaves all of the writes or none.
func (s *Store) WriteRows(rows []Row) error {
	if err := s.pack.db.Err(); err != nil {
		return err
	}
	batch := s.pack.db.NewBatch()
	defer batch.Close() //nolint:errcheck // It fails only if it is closed twice.
	var err error
	for _, row := range rows {
		key := []byte(rowMark + row.Key)
		if len(row.Value) == 0 {
			err = errors.Join(err, batch.Delete(key, nil))
		} else {
			err = errors.Join(err, batch.Set(key, row.Value, nil))
		}
	}
	if err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	return packError("write rows", err)
}

// DeleteRows removes a range of rows at a cost that does not grow with their number.
// RebuildPack may bring them back, so WriteRows is the way to remove a row that must stay gone.
func (s *Store) DeleteRows(keys RowRange) error {
	if err := s.pack.db.Err(); err != nil {
		return err
	}
	lower, upper := keys.bounds()
	return packError("delete rows", s.pack.db.DeleteRange(lower, upper, pebble.NoSync))
}

// PurgeRows rewrites the pack's table files so that they hold no earlier value of a row in the ranges.
// Neither end of a range may be the key of a row. It may take a long time, and rests at intervals.
func (s *Store) PurgeRows(ctx context.Context, ranges []RowRange) error {
	spans := make([]disk.Span, len(ranges))
	for i, keys := range ranges {
		spans[i].Start, spans[i].End = keys.bounds()
	}
	return packError("purge rows", s.pack.db.Purge(ctx, spans))
}

// RowReader reads the rows as they were when it was made. It is not safe for concurrent use.
type RowReader struct {
	view *pebble.Iterator
}

// ReadRows returns a reader, which must be closed before the store is.
func (s *Store) ReadRows() (*RowReader, error) {
	view, err := s.pack.db.NewIter(&pebble.IterOptions{UpperBound: []byte(pastRows)})
	if err != nil {
		return nil, packError("read rows", err)
	}
	return &RowReader{view: view}, nil
}

// Close ends the reader.
func (r *RowReader) Close() {
	_ = r.view.Close() // It only repeats the error of a read.
}

// Get returns a row's value, which the caller may keep, or nil if there is no such row.
func (r *RowReader) Get(key string) ([]byte, error) {
	if !r.view.SeekPrefixGE([]byte(rowMark + key)) {
		return nil, packError("read a row", r.view.Error())
	}
	value, err := r.view.ValueAndErr()
	return bytes.Clone(value), packError("read a row", err)
}

// Scan visits the rows in a range, in the order of their keys or else backwards, until visit returns false.
// The caller may keep each row, and may use the reader inside visit.
func (r *RowReader) Scan(keys RowRange, backwards bool, visit func(Row) bool) error {
	lower, upper := keys.bounds()
	if bytes.Compare(lower, upper) >= 0 {
		return nil
	}
	rows, err := r.view.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{LowerBound: lower, UpperBound: upper}})
	if err != nil {
		return packError("read rows", err)
	}
	first, next := rows.First, rows.Next
	if backwards {
		first, next = rows.Last, rows.Prev
	}
	for more := first(); more; more = next() {
		value, err := rows.ValueAndErr()
		if err != nil || !visit(Row{Key: string(rows.Key()[len(rowMark):]), Value: bytes.Clone(value)}) {
			break
		}
	}
	// An iterator that meets damage just stops early, and Close returns the error.
	return packError("read rows", rows.Close())
}
