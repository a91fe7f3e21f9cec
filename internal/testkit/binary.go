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

// Binary returns the path of shortring, built as it is shipped. The race detector
// would slow it several times over, so it suits tests of bulk and of short commands.
func Binary(tb testing.TB) string {
	tb.Helper()
	Program(tb, "go")
	path, err := buildBinary()
	Must(tb, err)
	return path
}

// buildBinary uses one folder for the tests of all packages, so that only the first has to link.
var buildBinary = sync.OnceValues(func() (string, error) {
	dir := RepoFile("bin/tested")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }() // the process's end would unlock it too
	build := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "shortring/cmd/shortring")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if printed, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, printed)
	}
	return filepath.Join(dir, "shortring"), nil
})
