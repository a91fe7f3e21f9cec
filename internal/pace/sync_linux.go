package pace

import (
	"io/fs"
	"syscall"
	_ "unsafe" // go:linkname needs it.

	"golang.org/x/sys/unix"
)

// Sync is like file.Sync, but lets other goroutines have the processor while it waits for the disk.
//
// In an ordinary system call, a goroutine keeps its processor until the runtime's monitor has seen it there twice. The
// monitor looks as seldom as every 10 ms, so a sync of a few milliseconds usually keeps the processor to its end.
func Sync(file File) error {
	return syncBy(unix.SYS_FSYNC, file)
}

// SyncData is like Sync, but syncs only the metadata that is needed to read the data.
func SyncData(file File) error {
	return syncBy(unix.SYS_FDATASYNC, file)
}

// SyncFilesystem is like Sync, for the whole filesystem that holds an open file or directory.
func SyncFilesystem(fd int) error {
	return waitForDisk(unix.SYS_SYNCFS, uintptr(fd))
}

func syncBy(trap uintptr, file File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error
	err = raw.Control(func(fd uintptr) { syncErr = waitForDisk(trap, fd) })
	if err == nil {
		err = syncErr
	}
	if err != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: err}
	}
	return nil
}

func waitForDisk(trap, fd uintptr) error {
	errno := callWithoutProcessor(trap, fd)
	for errno == unix.EINTR {
		errno = callWithoutProcessor(trap, fd)
	}
	if errno != 0 {
		return errno
	}
	return nil
}

// callWithoutProcessor is syscall.Syscall with a hint to the runtime that the call will block. Nothing between the
// first and the last call may grow the stack or allocate.
//
//go:nosplit
//go:norace
func callWithoutProcessor(trap, fd uintptr) syscall.Errno {
	entersyscallblock()
	_, _, errno := syscall.RawSyscall6(trap, fd, 0, 0, 0, 0, 0)
	exitsyscall()
	return errno
}

// The runtime has no public form of these two functions. Its source promises to keep them for packages such as gVisor.

//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
