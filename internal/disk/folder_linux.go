package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"shortring/internal/pace"
)

// filesystemSyncIsSafe reports whether one syncfs call is enough to know that all writes are durable.
func filesystemSyncIsSafe() bool {
	var system unix.Utsname
	return unix.Uname(&system) == nil && syncfsReportsErrors(unix.ByteSliceToString(system.Release[:]))
}

// syncfsReportsErrors reports whether a kernel release is Linux 5.8 or later. In earlier releases, syncfs succeeds even
// if a write has failed.
func syncfsReportsErrors(release string) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 8)
}

func (f *folder) SyncFilesystem() error {
	return pace.SyncFilesystem(f.fd)
}

func allocate(file *os.File, bytes int64) error {
	return unix.Fallocate(int(file.Fd()), 0, 0, bytes)
}
