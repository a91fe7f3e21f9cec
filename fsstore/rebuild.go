package fsstore

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"shortring/internal/disk"
)

// RebuildOptions gives RebuildPack the facts about keys and values that only the caller knows.
type RebuildOptions struct {
	// Keep reports whether the key may still be in use. A deleted key would come back if an obsolete table still held
	// its value, so Keep should return false for every key that was ever deleted.
	Keep func(key string) bool
	// Newer returns the later of two values of a key. It is called when the tables do not show their order.
	Newer func(key string, a, b []byte) []byte
	// Logger must be set.
	Logger *slog.Logger
}

// RebuildPack builds a new pack in the directory to, from the table files of the store in dir. It does not read that
// store's manifest, and changes nothing in that store, which must not be open. It returns the names of the tables that
// it left out because their end cannot be read, as happens after a crash in the middle of a flush.
func RebuildPack(ctx context.Context, dir, to string, options RebuildOptions) (leftOut []string, err error) {
	device := &disk.Real{}
	fresh, err := openPack(to, Options{Disk: device, Logger: options.Logger})
	if err != nil {
		return nil, err
	}
	oldDir := filepath.Join(dir, packDir)
	leftOut, err = disk.MergeTables(device.Pebble(), oldDir, func(keyBytes []byte, versions []disk.Version) error {
		key := string(keyBytes)
		latest := options.latest(key, versions)
		// The marks are left out, since obsolete tables would add wrong ones. CoverFiles makes them again.
		if latest.Deleted || isMarkKey(key) || !isRowKey(key) && !options.Keep(key) {
			return ctx.Err()
		}
		return errors.Join(fresh.put(key, latest.Value), ctx.Err())
	})
	return leftOut, errors.Join(packError("rebuild", err), fresh.close())
}

// latest returns the version that was written last. Sequence numbers give the order of versions, with one exception:
// when a compaction finds a version to be the latest in the tables that it merges, it may set the version's number to
// 0. So latest finds the newest numbered version and the newest zeroed version, and then chooses between the two.
func (o RebuildOptions) latest(key string, versions []disk.Version) disk.Version {
	var numbered, zeroed *disk.Version
	for i, version := range versions {
		switch {
		case version.Sequence > 0 && (numbered == nil || version.Sequence > numbered.Sequence):
			numbered = &versions[i]
		case version.Sequence == 0 && (zeroed == nil || version.Table > zeroed.Table):
			zeroed = &versions[i]
		}
	}
	switch {
	case numbered == nil:
		return *zeroed
	case zeroed == nil || numbered.Table > zeroed.Table:
		return *numbered
	}
	// The numbered version is in an earlier table than the zeroed version. If the compaction read that earlier table,
	// the table is obsolete and the numbered version is the older of the two. Otherwise it is the newer. Only the
	// values themselves can show which is the case. A row's value shows nothing, so its numbered version wins, even if
	// that is a deletion: an obsolete table is rare, since Pebble removes it as soon as nothing reads it.
	switch {
	case isRowKey(key):
		return *numbered
	case numbered.Deleted, isStandIn(numbered.Value):
		return *zeroed
	case isStandIn(zeroed.Value):
		return *numbered
	}
	return disk.Version{Value: o.Newer(key, numbered.Value, zeroed.Value)}
}
