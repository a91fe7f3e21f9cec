package powercut

import (
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrNoPower is what a write at an offset, or its sync, returns after the cut.
var ErrNoPower = errors.New("the power is cut")

// sectorBytes is the size of the pieces in which a disk usually writes.
const sectorBytes = 512

// overwrite is a write at an offset.
type overwrite struct {
	at      int
	content []byte
}

// onto returns content with the write made in it. A gap before the write reads as zeros.
func (w overwrite) onto(content []byte) []byte {
	content = append(content, make([]byte, max(0, w.at+len(w.content)-len(content)))...)
	copy(content[w.at:], w.content)
	return content
}

// scatter returns content with some parts of the writes made in it. A write is divided at the bounds of sectors, and
// now and then within one. Each part reaches the disk or not, whatever became of the others.
func (o outcome) scatter(content []byte, writes []overwrite) []byte {
	if len(writes) == 0 {
		return content
	}
	chance := []float64{0, 0.5, 0.9, 1}[o.IntN(4)]
	for _, write := range writes {
		for rest := write; len(rest.content) > 0; {
			length := min(len(rest.content), sectorBytes-rest.at%sectorBytes)
			if o.IntN(2) == 0 {
				length = 1 + o.IntN(length)
			}
			if o.Float64() < chance {
				content = overwrite{at: rest.at, content: rest.content[:length]}.onto(content)
			}
			rest = overwrite{at: rest.at + length, content: rest.content[length:]}
		}
	}
	return content
}

// OpenReadWrite opens a file for writes at an offset, and creates it if it is missing.
func (f files) OpenReadWrite(path string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	_, err := f.Stat(path)
	if err != nil {
		created, err := f.Create(path, category)
		if err == nil {
			err = created.Close()
		}
		if err != nil {
			return nil, err
		}
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	opened, err := f.FS.OpenReadWrite(path, category)
	if err != nil {
		return nil, err
	}
	return inPlaceFile{File: opened, disk: f.disk, path: path, history: f.find(path)}, nil
}

// inPlaceFile is an open handle of a file that is written only at offsets. Its history is nil if the file was created
// after the cut.
type inPlaceFile struct {
	vfs.File
	disk    *Disk
	path    string
	history *node
}

func (f inPlaceFile) WriteAt(content []byte, at int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if !f.disk.survives(Write, f.path) {
		return 0, ErrNoPower
	}
	f.history.overwrites = append(f.history.overwrites, overwrite{at: int(at), content: slices.Clone(content)})
	return f.File.WriteAt(content, at)
}

func (f inPlaceFile) Sync() error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if !f.disk.survives(Sync, f.path) {
		return ErrNoPower
	}
	f.history.sync()
	return nil
}

func (f inPlaceFile) SyncData() error         { return f.Sync() }
func (inPlaceFile) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }
