package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// tablesAhead is how many tables a scan opens at a time, besides those that hold the key at which it stands.
	tablesAhead = 4

	// readAheadBytes is how much of a table a scan reads at a time.
	readAheadBytes = 64 << 10
)

// Scan visits the keys from one key up to another in order, until visit returns false. A nil to leaves the end open.
// A key and a value are valid only during their visit.
//
// Unlike an iterator, it reads past the block cache. That is twice as fast, and leaves the cache to the reads that need
// it. In return it is only for a store without merge operands, and it may visit a key that has just been deleted.
func (s *Store) Scan(from, to []byte, visit func(key, value []byte) bool) error {
	// scanSome may answer with the key that it was given, and nil would then mean the end.
	from = append([]byte{}, from...)
	for {
		next, err := s.scanSome(from, to, visit)
		if next == nil || err != nil {
			return err
		}
		from = next
	}
}

// scanSome scans as far as a few tables reach. It returns the key from which to go on, or nil at the end.
func (s *Store) scanSome(from, to []byte, visit func(key, value []byte) bool) (next []byte, err error) {
	// This iterator is opened before the tables are listed, so that a flush cannot take a key out of the scan's sight.
	// It also keeps compactions from removing the files of the present tables.
	inMemory := pebble.IterOptions{LowerBound: from, UpperBound: to, PointKeyFilters: []pebble.BlockPropertyFilter{noTable{}}}
	unflushed, err := s.NewIter(&inMemory)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, unflushed.Close()) }()
	levels, err := s.SSTables()
	if err != nil {
		return nil, err
	}
	tables, end := tablesFrom(levels, from, to)
	if !bytes.Equal(end, to) {
		next = end
		unflushed.SetBounds(from, end)
	}
	var layers [][]sstable.ReadableFile
	for _, table := range tables {
		file, err := s.files.Open(s.files.PathJoin(s.dir, table.BackingSSTNum.String()+tableSuffix))
		if errors.Is(err, fs.ErrNotExist) && s.wasCompacted(table) {
			return from, nil
		}
		if err != nil {
			return nil, err
		}
		defer file.Close() //nolint:errcheck // The file was only read.
		layers = append(layers, []sstable.ReadableFile{&readAhead{File: file}})
	}
	var settings pebble.Options
	settings.EnsureDefaults()
	flushed, err := pebble.NewExternalIter(&settings, &pebble.IterOptions{LowerBound: from, UpperBound: end}, layers)
	if err != nil {
		return nil, err
	}
	if !visitBoth(unflushed, flushed, visit) {
		next = nil
	}
	// An iterator that meets damage just stops early. Closing it returns the error.
	return next, flushed.Close()
}

// tablesFrom returns the tables that hold the keys from one key on, with the newest first. It also returns the key up
// to which they hold all, which is to if that is near.
func tablesFrom(levels [][]pebble.SSTableInfo, from, to []byte) (tables []pebble.SSTableInfo, end []byte) {
	// The tables of the first level overlap, and are listed with the oldest first.
	slices.Reverse(levels[0])
	var starts [][]byte
	for _, table := range slices.Concat(levels...) {
		if bytes.Compare(table.Largest.UserKey, from) < 0 {
			continue
		}
		tables = append(tables, table)
		if bytes.Compare(table.Smallest.UserKey, from) > 0 {
			starts = append(starts, table.Smallest.UserKey)
		}
	}
	slices.SortFunc(starts, bytes.Compare)
	end = to
	if len(starts) > tablesAhead && (to == nil || bytes.Compare(starts[tablesAhead], to) < 0) {
		end = starts[tablesAhead]
	}
	return slices.DeleteFunc(tables, func(table pebble.SSTableInfo) bool {
		return end != nil && bytes.Compare(table.Smallest.UserKey, end) >= 0
	}), end
}

// wasCompacted reports whether a table is no longer part of the store.
func (s *Store) wasCompacted(table pebble.SSTableInfo) bool {
	levels, err := s.SSTables()
	return err == nil && !slices.ContainsFunc(slices.Concat(levels...), func(live pebble.SSTableInfo) bool {
		return live.FileNum == table.FileNum
	})
}

// visitBoth visits the keys of two iterators in order, and reports whether visit wants more. If both have a key, the
// value is that of the newer.
func visitBoth(newer, older *pebble.Iterator, visit func(key, value []byte) bool) bool {
	hasNewer := newer.First()
	for hasOlder := older.First(); hasOlder; hasOlder = older.Next() {
		replaced := false
		for ; hasNewer && bytes.Compare(newer.Key(), older.Key()) <= 0; hasNewer = newer.Next() {
			replaced = bytes.Equal(newer.Key(), older.Key())
			if !visit(newer.Key(), newer.Value()) {
				return false
			}
		}
		if !replaced && !visit(older.Key(), older.Value()) {
			return false
		}
	}
	for ; hasNewer; hasNewer = newer.Next() {
		if !visit(newer.Key(), newer.Value()) {
			return false
		}
	}
	return true
}

// noTable is a filter that has an iterator pass over every table, and so read only the memtables. It bears the name of
// a property that Pebble gives all tables. A table that lacked it would only be read twice.
type noTable struct{}

func (noTable) Name() string                                        { return "obsolete-key" }
func (noTable) Intersects([]byte) (bool, error)                     { return false, nil }
func (noTable) SyntheticSuffixIntersects(_, _ []byte) (bool, error) { return false, nil }

// readAhead is a table's file that is read in large pieces.
type readAhead struct {
	vfs.File
	// piece holds the bytes from offset on. lastEnd is where the last read ended.
	piece           []byte
	offset, lastEnd int64
}

// ReadAt implements io.ReaderAt.
func (r *readAhead) ReadAt(to []byte, offset int64) (int, error) {
	followsOn := offset == r.lastEnd
	r.lastEnd = offset + int64(len(to))
	if offset >= r.offset && r.lastEnd <= r.offset+int64(len(r.piece)) {
		return copy(to, r.piece[offset-r.offset:]), nil
	}
	// A read elsewhere in the file is of an index, and must not displace the data that has been read ahead.
	if !followsOn || len(to) > readAheadBytes {
		return r.File.ReadAt(to, offset)
	}
	r.piece = slices.Grow(r.piece[:0], readAheadBytes)[:readAheadBytes]
	size, err := r.File.ReadAt(r.piece, offset)
	r.piece = r.piece[:size]
	r.offset = offset
	if size >= len(to) && errors.Is(err, io.EOF) {
		err = nil
	}
	return copy(to, r.piece), err
}

// Close does nothing, since Pebble does not close every file if it fails to open one. The scan closes them itself.
func (r *readAhead) Close() error {
	return nil
}
