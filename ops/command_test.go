package ops

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// command has the binary on its PATH, and no setting that could lead it to another server.
func command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(proctest.Environ(), "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"), "no_proxy=*", "NO_PROXY=*")
	return cmd
}

// output is for a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", cmd.Args, err, printed, &stderr)
	}
	return strings.TrimSpace(string(printed))
}

// poll is testkit.Eventually for conditions that are costly to check.
func poll(t *testing.T, what string, holds func() bool) {
	t.Helper()
	testkit.Eventually(t, what, func() bool {
		held := holds()
		if !held {
			time.Sleep(100 * time.Millisecond)
		}
		return held
	})
}
