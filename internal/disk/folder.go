package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	fileMode = 0o640
	dirMode  = 0o750

	// typicalFileBytes is the initial size of the read buffer. It is large enough to read most files in one call.
	typicalFileBytes = 512
)

// folder implements Folder with system calls relative to one open directory. It avoids package os, which tries to
// register every file with the network poller and so doubles the number of system calls for a small file.
type folder struct {
	name string
	fd   int
}

// OpenFolder implements Disk.
func (*Real) OpenFolder(name string) (Folder, error) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	opened := &folder{name: name, fd: fd}
	if !filesystemSyncIsSafe() {
		return SyncEach(opened), nil
	}
	return opened, nil
}

func (f *folder) ReadFile(name string) ([]byte, error) {
	fd, err := unix.Openat(f.fd, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd) //nolint:errcheck // nothing was written

	content := make([]byte, 0, typicalFileBytes)
	for {
		n, err := unix.Read(fd, content[len(content):cap(content)])
		if err != nil {
			return nil, err
		}
		content = content[:len(content)+n]
		// A read of a regular file is short only at the end of the file, so no further read is needed. If the content
		// were incomplete, the tree would notice when it checks the file's trailer.
		if len(content) < cap(content) {
			return content, nil
		}
		content = slices.Grow(content, 3*len(content))
	}
}

func (f *folder) WriteFile(name string, content []byte) error {
	fd, err := unix.Openat(f.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_CLOEXEC, fileMode)
	if err != nil {
		return err
	}
	for len(content) > 0 && err == nil {
		var n int
		n, err = unix.Write(fd, content)
		content = content[max(n, 0):]
	}
	return errors.Join(err, unix.Close(fd))
}

func (f *folder) ReadDir(name string) ([]fs.DirEntry, error) {
	return os.ReadDir(filepath.Join(f.name, name))
}

func (f *folder) Stat(name string) error {
	var stat unix.Stat_t
	return unix.Fstatat(f.fd, name, &stat, 0)
}

func (f *folder) SyncFile(name string) error {
	fd, err := unix.Openat(f.fd, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.Fsync(fd), unix.Close(fd))
}

// NoteWritten does nothing, because a sync of the filesystem includes the writes of every process.
func (*folder) NoteWritten(string) error { return nil }

func (f *folder) Rename(from, to string) error { return unix.Renameat(f.fd, from, f.fd, to) }
func (f *folder) Mkdir(name string) error      { return unix.Mkdirat(f.fd, name, dirMode) }
func (f *folder) Unlink(name string) error     { return unix.Unlinkat(f.fd, name, 0) }
func (f *folder) Rmdir(name string) error      { return unix.Unlinkat(f.fd, name, unix.AT_REMOVEDIR) }
func (f *folder) Close() error                 { return unix.Close(f.fd) }
