package disk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Version is what one table holds under a key.
type Version struct {
	Value   []byte
	Deleted bool
	// Sequence orders a key's writes. A compaction sets it to 0 when no older write is left in the store.
	Sequence uint64
	// Table is the number of the table. Later tables have higher ones.
	Table uint64
}

// table reads one table from its first key to its last, with no help from a manifest.
type table struct {
	path    string
	number  uint64
	reader  *sstable.Reader
	entries sstable.Iterator
	// key is nil at the end.
	key     []byte
	version Version
}

// errNotWhole means that a table's end cannot be read, as when a crash came while it was written.
var errNotWhole = errors.New("the table is not whole")

func tablesIn(on vfs.FS, dir string) ([]string, error) {
	names, err := on.List(dir)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, tableSuffix) }), err
}

// openTable returns a table that stands at its first key.
func openTable(on vfs.FS, path string) (*table, error) {
	file, err := on.Open(path)
	if err != nil {
		return nil, err
	}
	readable, err := sstable.NewSimpleReadable(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	var defaults pebble.Options
	defaults.EnsureDefaults()
	t := &table{path: path, number: fileNumber(on.PathBase(path))}
	t.reader, err = sstable.NewReader(context.Background(), readable, defaults.MakeReaderOptions())
	if pebble.IsCorruptionError(err) {
		err = errNotWhole
	}
	if err != nil {
		return nil, errors.Join(err, readable.Close())
	}
	t.entries, err = t.reader.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), t.reader.Close())
	}
	if err := t.advance(); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// advance moves to the next entry, or to the first.
func (t *table) advance() error {
	move := t.entries.Next
	if t.key == nil {
		move = t.entries.First
	}
	entry, err := move(), t.entries.Error()
	t.key = nil
	if entry != nil {
		t.key = bytes.Clone(entry.K.UserKey)
		kind := entry.Kind()
		isSet := kind == pebble.InternalKeyKindSet || kind == pebble.InternalKeyKindSetWithDelete
		t.version = Version{Deleted: !isSet, Sequence: uint64(entry.SeqNum()), Table: t.number}
		if isSet {
			t.version.Value, _, err = entry.Value(nil)
			t.version.Value = bytes.Clone(t.version.Value)
		}
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", t.path, err)
	}
	return nil
}

func (t *table) close() error {
	return errors.Join(t.entries.Close(), t.reader.Close())
}

// hasWritesAfter is false for a table that cannot be read.
func hasWritesAfter(on vfs.FS, path string, sequence uint64) bool {
	t, err := openTable(on, path)
	if err != nil {
		return false
	}
	defer t.close() //nolint:errcheck // nothing was written
	for ; err == nil && t.key != nil; err = t.advance() {
		if t.version.Sequence > sequence {
			return true
		}
	}
	return false
}

// MergeTables visits, in order, each key of the tables in a store's directory, with all its versions. Some tables
// may be obsolete. It passes over those whose end cannot be read, and returns their names; any other damage is an error.
// It knows only sets and deletes of single keys.
func MergeTables(on vfs.FS, dir string, visit func(key []byte, versions []Version) error) (notWhole []string, err error) {
	waiting, notWhole, err := tablesByFirstKey(on, dir)
	if err != nil {
		return nil, err
	}
	// A store may have thousands of tables, so each is open only while the merge is among its keys.
	var open []*table
	defer func() {
		for _, t := range open {
			err = errors.Join(err, t.close())
		}
	}()
	for len(open)+len(waiting) > 0 {
		var key []byte
		if len(open) > 0 {
			key = slices.MinFunc(open, compareKeys).key
		}
		if len(waiting) > 0 && (key == nil || bytes.Compare(waiting[0].key, key) <= 0) {
			next, err := openTable(on, waiting[0].path)
			if err != nil {
				return nil, err
			}
			open, waiting = append(open, next), waiting[1:]
			continue
		}
		versions, err := takeVersions(open, key)
		if err == nil {
			err = visit(key, versions)
		}
		open = slices.DeleteFunc(open, func(t *table) bool {
			if t.key == nil {
				err = errors.Join(err, t.close())
			}
			return t.key == nil
		})
		if err != nil {
			return nil, err
		}
	}
	return notWhole, nil
}

func compareKeys(a, b *table) int {
	return bytes.Compare(a.key, b.key)
}

// tablesByFirstKey returns closed tables, which know only their paths and their first keys.
func tablesByFirstKey(on vfs.FS, dir string) (tables []*table, notWhole []string, err error) {
	names, err := tablesIn(on, dir)
	if err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		t, err := openTable(on, on.PathJoin(dir, name))
		if errors.Is(err, errNotWhole) {
			notWhole = append(notWhole, name)
			continue
		}
		if err == nil {
			err = t.close()
		}
		if err != nil {
			return nil, nil, err
		}
		if t.key != nil {
			tables = append(tables, &table{path: t.path, key: t.key})
		}
	}
	slices.SortFunc(tables, compareKeys)
	return tables, notWhole, nil
}

// takeVersions moves every table past a key.
func takeVersions(tables []*table, key []byte) (versions []Version, err error) {
	for _, t := range tables {
		for t.key != nil && bytes.Equal(t.key, key) {
			versions = append(versions, t.version)
			if err := t.advance(); err != nil {
				return nil, err
			}
		}
	}
	return versions, nil
}
