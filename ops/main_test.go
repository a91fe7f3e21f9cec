package ops

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"testing"

	"shortring/internal/testkit"

	// A change to the product must void this package's cached test results.
	_ "shortring/router"
	_ "shortring/shard"
)

var binDir string

func TestMain(m *testing.M) {
	// Children inherit a signal that is ignored, but not one that is caught, and a test presses Ctrl-C.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	var err error
	if binDir, err = os.MkdirTemp("", "shortring-ops-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(binDir) // a leftover fails no test
	os.Exit(code)
}

var build = sync.OnceValues(func() ([]byte, error) {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binDir, "shortring/cmd/shortring")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd.CombinedOutput()
})

// shortring returns the binary, built as it is shipped.
func shortring(t *testing.T) string {
	t.Helper()
	testkit.Program(t, "go")
	if printed, err := build(); err != nil {
		t.Fatalf("go build: %v\n%s", err, printed)
	}
	return filepath.Join(binDir, "shortring")
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	testkit.Must(t, err)
	return string(content)
}

func manual(t *testing.T, page string) string {
	t.Helper()
	return readFile(t, testkit.RepoFile("docs/"+page+".md"))
}
