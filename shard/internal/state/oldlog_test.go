package state

import (
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"shortring/internal/disk"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// crampedDisk is the real disk, but has no room for the log's segments until hasRoom is set.
type crampedDisk struct {
	disk.Real
	hasRoom atomic.Bool
}

func (d *crampedDisk) Pebble() vfs.FS {
	return errorfs.Wrap(d.Real.Pebble(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWriteAt && strings.Contains(op.Path, "segment-") && !d.hasRoom.Load() {
			return syscall.ENOSPC
		}
		return nil
	}))
}

func TestLinksAreServedWhileThereIsNoRoomToMigrateTheLog(t *testing.T) {
	dir := testkit.Dir(t)
	s := openState(t, dir, nil)
	s.create(newRecord("k", 1))
	testkit.Must(t, s.Checkpoint())
	s.stop()
	packed, err := os.Open("../journal/testdata/format-1.db.gz")
	testkit.Must(t, err)
	unpacked, err := gzip.NewReader(packed)
	testkit.Must(t, err)
	oldLog, err := io.ReadAll(unpacked)
	testkit.Must(t, errors.Join(err, packed.Close()))
	path := filepath.Join(dir, logDir)
	testkit.Must(t, errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o750), os.WriteFile(filepath.Join(path, "raft.db"), oldLog, 0o600)))

	cramped := &crampedDisk{}
	s = openState(t, dir, func(config *Config) { config.Disk = cramped })
	testkit.Equal(t, "the disk is called full", errors.Is(s.MakeWritable(), wire.ErrFull), true)
	_, err = s.readRecord("k")
	testkit.Must(t, err)

	cramped.hasRoom.Store(true)
	testkit.Must(t, s.MakeWritable())
	testkit.Equal(t, "the group", s.Saved().Group, "g1")
	testkit.Equal(t, "the stores are read-only", s.readOnly.Load(), false)
}
