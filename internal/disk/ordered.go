package disk

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// markerPrefix begins the empty files by whose names Pebble knows its manifest and its format.
const markerPrefix = "marker."

// manifestMarker is the marker that names a store's manifest.
const manifestMarker = "manifest"

// orderedFS syncs a directory before a marker in it is made or removed. At each start
// Pebble makes a manifest, makes a marker for it and removes the old marker, all under
// one sync. A power cut that kept a later step without an earlier one would leave a store that does not open.
type orderedFS struct{ vfs.FS }

func (o orderedFS) Unwrap() vfs.FS { return o.FS }

func (o orderedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := o.syncBeforeMarker(name); err != nil {
		return nil, err
	}
	return o.FS.Create(name, category)
}

func (o orderedFS) Remove(name string) error {
	if err := o.syncBeforeMarker(name); err != nil {
		return err
	}
	return o.FS.Remove(name)
}

func (o orderedFS) syncBeforeMarker(name string) error {
	if !strings.HasPrefix(o.PathBase(name), markerPrefix) {
		return nil
	}
	dir, err := o.OpenDir(o.PathDir(name))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
