package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func (f *folder) SyncFilesystem() error {
	return unix.Syncfs(f.fd)
}

func allocate(file *os.File, bytes int64) error {
	return unix.Fallocate(int(file.Fd()), 0, 0, bytes)
}
