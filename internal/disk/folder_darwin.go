package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// filesystemSyncIsSafe returns false, because macOS has no syncfs, and its sync may return before the writes are done.
func filesystemSyncIsSafe() bool {
	return false
}

// SyncFilesystem calls sync and then F_FULLFSYNC, which flushes the drive's own cache. That flush makes durable every
// file on the drive for which fsync has already been called.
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
