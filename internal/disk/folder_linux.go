package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func filesystemSyncIsSafe() bool {
	var system unix.Utsname
	return unix.Uname(&system) == nil && syncfsReportsErrors(unix.ByteSliceToString(system.Release[:]))
}

// syncfsReportsErrors is true from Linux 5.8 on. Before that, syncfs succeeds even if a write has failed.
func syncfsReportsErrors(release string) bool {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && (major > 5 || major == 5 && minor >= 8)
}

func (f *folder) SyncFilesystem() error {
	return unix.Syncfs(f.fd)
}

func allocate(file *os.File, bytes int64) error {
	return unix.Fallocate(int(file.Fd()), 0, 0, bytes)
}
