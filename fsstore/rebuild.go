package fsstore

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"

	"shortring/internal/disk"
)

// RebuildOptions tells RebuildPack what only the owner of the values knows.
type RebuildOptions struct {
	// Keep reports whether the key may still be in use. A deleted key comes back if an obsolete
	// table outlived its deletion, so Keep should be false for every key that was ever deleted.
	Keep func(key string) bool
	// Newer returns the later of two values of a key, where the tables cannot tell.
	Newer func(key string, a, b []byte) []byte
	// Logger must be set.
	Logger *slog.Logger
}

// RebuildPack makes a new pack in the directory to, from the tables of the store in dir, whose manifest it does not read.
// It changes nothing in that store, which must not be open. It returns the names of the tables that
// it left out because their end cannot be read, as after a crash in the middle of a flush.
func RebuildPack(ctx context.Context, dir, to string, options RebuildOptions) (leftOut []string, err error) {
	on := &disk.Real{}
	fresh, err := openPack(to, Options{Disk: on, Logger: options.Logger})
	if err != nil {
		return nil, err
	}
	leftOut, err = disk.MergeTables(on.Pebble(), filepath.Join(dir, packDir), func(keyBytes []byte, versions []disk.Version) error {
		key := string(keyBytes)
		latest := options.latest(key, versions)
		if latest.Deleted || !options.Keep(key) {
			return ctx.Err()
		}
		return errors.Join(fresh.put(key, latest.Value), ctx.Err())
	})
	return leftOut, errors.Join(packError("rebuild", err), fresh.close())
}

// latest picks a key's last write. Sequence numbers order all versions but those that a
// compaction has *settled*: it found them to be the latest in its tables, and set their numbers to 0.
func (o RebuildOptions) latest(key string, versions []disk.Version) disk.Version {
	var numbered, settled *disk.Version
	for i, version := range versions {
		switch {
		case version.Sequence > 0 && (numbered == nil || version.Sequence > numbered.Sequence):
			numbered = &versions[i]
		case version.Sequence == 0 && (settled == nil || version.Table > settled.Table):
			settled = &versions[i]
		}
	}
	switch {
	case numbered == nil:
		return *settled
	case settled == nil || numbered.Table > settled.Table:
		return *numbered
	}
	// The numbered version is in an earlier table. If the compaction read that table, it
	// is obsolete and the version is the older one; if not, it is the newer. Only the values can tell.
	switch {
	case numbered.Deleted, isStandIn(numbered.Value):
		return *settled
	case isStandIn(settled.Value):
		return *numbered
	}
	return disk.Version{Value: o.Newer(key, numbered.Value, settled.Value)}
}
