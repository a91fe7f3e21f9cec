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

// Version is one write to a key, as a Pebble table holds it.
type Version struct {
	Value   []byte
	Deleted bool
	// Operand says that the value is to be merged into the key's older writes, and does not replace them.
	Operand bool
	// Sequence orders a key's writes. A compaction sets it to 0 when no older write is left in the store.
	Sequence uint64
	// Table is the file number of the table. Later tables have higher numbers.
	Table uint64
}

// entrySource gives the writes of one table in order.
type entrySource interface {
	// next returns the next write, whose bytes the caller may keep. The key is nil at the end of the table.
	next() (key []byte, version Version, err error)
	close() error
}

// entryOpener opens the table at a path.
type entryOpener func(on vfs.FS, path string) (entrySource, error)

// table reads one Pebble table from its first key to its last, without using a manifest.
type table struct {
	path    string
	number  uint64
	entries entrySource
	// key is the current key, or nil at the end of the table.
	key     []byte
	version Version
}

// errIncomplete means that the end of a table cannot be read, as happens after a crash while it was being written.
var errIncomplete = errors.New("the table is not whole")

func tablesIn(on vfs.FS, dir string) ([]string, error) {
	names, err := on.List(dir)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, tableSuffix) }), err
}

// openTable opens a table and positions it at its first key.
func openTable(on vfs.FS, path string, open entryOpener) (*table, error) {
	entries, err := open(on, path)
	if err != nil {
		return nil, err
	}
	t := &table{path: path, number: fileNumber(on.PathBase(path)), entries: entries}
	if err := t.advance(); err != nil {
		return nil, errors.Join(err, t.close())
	}
	return t, nil
}

// advance moves to the next entry. In a table that has just been opened, it moves to the first.
func (t *table) advance() (err error) {
	t.key, t.version, err = t.entries.next()
	t.version.Table = t.number
	if err != nil {
		return fmt.Errorf("read %s: %w", t.path, err)
	}
	return nil
}

func (t *table) close() error {
	return t.entries.close()
}

// versionOf returns a write without its table. It copies the value.
func versionOf(key pebble.InternalKey, value []byte) Version {
	version := Version{Sequence: uint64(key.SeqNum()), Operand: key.Kind() == pebble.InternalKeyKindMerge}
	isSet := key.Kind() == pebble.InternalKeyKindSet || key.Kind() == pebble.InternalKeyKindSetWithDelete
	version.Deleted = !isSet && !version.Operand
	if !version.Deleted {
		version.Value = bytes.Clone(value)
	}
	return version
}

// openReader opens Pebble's own reader of a table. merger is the name of the store's merger, or empty for the default.
func openReader(on vfs.FS, path, merger string) (*sstable.Reader, error) {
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
	options := defaults.MakeReaderOptions()
	options.Mergers = sstable.Mergers{merger: pebble.DefaultMerger} // A reader only checks the name, and merges nothing.
	reader, err := sstable.NewReader(context.Background(), readable, options)
	if pebble.IsCorruptionError(err) {
		err = errIncomplete
	}
	if err != nil {
		return nil, errors.Join(err, readable.Close())
	}
	return reader, nil
}

// intactEntries is an entrySource that fails at any damage.
type intactEntries struct {
	reader  *sstable.Reader
	entries sstable.Iterator
	begun   bool
}

func openIntact(on vfs.FS, path string) (entrySource, error) {
	reader, err := openReader(on, path, "")
	if err != nil {
		return nil, err
	}
	entries, err := reader.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), reader.Close())
	}
	return &intactEntries{reader: reader, entries: entries}, nil
}

func (e *intactEntries) next() (key []byte, version Version, err error) {
	move := e.entries.Next
	if !e.begun {
		move = e.entries.First
	}
	e.begun = true
	entry := move()
	if entry == nil {
		return nil, version, e.entries.Error()
	}
	value, _, err := entry.Value(nil)
	return bytes.Clone(entry.K.UserKey), versionOf(entry.K, value), err
}

func (e *intactEntries) close() error {
	return errors.Join(e.entries.Close(), e.reader.Close())
}

// hasWritesAfter reports whether a table holds a write with a sequence number above the given one. It returns false if
// the table cannot be read.
func hasWritesAfter(on vfs.FS, path string, sequence uint64) bool {
	t, err := openTable(on, path, openIntact)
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

// MergeTables reads all tables in a store's directory, including obsolete ones, and calls visit for each key in order,
// with all of that key's versions. It skips the tables whose end cannot be read, and returns their names. Any other
// damage is an error. It ignores deletions of ranges.
func MergeTables(on vfs.FS, dir string, visit func(key []byte, versions []Version) error) (incomplete []string, err error) {
	names, err := tablesIn(on, dir)
	if err != nil {
		return nil, err
	}
	return mergeTables(on, dir, names, openIntact, visit)
}

// mergeTables is MergeTables for the named tables, which it reads with the given opener.
func mergeTables(
	on vfs.FS, dir string, names []string, opener entryOpener, visit func(key []byte, versions []Version) error,
) (incomplete []string, err error) {
	waiting, incomplete, err := tablesByFirstKey(on, dir, names, opener)
	if err != nil {
		return nil, err
	}
	// A store may have thousands of tables, so each is open only while the merge is within its range of keys.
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
			next, err := openTable(on, waiting[0].path, opener)
			if err != nil {
				return nil, err
			}
			open = append(open, next)
			waiting = waiting[1:]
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
	return incomplete, nil
}

func compareKeys(a, b *table) int {
	return bytes.Compare(a.key, b.key)
}

// tablesByFirstKey returns the named tables, sorted by their first keys, and the names of the incomplete tables. The
// returned tables are not open, and have only path and key set.
func tablesByFirstKey(on vfs.FS, dir string, names []string, opener entryOpener) (tables []*table, incomplete []string, err error) {
	for _, name := range names {
		t, err := openTable(on, on.PathJoin(dir, name), opener)
		if errors.Is(err, errIncomplete) {
			incomplete = append(incomplete, name)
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
	return tables, incomplete, nil
}

// takeVersions returns all versions of a key in the tables, and advances each table past that key.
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
