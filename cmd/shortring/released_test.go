package main

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// releasedToken is the admin's token in every folder that testdata/releases/make.sh has made.
const releasedToken = "sr_only-for-the-tests-of-released-data"

func TestReleasedDataOpensWhole(t *testing.T) {
	t.Parallel()
	releases, err := filepath.Glob(testkit.RepoFile("cmd/shortring/testdata/releases/format-*"))
	if len(releases) == 0 {
		t.Fatal("there is no released data", err)
	}
	for _, release := range releases {
		for way, fill := range map[string]func(t *testing.T, release, data string){"folder": unpackRelease, "backup": restoreRelease} {
			t.Run(filepath.Base(release)+" "+way, func(t *testing.T) {
				t.Parallel()
				data := testkit.Dir(t)
				fill(t, release, data)
				node := serveReleased(t, data)
				checkAnswers(t, node, readFile(t, filepath.Join(release, "answers.jsonl")))
				node.Stop()

				check := newProcess(t, "check", "--data", data)
				check.Spawn()
				testkit.Equal(t, "the exit code of check", check.Wait(), 0)
			})
		}
	}
}

// serveReleased starts a node on a release's data. It turns every retention off, so that nothing is removed however old
// the data gets.
func serveReleased(t *testing.T, data string) *process {
	t.Helper()
	return startDaemon(t, "serve", "--data", data, "--base-url", "https://go.example.com",
		"--analytics-retention=off", "--audit-retention=off", "--keep-expired=off")
}

// unpackRelease fills a folder with a release's data folder.
func unpackRelease(t *testing.T, release, data string) {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(readFile(t, filepath.Join(release, "data.tar.gz"))))
	testkit.Must(t, err)
	archive := tar.NewReader(unzipped)
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		testkit.Must(t, err)
		path := filepath.Join(data, entry.Name)
		if entry.Typeflag == tar.TypeDir {
			testkit.Must(t, os.MkdirAll(path, 0o750))
			continue
		}
		content, err := io.ReadAll(archive)
		testkit.Must(t, err)
		writeFile(t, path, string(content))
	}
}

// restoreRelease fills a folder from a release's backup.
func restoreRelease(t *testing.T, release, data string) {
	t.Helper()
	newProcess(t).restoredFrom(t, filepath.Join(release, "links.backup"), "--data", data)
}

// checkAnswers sends a node every request that was recorded for a release, and compares the answers with the release's.
func checkAnswers(t *testing.T, node *process, answers string) {
	t.Helper()
	if answers == "" {
		t.Fatal("the release has no answers to compare")
	}
	connection := dial(t, node.URL)
	for line := range strings.Lines(answers) {
		var was struct {
			API, Visit, Location string
			Status               int
			Answer               json.RawMessage
		}
		testkit.Must(t, json.Unmarshal([]byte(line), &was))
		if host, path, isVisit := strings.Cut(was.Visit, "/"); isVisit {
			got := connection.ask("GET /" + path + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n")
			testkit.Equal(t, was.Visit, sight{status: got.status, location: got.location}, sight{status: was.Status, location: was.Location})
			continue
		}
		got := connection.ask("GET /api/v1/" + was.API + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + releasedToken + "\r\n\r\n")
		testkit.Equal(t, "the status of "+was.API, got.status, http.StatusOK)
		checkStillHolds(t, was.API, json.RawMessage(got.body), was.Answer)
	}
}

// checkStillHolds compares a JSON answer with an earlier one. An object may have gained fields and its notes may
// differ, but any other change fails the test.
func checkStillHolds(t *testing.T, where string, got, was json.RawMessage) {
	t.Helper()
	var (
		gotFields, wasFields map[string]json.RawMessage
		gotItems, wasItems   []json.RawMessage
	)
	switch {
	case was[0] == '{' && json.Unmarshal(was, &wasFields) == nil && json.Unmarshal(got, &gotFields) == nil:
		delete(wasFields, "notes")
		for name, field := range wasFields {
			checkStillHolds(t, where+"."+name, gotFields[name], field)
		}
	case was[0] == '[' && json.Unmarshal(was, &wasItems) == nil && json.Unmarshal(got, &gotItems) == nil && len(gotItems) == len(wasItems):
		for i, item := range wasItems {
			checkStillHolds(t, fmt.Sprint(where, ".", i), gotItems[i], item)
		}
	default:
		testkit.Equal(t, where, string(got), string(was))
	}
}
