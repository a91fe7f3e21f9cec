package disk

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/testkit"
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

// heldTables makes the creation of a table wait until released is closed.
type heldTables struct {
	vfs.FS
	released chan struct{}
}

func (h heldTables) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, tableSuffix) {
		<-h.released
	}
	return h.FS.Create(name, category)
}

func TestTablesDoNotYieldWhileWritesWaitForThem(t *testing.T) {
	held := heldTables{FS: vfs.NewMem(), released: make(chan struct{})}
	options := PebbleOptions(&Real{}, 0, slog.New(slog.DiscardHandler))
	options.FS = held
	options.MemTableSize = 256 << 10
	db, err := pebble.Open("store", options)
	if err != nil {
		t.Fatal(err)
	}
	written := make(chan error)
	go func() {
		var err error
		for i := 0; i < 2000 && err == nil; i++ {
			err = db.Set(fmt.Append(nil, i), make([]byte, 1<<10), pebble.NoSync)
		}
		written <- err
	}()
	table := yieldingFile{isLong: true}
	testkit.Eventually(t, "tables stop yielding while writes wait for a flush", func() bool { return !table.yields() })
	close(held.released)
	err = errors.Join(<-written, db.Close())
	if err != nil {
		t.Fatal(err)
	}
	if !table.yields() {
		t.Error("tables do not yield again after the writes have gone on")
	}
}
