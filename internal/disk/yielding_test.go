package disk

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A release of Pebble whose files no longer embed an os.File would still work, but would quietly bring back the stalls.
func TestPebblesFilesCanYield(t *testing.T) {
	for name, isLong := range map[string]bool{"000001.sst": true, "MANIFEST-000001": false} {
		file, err := yieldingFS{vfs.Default}.Create(filepath.Join(t.TempDir(), name), vfs.WriteCategoryUnspecified)
		if err != nil {
			t.Fatal(err)
		}
		wrapped, ok := file.(yieldingFile)
		if !ok || wrapped.isLong != isLong {
			t.Errorf("%s is opened as %#v", name, file)
		}
		if err := errors.Join(file.Sync(), file.SyncData(), file.Close()); err != nil {
			t.Error(err)
		}
	}
}

// A running node saves side files of up to 32 MiB, and requests must not wait for that.
func TestSideFilesYieldAsTablesDo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "filter"+sideScratchSuffix)
	file, err := withoutWaiting(&Real{}).Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	wrapped, ok := file.(yieldingFile)
	if !ok || !wrapped.isLong {
		t.Errorf("a side file is opened as %T, and its writes do not yield", file)
	}
	if err := file.Close(); err != nil {
		t.Error(err)
	}
}
