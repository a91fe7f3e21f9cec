package testkit

import (
	"os"
	"sync"
	"testing"
)

var (
	dirsLock sync.Mutex
	dirsOf   = map[testing.TB][]string{}
)

// Dir returns a folder that is removed after the test. It is in memory where
// possible, since removing a tree of links from a disk is slow.
//
// Cleanups run last to first, and a node may be given a folder that is newer than
// itself. So a test's folders all go with its first, when its nodes have stopped.
func Dir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("/dev/shm", "shortring-test-")
	if err != nil {
		return tb.TempDir()
	}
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
