package disk

import "golang.org/x/sys/unix"

func (f *folder) SyncFilesystem() error {
	return unix.Syncfs(f.fd)
}
