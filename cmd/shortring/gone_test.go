package main

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/ring"
)

// releasedFolder unpacks the data folder of the first release.
func releasedFolder(t *testing.T) string {
	t.Helper()
	data := testkit.Dir(t)
	unpackRelease(t, testkit.RepoFile("cmd/shortring/testdata/releases/format-1"), data)
	return data
}

// linksWithFiles returns the keys of the default domain that have a file in a folder.
func linksWithFiles(t *testing.T, data string) (keys []string) {
	t.Helper()
	testkit.Must(t, fs.WalkDir(os.DirFS(data), ".", func(name string, entry fs.DirEntry, err error) error {
		key, isKey := ring.KeyAt(name)
		if err != nil || !isKey || entry.IsDir() || link.System(key) {
			return err
		}
		if _, domain := link.Split(key); domain == link.DefaultDomain {
			keys = append(keys, key)
		}
		return nil
	}))
	return keys
}

func TestReleasedFolderMissesFilesThatGoBeforeOrAfterTheUpgrade(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	for _, when := range []string{"before", "after"} {
		data := releasedFolder(t)
		keys := linksWithFiles(t, data)
		if len(keys) == 0 {
			t.Fatal("the released folder has no files")
		}
		removeFiles := func() {
			for _, key := range keys {
				testkit.Must(t, os.Remove(filepath.Join(data, ring.Path(key))))
			}
		}
		if when == "before" {
			removeFiles()
		}
		node := startDaemon(t, "serve", "--data", data, "--base-url", "https://go.example.com", "--keep-expired=off")
		if when == "after" {
			removeFiles()
		}
		visitor := dial(t, node.URL)
		for _, key := range keys {
			visit := visitor.ask("GET /" + key + " HTTP/1.1\r\nHost: go.example.com\r\n\r\n")
			if visit.status == http.StatusNotFound {
				t.Errorf("%s, whose file went %s the upgrade, is said never to have existed", key, when)
			}
		}
		node.Stop()
		check := newProcess(t, "check", "--data", data)
		check.Spawn()
		testkit.Equal(t, "the exit code of check", check.Wait(), exitFailure)
	}
}
