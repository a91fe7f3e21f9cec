package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// releasedToken is the admin's in every folder that testdata/releases/make.sh has made.
const releasedToken = "sr_only-for-the-tests-of-released-data"

func TestReleasedDataOpensWhole(t *testing.T) {
	t.Parallel()
	releases, err := filepath.Glob(testkit.RepoFile("cmd/shortring/testdata/releases/format-*"))
	if len(releases) == 0 {
		t.Fatal("there is no released data", err)
	}
	for _, release := range releases {
		for way, command := range map[string][]string{
			"folder": {"tar", "-xzf", filepath.Join(release, "data.tar.gz"), "--no-same-owner"},
			"backup": {"shortring", "restore", filepath.Join(release, "links.backup"), "--data", "."},
		} {
			t.Run(filepath.Base(release)+" "+way, func(t *testing.T) {
				t.Parallel()
				data := testkit.Dir(t)
				unpack := exec.Command(command[0], command[1:]...)
				unpack.Dir = data
				if printed, err := unpack.CombinedOutput(); err != nil {
					t.Fatalf("%q: %v\n%s", command, err, printed)
				}
				// The years must take nothing away.
				node := startDaemon(t, "serve", "--data", data, "--base-url", "https://go.example.com",
					"--analytics-retention=off", "--audit-retention=off", "--keep-expired=off")
				checkAnswers(t, node, readFile(t, filepath.Join(release, "answers.jsonl")))
				node.stop()

				check := newProcess(t, "check", "--data", data)
				check.spawn()
				testkit.Equal(t, "the exit code of check", check.wait(), 0)
			})
		}
	}
}

// checkAnswers asks a node all that the release was asked.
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

// checkStillHolds lets objects gain fields and notes be reworded, and nothing else change.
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
