package testkit

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"testing"
)

var (
	dirsLock sync.Mutex
	dirsOf   = map[testing.TB][]string{}
)

const (
	memoryDir  = "/dev/shm"
	dirPattern = "shortring-test-"

	// leastMemoryBytes is how much of memoryDir must be free for tests to use it. That is room for the nodes of all
	// tests that run at once. A container's /dev/shm has only 64 MiB by default.
	leastMemoryBytes = 2 << 30
)

// hasRoom reports whether a folder's filesystem has so many bytes free.
func hasRoom(dir string, bytes float64) bool {
	var stat syscall.Statfs_t
	return syscall.Statfs(dir, &stat) == nil && float64(stat.Bavail)*float64(stat.Bsize) >= bytes
}

// Dir returns a folder that is removed after the test. It is in memory where
// there is room, since removing a tree of links from a disk is slow.
//
// Cleanups run last to first, and a node may be given a folder that is newer than
// itself. So a test's folders all go with its first, when its nodes have stopped.
func Dir(tb testing.TB) string {
	tb.Helper()
	dir, err := "", errors.ErrUnsupported
	if hasRoom(memoryDir, leastMemoryBytes) {
		dir, err = os.MkdirTemp(memoryDir, dirPattern)
	}
	if err != nil {
		dir, err = os.MkdirTemp("", dirPattern)
	}
	Must(tb, err)
	dirsLock.Lock()
	defer dirsLock.Unlock()
	if dirsOf[tb] == nil {
		tb.Cleanup(func() { removeDirs(tb) })
	}
	dirsOf[tb] = append(dirsOf[tb], dir)
	return dir
}

func removeDirs(tb testing.TB) {
	tb.Helper()
	dirsLock.Lock()
	dirs := dirsOf[tb]
	delete(dirsOf, tb)
	dirsLock.Unlock()
	for _, dir := range dirs {
		if err := os.RemoveAll(dir); err != nil {
			tb.Error(err)
		}
	}
}
