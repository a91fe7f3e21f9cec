// Package release builds shortring as it was at an earlier commit of this repository. The tests of upgrades and the
// benchmark run such binaries.
package release

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// ErrUnavailable means that this machine lacks something that the build needs, and not that the release is at fault.
var ErrUnavailable = errors.New("the release cannot be built here")

// NoProfile is the profile of a build that no profile guides.
const NoProfile = "off"

// Binary returns the path of shortring as it was at a commit of the repository in the folder repo. profile is NoProfile,
// or the path within that commit of the profile that guides the compiler.
//
// The binary is built without the race detector, and reports the commit as its version. It is kept in the user's cache
// folder under the commit and the Go version, so only the first call on a machine needs git and has to compile.
func Binary(repo, commit, profile string) (binary string, err error) {
	cache, err := os.UserCacheDir()
	if err != nil { // The user has no home folder.
		cache = filepath.Join(repo, "bin")
	}
	dir := filepath.Join(cache, "shortring-releases", fmt.Sprintf("%s-%s-%s-%s", commit, runtime.Version(), runtime.GOOS, runtime.GOARCH))
	if profile != NoProfile {
		dir += "-pgo"
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}

	// Callers that ask at the same time wait here for the first to finish the build.
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	binary, err = filepath.Abs(filepath.Join(dir, "shortring"))
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	source, err := os.MkdirTemp("", "shortring-release-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(source)) }()
	if err := extract(repo, commit, source); err != nil {
		return "", err
	}
	// The rename keeps a build that is interrupted from leaving half a binary in the cache.
	if err := build(source, commit, profile, binary+".new"); err != nil {
		return "", err
	}
	return binary, os.Rename(binary+".new", binary)
}

// extract writes the files of a commit to the folder source.
func extract(repo, commit, source string) error {
	var stderr bytes.Buffer
	git := exec.Command("git", "-C", repo, "archive", "--format=zip", commit)
	git.Stderr = &stderr
	archive, err := git.Output()
	if err != nil {
		return fmt.Errorf("%w: git cannot read the commit %s: use a full clone of your own, or run git fetch --unshallow: %w\n%s",
			ErrUnavailable, commit, err, &stderr)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(source, files)
}

// build compiles the command in a folder of source files, and writes it to the file binary.
func build(source, version, profile, binary string) error {
	runGo := func(args ...string) ([]byte, error) {
		cmd := exec.Command("go", args...)
		cmd.Dir = source
		// GOFLAGS is replaced because the cached binary must not depend on flags such as -race.
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")
		return cmd.CombinedOutput()
	}
	// A release may need modules that today's go.mod does not list. Listing the packages downloads those modules,
	// which tells a machine that is offline from a release that does not compile.
	if printed, err := runGo("list", "-deps", "-f", "{{/* print only errors */}}", "./cmd/shortring"); err != nil {
		return fmt.Errorf("%w: the Go modules of %s could not be downloaded: run this once with access to a module proxy: %w\n%s",
			ErrUnavailable, version, err, printed)
	}
	if printed, err := runGo("build", "-pgo="+profile, "-ldflags=-X main.version="+version, "-o", binary, "./cmd/shortring"); err != nil {
		return fmt.Errorf("go build of the release %s: %w\n%s", version, err, printed)
	}
	return nil
}
