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

// A Pebble manifest lists a store's tables. Pebble treats any damage in the manifest as a write that a crash cut short.
// It stops reading there, opens the store in that earlier state, and deletes the newer tables. To prevent that loss,
// manifestGuard records the manifest's synced length after each flush, and checks that length before Pebble opens the
// store.

const (
	manifestPrefix = "MANIFEST-"
	optionsPrefix  = "OPTIONS-"

	// syncedMarker names the marker file that records a manifest's name and synced length, such as
	// "MANIFEST-000007.1234". Pebble ignores markers that are not its own.
	syncedMarker = "synced"

	// sparePrefix and a manifest's name make the name of its spare copy. Pebble ignores such a file.
	sparePrefix = "SPARE-"

	// firstRecords is how many records a manifest has at least when it replaces another. The first lists all tables,
	// and the second is the change that caused the replacement.
	firstRecords = 2
)

var (
	// ErrManifest means that a store's manifest, markers or options are damaged or missing. Its tables may be intact.
	ErrManifest = errors.New("its list of tables is damaged")

	// ErrTableLost means that a store's manifest is intact, but a table that it lists is missing or has the wrong size.
	ErrTableLost = errors.New("one of its tables is lost")
)

// manifestGuard wraps a filesystem to track how many bytes of each manifest have been synced.
type manifestGuard struct {
	vfs.FS
	dir string
	// keepSpare has each manifest written twice.
	keepSpare bool

	mu          sync.Mutex
	syncedBytes map[string]int64

	// markerMu guards marker, and recorded, which is the marker's present value.
	markerMu sync.Mutex
	marker   *atomicfs.Marker
	recorded string
}

func (g *manifestGuard) Unwrap() vfs.FS { return g.FS }

func (g *manifestGuard) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := g.FS.Create(name, category)
	if err != nil || !strings.HasPrefix(g.PathBase(name), manifestPrefix) {
		return file, err
	}
	if g.keepSpare {
		spare, err := g.FS.Create(g.PathJoin(g.dir, sparePrefix+g.PathBase(name)), category)
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
		file = twinFile{File: file, spare: spare}
	}
	return &manifestFile{File: file, guard: g, name: g.PathBase(name)}, nil
}

// Remove removes a manifest's spare copy with it.
func (g *manifestGuard) Remove(name string) error {
	if g.keepSpare && strings.HasPrefix(g.PathBase(name), manifestPrefix) {
		err := g.FS.Remove(g.PathJoin(g.dir, sparePrefix+g.PathBase(name)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return g.FS.Remove(name)
}

// twinFile writes a manifest and its spare copy. Pebble removes the tables that a change has replaced only after the
// sync, so either file alone lists a complete set of tables, even after a crash.
type twinFile struct {
	vfs.File
	spare vfs.File
}

func (f twinFile) Write(content []byte) (int, error) {
	// A vfs.File may change the bytes that it is given.
	if _, err := f.spare.Write(slices.Clone(content)); err != nil {
		return 0, err
	}
	return f.File.Write(content)
}

func (f twinFile) Sync() error {
	return errors.Join(f.spare.Sync(), f.File.Sync())
}

func (f twinFile) Close() error {
	return errors.Join(f.spare.Close(), f.File.Close())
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

// recordLength saves the synced length of the current manifest in the marker. It returns no error, because it writes
// through files, which halts if a write keeps failing.
func (g *manifestGuard) recordLength(files *haltingFS) {
	g.markerMu.Lock()
	defer g.markerMu.Unlock()
	files.change(maxWriteTries, func() error {
		current, err := atomicfs.ReadMarker(files, g.dir, manifestMarker)
		if err != nil {
			return err
		}
		if g.marker == nil {
			g.marker, g.recorded, err = atomicfs.LocateMarker(files, g.dir, syncedMarker)
			if err != nil {
				return err
			}
		}
		g.mu.Lock()
		bytes, known := g.syncedBytes[current]
		g.mu.Unlock()
		value := fmt.Sprintf("%s.%d", current, bytes)
		if !known || value == g.recorded {
			return nil
		}
		g.recorded = value
		return errors.Join(g.marker.Move(value), g.marker.RemoveObsolete())
	})
}

func (g *manifestGuard) close() error {
	if g.marker == nil {
		return nil
	}
	return g.marker.Close()
}

// verify returns an error if Pebble would open the store without some of its tables. It changes no file's content.
func (g *manifestGuard) verify(settings *pebble.Options) error {
	names, err := g.List(g.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	current, currentErr := atomicfs.ReadMarker(g, g.dir, manifestMarker)
	synced, syncedErr := atomicfs.ReadMarker(g, g.dir, syncedMarker)
	if err := errors.Join(err, currentErr, syncedErr); err != nil {
		return err
	}
	if current == "" {
		if slices.ContainsFunc(names, comesAfterManifest) {
			return errors.New("no marker names its manifest")
		}
		return nil // The store's creation was never completed, so it holds nothing.
	}
	readable, err := readManifest(g, g.PathJoin(g.dir, current))
	if err != nil {
		return err
	}
	if synced == "" {
		return g.verifyWithoutMarker(settings, current, readable)
	}
	recorded, length, _ := strings.Cut(synced, ".")
	recordedBytes, err := strconv.ParseInt(length, 10, 64)
	switch {
	case err != nil:
		return fmt.Errorf("the marker %q cannot be read", synced)
	case current == recorded && readable.bytes < recordedBytes:
		return fmt.Errorf("only %d bytes of %s can be read, and %d were synced", readable.bytes, current, recordedBytes)
	case fileNumber(current) < fileNumber(recorded):
		return fmt.Errorf("its marker names %s, which %s has replaced", current, recorded)
	case current != recorded && readable.records < firstRecords:
		return fmt.Errorf("the beginning of %s cannot be read", current)
	}
	return nil
}

// comesAfterManifest reports whether a file is one that Pebble creates only once the store has a manifest.
func comesAfterManifest(name string) bool {
	return strings.HasSuffix(name, tableSuffix) || strings.HasPrefix(name, optionsPrefix)
}

// verifyWithoutMarker verifies a store written by an older release, which recorded no synced length. It cannot tell
// damage from a crash at the end of a flush, and returns an error for both.
func (g *manifestGuard) verifyWithoutMarker(settings *pebble.Options, current string, readable readablePart) error {
	if readable.damaged {
		return fmt.Errorf("only %d bytes of %s can be read", readable.bytes, current)
	}
	unlisted, lastSequence, err := g.unlistedTables(settings)
	if err != nil {
		return err
	}
	for _, name := range unlisted {
		// An interrupted compaction also leaves unlisted tables, but those hold no new writes and do no harm.
		if hasWritesAfter(g, g.PathJoin(g.dir, name), lastSequence) {
			return fmt.Errorf("%s lacks the table %s", current, name)
		}
	}
	if settings.ReadOnly {
		return nil
	}
	// Sync the manifest, so that the first recorded length includes no bytes that a power cut could still lose.
	file, err := g.Open(g.PathJoin(g.dir, current))
	if err != nil {
		return err
	}
	g.setSynced(current, readable.bytes)
	return errors.Join(file.Sync(), file.Close())
}

// unlistedTables returns the names of the tables that are newer than every table in the manifest. It also returns the
// highest sequence number in the tables that the manifest does list.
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

// classifyDamage returns ErrManifest or ErrTableLost to explain why Pebble could not open a store that passed verify.
func (g *manifestGuard) classifyDamage(settings *pebble.Options) error {
	db, err := g.openUnchecked(settings)
	if err != nil || db.Close() != nil {
		return ErrManifest // It fails even with the tables unchecked, so the markers or options are damaged.
	}
	current, _ := atomicfs.ReadMarker(g, g.dir, manifestMarker) // After an error, readManifest fails too.
	readable, err := readManifest(g, g.PathJoin(g.dir, current))
	if err != nil || readable.damaged {
		return ErrManifest // The unreadable part may record a compaction that replaced the missing table.
	}
	return ErrTableLost
}

// openUnchecked opens the store read-only, without checking that its tables exist.
func (g *manifestGuard) openUnchecked(settings *pebble.Options) (*pebble.DB, error) {
	settings = settings.Clone()
	settings.ReadOnly, settings.DisableConsistencyCheck = true, true
	return pebble.Open(g.dir, settings)
}

// readablePart describes the records of a manifest up to the first that cannot be read.
type readablePart struct {
	records int
	bytes   int64
	// damaged is true if unreadable data follows those records.
	damaged bool
}

func readManifest(on vfs.FS, path string) (readable readablePart, err error) {
	file, err := on.Open(path)
	if err != nil {
		return readable, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	records := record.NewReader(file, 0)
	for {
		next, err := records.Next()
		if err == nil {
			_, err = io.Copy(io.Discard, next)
		}
		switch {
		case errors.Is(err, io.EOF):
			return readable, nil
		case record.IsInvalidRecord(err):
			readable.damaged = true
			return readable, nil
		case err != nil:
			return readable, err
		}
		readable.records++
		readable.bytes = records.Offset()
	}
}

// fileNumber returns the number in the name of a manifest or a table, or 0.
func fileNumber(name string) uint64 {
	number, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, manifestPrefix), tableSuffix), 10, 64)
	return number
}
