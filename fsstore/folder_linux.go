package fsstore

import "golang.org/x/sys/unix"

func (f *folder) syncFilesystem() error {
	return unix.Syncfs(f.fd)
}
