package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

// filesystemSyncIsSafe is false, since macOS has no syncfs, and its sync may return before the writes are done.
func filesystemSyncIsSafe() bool {
	return false
}

// SyncFilesystem ends with F_FULLFSYNC, which empties the drive's own cache. That
// makes durable every file on the drive that fsync has been called on before.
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
