package testkit

import (
	_ "embed"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// programs has a line for each outside program that a test runs: the program's name, and the Debian package that has
// it. .ci/run installs them all.
//
//go:embed programs.txt
var programs string

// Missing skips a test that lacks something from outside the repository. In CI, where everything must be there, it
// fails the test instead. The reason should be one line that also says how to get the thing, since `make test` ends by
// listing the skipped tests under their reasons.
func Missing(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}

// MissingRoot logs a refusal and calls Missing, for a test that was refused something which only the user root may do.
func MissingRoot(tb testing.TB, refusal string) {
	tb.Helper()
	tb.Log(refusal)
	Missing(tb, "mounts and network namespaces need root: run the tests as root, and in a container only with --privileged")
}

// Program returns the path of an outside program. It calls Missing if the program is not on the PATH.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	found, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name+" is not on the PATH: "+howToInstall(name))
	}
	return found
}

func howToInstall(program string) string {
	if program == "nfpm" {
		return "go install github.com/goreleaser/nfpm/v2/cmd/nfpm@latest"
	}
	for line := range strings.Lines(programs) {
		name, debianPackage, _ := strings.Cut(strings.TrimSpace(line), " ")
		if name == program {
			return "apt-get install " + debianPackage
		}
	}
	return "install it with your system's package manager"
}

// Corpus reads a file of outside test data, which is kept beside the repository. It calls Missing if the file is not
// there.
func Corpus(tb testing.TB, name string) []byte {
	tb.Helper()
	content, err := os.ReadFile(RepoFile(filepath.Join("..", "shared", name)))
	if err != nil {
		tb.Log(err)
		top, _, _ := strings.Cut(name, "/")
		Missing(tb, "outside data is missing from "+path.Join("../shared", top)+`: see "Outside data" in docs/contributing.md`)
	}
	return content
}
