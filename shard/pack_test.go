package shard

import (
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

func TestFilesystemThatFoldsCaseGetsNoFiles(t *testing.T) {
	dir := testkit.Dir(t)
	// Two names for one file are how such a filesystem looks.
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "lock"), nil, 0o600))
	testkit.Must(t, os.Link(filepath.Join(dir, "lock"), filepath.Join(dir, "LOCK")))
	s, _ := open(t, dir)
	put(t, s, newRecord("hello", 1))
	loose, err := s.Loose(t.Context(), "hello")
	testkit.Must(t, err)
	testkit.Equal(t, "is a file", loose, false)
}

func TestReplayRepairsThePack(t *testing.T) {
	dir := testkit.Dir(t)
	s, stop := open(t, dir)
	want := map[string]link.Record{}
	write := func(key string, revision uint64, bulk bool) {
		record := newRecord(key, revision)
		want[key] = record
		putWrite(t, s, wire.Write{Record: record, Bulk: bulk})
	}
	write("packed", 1, true)
	write("file", 1, false)
	stop()

	rewindPack := remember(t, filepath.Join(dir, "pack"))
	s, stop = open(t, dir)
	write("packed", 2, true)
	write("file", 2, true)
	write("new", 1, true)
	rewindLog := remember(t, filepath.Join(dir, "log"))
	stop()
	rewindLog()
	rewindPack()

	s, _ = open(t, dir)
	checkHolds(t, s, want)
	testkit.Equal(t, "files", countFiles(t, s, "packed", "file", "new"), 1)
}

func countFiles(t *testing.T, s *replica, keys ...string) (count int) {
	t.Helper()
	for _, key := range keys {
		loose, err := s.Loose(t.Context(), key)
		testkit.Must(t, err)
		if loose {
			count++
		}
	}
	return count
}
