package disk

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// markerPrefix begins the name of each marker. A marker is an empty file whose name holds a value, such as the store's
// current manifest or its format version.
const markerPrefix = "marker."

// manifestMarker is the marker that names a store's manifest.
const manifestMarker = "manifest"

// orderedFS syncs a directory before a marker in it is created or removed. At each start, Pebble creates a manifest,
// creates a marker for it and removes the old marker, with only one sync for all three steps. If a power cut kept a
// later step but lost an earlier one, the store would not open.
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
