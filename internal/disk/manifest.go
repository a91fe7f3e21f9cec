package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/record"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// A manifest lists a store's tables. Pebble takes any damage in it for a write that a crash
// has cut short: it stops reading there, opens the store as it was before, and deletes the newer
// tables. So after each flush we note how long the manifest is, and check that before Pebble reads it.

const (
	manifestPrefix = "MANIFEST-"
	optionsPrefix  = "OPTIONS-"

	// syncedMarker holds the note, such as "MANIFEST-000007.1234". Pebble ignores markers that are not its own.
	syncedMarker = "synced"

	// A manifest that takes over from another begins with a record of all tables, and one of the change that caused it.
	firstRecords = 2
)

var (
	// ErrManifest means that a store's manifest, markers or options are damaged or missing. Its tables may be whole.
	ErrManifest = errors.New("its list of tables is damaged")

	// ErrTableLost means that a store's manifest is whole, and a table that it lists is missing or has another size.
	ErrTableLost = errors.New("one of its tables is lost")
)

// manifestGuard is a filesystem that knows how much of each manifest has been synced.
type manifestGuard struct {
	vfs.FS
	dir string

	mu          sync.Mutex
	syncedBytes map[string]int64

	// noting guards the marker and its value.
	noting sync.Mutex
	marker *atomicfs.Marker
	noted  string
}

func (g *manifestGuard) Unwrap() vfs.FS { return g.FS }

func (g *manifestGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := g.FS.Create(name, category)
	if err != nil || !strings.HasPrefix(g.PathBase(name), manifestPrefix) {
		return file, err
	}
	return &manifestFile{File: file, guard: g, name: g.PathBase(name)}, nil
}

func (g *manifestGuard) setSynced(name string, bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.syncedBytes[name] = bytes
}

type manifestFile struct {
	vfs.File
	guard   *manifestGuard
	name    string
	written int64
}

func (f *manifestFile) Write(content []byte) (int, error) {
	written, err := f.File.Write(content)
	f.written += int64(written)
	return written, err
}

func (f *manifestFile) Sync() error {
	err := f.File.Sync()
	if err == nil {
		f.guard.setSynced(f.name, f.written)
	}
	return err
}

// note saves how much of the present manifest has been synced. It writes through files, which halts instead of failing.
func (g *manifestGuard) note(files *haltingFS) {
	g.noting.Lock()
	defer g.noting.Unlock()
	files.change(maxWriteTries, func() error {
		current, err := atomicfs.ReadMarker(files, g.dir, manifestMarker)
		if err != nil {
			return err
		}
		if g.marker == nil {
			if g.marker, g.noted, err = atomicfs.LocateMarker(files, g.dir, syncedMarker); err != nil {
				return err
			}
		}
		g.mu.Lock()
		bytes, known := g.syncedBytes[current]
		g.mu.Unlock()
		note := fmt.Sprintf("%s.%d", current, bytes)
		if !known || note == g.noted {
			return nil
		}
		g.noted = note
		return errors.Join(g.marker.Move(note), g.marker.RemoveObsolete())
	})
}

func (g *manifestGuard) close() error {
	if g.marker == nil {
		return nil
	}
	return g.marker.Close()
}

