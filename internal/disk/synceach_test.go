package disk

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"shortring/internal/testkit"
)

// watchedFolder is a real folder that records the names that it syncs. Its syncs fail while failure is set.
type watchedFolder struct {
	*folder
	synced  []string
	failure error
}

func openWatched(t *testing.T) (*watchedFolder, Folder) {
	t.Helper()
	dir := t.TempDir()
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	testkit.Must(t, err)
	watched := &watchedFolder{folder: &folder{name: dir, fd: fd}}
	t.Cleanup(func() { testkit.Must(t, watched.Close()) })
	return watched, SyncEach(watched)
}

func (f *watchedFolder) SyncFile(name string) error {
	if err := errors.Join(f.failure, f.folder.SyncFile(name)); err != nil {
		return err
	}
	f.synced = append(f.synced, name)
	return nil
}

// SyncFilesystem always succeeds, as syncfs does on an old kernel.
func (*watchedFolder) SyncFilesystem() error { return nil }

func TestEachChangeIsSyncedFromTheInsideOut(t *testing.T) {
	watched, tree := openWatched(t)
	testkit.Must(t, errors.Join(
		tree.Mkdir("a"), tree.Mkdir("a/00"), tree.WriteFile("a/new", nil), tree.Rename("a/new", "a/00/k"), tree.SyncFilesystem(),
	))
	testkit.Equal(t, "after a write", strings.Join(watched.synced, " "), "a/00/k a/00 a .")
	watched.synced = nil
	testkit.Must(t, errors.Join(tree.Unlink("a/00/k"), tree.Rmdir("a/00"), tree.SyncFilesystem()))
	testkit.Equal(t, "after a removal", strings.Join(watched.synced, " "), "a .")
}

func TestFailedSyncOfOneFileIsNeverForgotten(t *testing.T) {
	watched, tree := openWatched(t)
	testkit.Must(t, tree.Mkdir("a"))
	watched.failure = syscall.EIO
	testkit.Equal(t, "the sync fails", errors.Is(tree.SyncFilesystem(), syscall.EIO), true)
	watched.failure = nil
	testkit.Equal(t, "the next fails too", errors.Is(tree.SyncFilesystem(), syscall.EIO), true)
}

func TestUnsyncedNamesAreBounded(t *testing.T) {
	watched, tree := openWatched(t)
	for i := range maxUnsyncedNames {
		testkit.Must(t, tree.NoteWritten(fmt.Sprint("removed-", i)))
	}
	testkit.Equal(t, "what a writer has synced", strings.Join(watched.synced, " "), ".")
}
