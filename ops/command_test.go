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

// command prepares a command that runs in a folder. It has shortring on its PATH, and no variable or proxy that could
// lead it to another server.
func command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(proctest.Environ(), "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"), "no_proxy=*", "NO_PROXY=*")
	return cmd
}

// output runs a command, and returns its stdout without the blanks around it. It fails the test if the command fails.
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

// poll waits until a condition holds, like testkit.Eventually, but rests longer between tries. It is for conditions
// that are costly to check.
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
