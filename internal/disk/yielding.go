package disk

import (
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/pace"
)

// stalledStores counts this process's stores whose writes wait for a flush or a compaction. While there is one, no
// flush or compaction yields, because on saturated cores that would keep those writes waiting for many seconds.
var stalledStores atomic.Int32

// yieldingFS makes work on the real disk share its processor with requests. It must wrap vfs.Default directly.
//
// A sync gives up the processor while it waits. Pebble's flushes and compactions would keep it for tens of milliseconds
// or more. They write a table block by block, with no lock held, so a write to a table is where they yield. So is a
// write to a side file.
type yieldingFS struct{ vfs.FS }

func (y yieldingFS) Unwrap() vfs.FS { return y.FS }

func (y yieldingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return yielding(y.FS.Create(name, category))
}

func (y yieldingFS) OpenReadWrite(name string, category vfs.DiskWriteCategory, options ...vfs.OpenOption) (vfs.File, error) {
	return yielding(y.FS.OpenReadWrite(name, category, options...))
}

func (y yieldingFS) OpenDir(name string) (vfs.File, error) {
	return yielding(y.FS.OpenDir(name))
}

// yielding wraps a file that has just been opened.
func yielding(file vfs.File, err error) (vfs.File, error) {
	system, ok := file.(pace.File)
	if err != nil || !ok {
		return file, err
	}
	isLong := strings.HasSuffix(system.Name(), tableSuffix) || strings.HasSuffix(system.Name(), sideScratchSuffix)
	return yieldingFile{File: file, system: system, isLong: isLong}, nil
}

type yieldingFile struct {
	vfs.File
	system pace.File
	// isLong says that a long job writes the file.
	isLong bool
}

// yields reports whether a write to the file must now give way to requests.
func (y yieldingFile) yields() bool {
	return y.isLong && stalledStores.Load() == 0
}

func (y yieldingFile) Write(content []byte) (int, error) {
	if y.yields() {
		pace.Yield()
	}
	return y.File.Write(content)
}

func (y yieldingFile) Sync() error     { return pace.Sync(y.system) }
func (y yieldingFile) SyncData() error { return pace.SyncData(y.system) }