// verify fails if Pebble would open the store without some of its tables. It changes nothing.
func (g *manifestGuard) verify(settings *pebble.Options) error {
	names, err := g.List(g.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	current, currentErr := atomicfs.ReadMarker(g, g.dir, manifestMarker)
	note, noteErr := atomicfs.ReadMarker(g, g.dir, syncedMarker)
	if err := errors.Join(err, currentErr, noteErr); err != nil {
		return err
	}
	if current == "" {
		if slices.ContainsFunc(names, comesAfterManifest) {
			return errors.New("no marker names its manifest")
		}
		return nil // it was never made in full
	}
	whole, err := readManifest(g, g.PathJoin(g.dir, current))
	if err != nil {
		return err
	}
	if note == "" {
		return g.verifyWithoutNote(settings, current, whole)
	}
	noted, length, _ := strings.Cut(note, ".")
	notedBytes, err := strconv.ParseInt(length, 10, 64)
	switch {
	case err != nil:
		return fmt.Errorf("the marker %q cannot be read", note)
	case current == noted && whole.bytes < notedBytes:
		return fmt.Errorf("only %d bytes of %s can be read, and %d were synced", whole.bytes, current, notedBytes)
	case fileNumber(current) < fileNumber(noted):
		return fmt.Errorf("its marker names %s, which %s has replaced", current, noted)
	case current != noted && whole.records < firstRecords:
		return fmt.Errorf("the beginning of %s cannot be read", current)
	}
	return nil
}

func comesAfterManifest(name string) bool {
	return strings.HasSuffix(name, tableSuffix) || strings.HasPrefix(name, optionsPrefix)
}

// verifyWithoutNote is for a store of an older release. It cannot tell damage from a crash at the end of a flush, and refuses both.
func (g *manifestGuard) verifyWithoutNote(settings *pebble.Options, current string, whole wholePart) error {
	if whole.damaged {
		return fmt.Errorf("only %d bytes of %s can be read", whole.bytes, current)
	}
	unlisted, lastSequence, err := g.unlistedTables(settings)
	if err != nil {
		return err
	}
	for _, name := range unlisted {
		// The tables of a compaction that was cut short hold nothing new.
		if hasWritesAfter(g, g.PathJoin(g.dir, name), lastSequence) {
			return fmt.Errorf("%s lacks the table %s", current, name)
		}
	}
	if settings.ReadOnly {
		return nil
	}
	// The first note must not promise bytes that a power cut could still take.
	file, err := g.Open(g.PathJoin(g.dir, current))
	if err != nil {
		return err
	}
	g.setSynced(current, whole.bytes)
	return errors.Join(file.Sync(), file.Close())
}

// unlistedTables returns the tables that are newer than all in the manifest, and the last sequence number in the listed ones.
func (g *manifestGuard) unlistedTables(settings *pebble.Options) (unlisted []string, lastSequence uint64, err error) {
	db, err := g.openUnchecked(settings)
	if err != nil {
		return nil, 0, err
	}
	levels, err := db.SSTables()
	names, listErr := tablesIn(g, g.dir)
	var lastNumber uint64
	for _, table := range slices.Concat(levels...) {
		lastNumber = max(lastNumber, uint64(table.FileNum))
		lastSequence = max(lastSequence, uint64(table.LargestSeqNum))
	}
	unlisted = slices.DeleteFunc(names, func(name string) bool { return fileNumber(name) <= lastNumber })
	return unlisted, lastSequence, errors.Join(err, listErr, db.Close())
}

// blame says what kind of damage has kept Pebble from opening a store whose manifest has passed verify.
func (g *manifestGuard) blame(settings *pebble.Options) error {
	db, err := g.openUnchecked(settings)
	if err != nil || db.Close() != nil {
		return ErrManifest // the tables are not at fault, so the markers or the options are
	}
	current, _ := atomicfs.ReadMarker(g, g.dir, manifestMarker) // an error shows in the next call
	whole, err := readManifest(g, g.PathJoin(g.dir, current))
	if err != nil || whole.damaged {
		return ErrManifest // it may lack the compaction that replaced the table
	}
	return ErrTableLost
}

// openUnchecked opens the store for reading, whether or not its tables are there.
func (g *manifestGuard) openUnchecked(settings *pebble.Options) (*pebble.DB, error) {
	settings = settings.Clone()
	settings.ReadOnly, settings.DisableConsistencyCheck = true, true
	return pebble.Open(g.dir, settings)
}

// wholePart describes a manifest's records, up to the first that cannot be read.
type wholePart struct {
	records int
	bytes   int64
	// damaged says that something follows them.
	damaged bool
}

func readManifest(on vfs.FS, path string) (whole wholePart, err error) {
	file, err := on.Open(path)
	if err != nil {
		return whole, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for records := record.NewReader(file, 0); ; {
		next, err := records.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, next)
		}
		switch {
		case errors.Is(err, io.EOF):
			return whole, nil
		case record.IsInvalidRecord(err):
			whole.damaged = true
			return whole, nil
		case err != nil:
			return whole, err
		}
		whole.records++
		whole.bytes = records.Offset()
	}
}

// fileNumber returns the number in the name of a manifest or a table, or 0.
func fileNumber(name string) uint64 {
	number, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, manifestPrefix), tableSuffix), 10, 64)
	return number
}
