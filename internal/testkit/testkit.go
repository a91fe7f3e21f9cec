// Package testkit holds what the tests of several packages share.
package testkit

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// waitTimeout is how long Eventually waits. It is long because only a test that fails waits that long.
const waitTimeout = 60 * time.Second

// NodeID is the id of the node in tests that have only one.
const NodeID = "testnode"

// Must fails the test at once if err is not nil.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Equal marks the test as failed unless got equals want. The test goes on.
func Equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s = %#v, want %#v", what, got, want)
	}
}

// Eventually waits until the condition holds, and fails the test if that takes longer than waitTimeout.
func Eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Logger returns a logger whose lines show when the test fails.
func Logger(tb testing.TB) *slog.Logger {
	tb.Helper()
	return slog.New(slog.NewTextHandler(tb.Output(), nil))
}

// repo is the repository's top folder. It is found by going up from the test's working folder, since a binary built
// with -trimpath does not know where its source is.
var repo = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}()

// RepoFile returns the path of a file in this repository.
func RepoFile(name string) string {
	return filepath.Join(repo, name)
}
