package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary builds shortring as it is shipped, without the race detector, and returns its path. The detector would make it
// several times slower, so this binary suits tests that move much data or run many short commands.
func Binary(tb testing.TB) string {
	tb.Helper()
	Program(tb, "go")
	path, err := buildBinary()
	Must(tb, err)
	return path
}

// buildBinary builds the binary once for each test process. The tests of all packages build into the same folder, so
// only the first of them has to link.
var buildBinary = sync.OnceValues(func() (string, error) {
	dir := RepoFile("bin/tested")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }() // The lock would also be released when the process ends.
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "shortring/cmd/shortring")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, printed)
	}
	return filepath.Join(dir, "shortring"), nil
})
