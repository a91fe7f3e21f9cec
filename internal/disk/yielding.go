package disk

import (
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"shortring/internal/pace"
)

// yieldingFS makes Pebble's flushes and compactions share their processor with requests. Either would otherwise keep it
// for tens of milliseconds or more. They write a table block by block, with no lock held, so a write is where they can
// wait.
type yieldingFS struct{ vfs.FS }

func (y yieldingFS) Unwrap() vfs.FS { return y.FS }

func (y yieldingFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := y.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return yieldingFile{file}, nil
}

type yieldingFile struct{ vfs.File }

func (y yieldingFile) Write(content []byte) (int, error) {
	pace.Yield()
	return y.File.Write(content)
}
