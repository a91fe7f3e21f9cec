package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// macOS has no syncfs, and only F_FULLFSYNC empties the drive's own cache.
func (f *folder) SyncFilesystem() error {
	if err := unix.Sync(); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_FULLFSYNC, 0)
	return err
}

func allocate(file *os.File, bytes int64) error {
	_, err := file.Write(make([]byte, bytes))
	return err
}
