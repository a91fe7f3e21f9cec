package disk

import (
	"errors"
	"log/slog"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// A crash can leave a compaction's input and its output side by side. Both hold the same merge operands, and the tables
// do not show that, so a salvage needs a manifest to tell which of them are in use.

// formatMarker is the marker that holds a store's format version.
const formatMarker = "format-version"

// liveTables returns the names of the tables in dir that the store uses. If neither the manifest nor its spare copy can
// say, it returns all tables, and listed is false.
func liveTables(on vfs.FS, dir string) (names []string, listed bool, err error) {
	all, err := tablesIn(on, dir)
	if err != nil {
		return nil, false, err
	}
	manifest, err := intactManifest(on, dir)
	if manifest == "" || err != nil {
		return all, false, err
	}
	// Only Pebble can decode a manifest. So it opens a store in memory that has this manifest and an empty file for each
	// table, and removes the files that the manifest does not list.
	model, err := modelStore(on, dir, manifest, all)
	if err != nil {
		return nil, false, err
	}
	db, err := pebble.Open("", &pebble.Options{
		FS: model, DisableConsistencyCheck: true, DisableTableStats: true, DisableAutomaticCompactions: true, DisableWAL: true,
		Logger: pebbleLogger{slog.New(slog.DiscardHandler)},
	})
	if err != nil {
		return all, false, nil //nolint:nilerr // Memory does not fail, so the manifest makes no sense.
	}
	if err := db.Close(); err != nil {
		return nil, false, err
	}
	names, err = tablesIn(model, "")
	return names, true, err
}

// modelStore returns a filesystem in memory with a copy of a manifest, the markers that Pebble needs, and empty tables.
func modelStore(on vfs.FS, dir, manifest string, tables []string) (vfs.FS, error) {
	model := vfs.NewMem()
	name := strings.TrimPrefix(manifest, sparePrefix)
	if err := vfs.CopyAcrossFS(on, on.PathJoin(dir, manifest), model, name); err != nil {
		return nil, err
	}
	for _, table := range tables {
		file, err := model.Create(table, vfs.WriteCategoryUnspecified)
		if err != nil {
			return nil, err
		}
		if err := file.Close(); err != nil {
			return nil, err
		}
	}
	for markerName, value := range map[string]string{manifestMarker: name, formatMarker: pebble.FormatValueSeparation.String()} {
		marker, _, err := atomicfs.LocateMarker(model, "", markerName)
		if err != nil {
			return nil, err
		}
		if err := errors.Join(marker.Move(value), marker.Close()); err != nil {
			return nil, err
		}
	}
	return model, nil
}

// intactManifest returns the name of the store's manifest or of its spare copy, whichever can be read further. It
// returns "" if both lack something that was synced.
func intactManifest(on vfs.FS, dir string) (name string, err error) {
	// A marker that cannot be read is left empty, and the other one stands in for it.
	current, _ := atomicfs.ReadMarker(on, dir, manifestMarker)
	synced, _ := atomicfs.ReadMarker(on, dir, syncedMarker)
	recorded, length, _ := strings.Cut(synced, ".")
	if fileNumber(recorded) > fileNumber(current) {
		current = recorded
	}
	if current == "" {
		return "", nil
	}
	var best readablePart
	for _, candidate := range []string{current, sparePrefix + current} {
		readable, err := readManifest(on, on.PathJoin(dir, candidate))
		if Refused(err) {
			return "", err
		}
		if err == nil && readable.bytes > best.bytes {
			name = candidate
			best = readable
		}
	}
	recordedBytes, _ := strconv.ParseInt(length, 10, 64)
	if current == recorded && best.bytes < recordedBytes || current != recorded && (best.damaged || best.records < firstRecords) {
		return "", nil
	}
	return name, nil
}
