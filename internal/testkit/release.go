package testkit

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gofrs/flock"
)

// ReleasedBinary returns the path of shortring as it was at an earlier commit of this repository, built without the
// race detector. The binary reports the commit as its version. It is kept in the user's cache folder under the commit
// and the Go version, so only the first call on a machine needs git and has to compile.
func ReleasedBinary(tb testing.TB, commit string) string {
	tb.Helper()
	cache, err := os.UserCacheDir()
	if err != nil { // The user has no home folder.
		cache = RepoFile("bin")
	}
	dir := filepath.Join(cache, "shortring-releases", fmt.Sprintf("%s-%s-%s-%s", commit, runtime.Version(), runtime.GOOS, runtime.GOARCH))
	Must(tb, os.MkdirAll(dir, 0o750))

	// Tests that ask at the same time wait here for the first to finish the build.
	lock := flock.New(filepath.Join(dir, "lock"))
	Must(tb, lock.Lock())
	defer func() { Must(tb, lock.Close()) }()

	binary := filepath.Join(dir, "shortring")
	if _, err := os.Stat(binary); err != nil {
		// The rename keeps a build that is interrupted from leaving half a binary in the cache.
		buildRelease(tb, extractCommit(tb, commit), commit, binary+".new")
		Must(tb, os.Rename(binary+".new", binary))
	}
	return binary
}

// extractCommit returns a new folder that holds the files of a commit.
func extractCommit(tb testing.TB, commit string) string {
	tb.Helper()
	var stderr bytes.Buffer
	git := exec.Command(Program(tb, "git"), "-C", RepoFile("."), "archive", "--format=zip", commit)
	git.Stderr = &stderr
	archive, err := git.Output()
	if err != nil {
		tb.Logf("git archive: %v\n%s", err, &stderr)
		Missing(tb, "git cannot read the released commit "+commit+": use a full clone of your own, or run git fetch --unshallow")
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	Must(tb, err)
	source := Dir(tb)
	Must(tb, os.CopyFS(source, files))
	return source
}

// buildRelease compiles the command in a folder of source files, and writes it to the file binary.
func buildRelease(tb testing.TB, source, version, binary string) {
	tb.Helper()
	runGo := func(args ...string) ([]byte, error) {
		cmd := exec.Command(Program(tb, "go"), args...)
		cmd.Dir = source
		// GOFLAGS is replaced because the cached binary must not depend on flags such as -race.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")
		return cmd.CombinedOutput()
	}
	// A release may need modules that today's go.mod does not list. Listing the packages downloads those modules,
	// which tells a machine that is offline from a release that does not compile.
	if printed, err := runGo("list", "-deps", "-f", "{{/* print only errors */}}", "./cmd/shortring"); err != nil {
		tb.Logf("go list: %v\n%s", err, printed)
		Missing(tb, "the Go modules of the release "+version+" could not be downloaded: run the tests once with access to a module proxy")
	}
	if printed, err := runGo("build", "-ldflags=-X main.version="+version, "-o", binary, "./cmd/shortring"); err != nil {
		tb.Fatalf("go build of the release %s: %v\n%s", version, err, printed)
	}
}
