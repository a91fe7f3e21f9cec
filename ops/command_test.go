package ops

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// process is a program in a process group of its own, which ends with the test.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// command has the binary on its PATH, and no setting that could lead it to another server.
func command(t *testing.T, dir, program string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(
		slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SHORTRING_") }),
		"PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"), "no_proxy=*", "NO_PROXY=*",
	)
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

func start(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, log: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	testkit.Must(t, err)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	testkit.Must(t, cmd.Start())
	testkit.Must(t, log.Close())
	go func() {
		_ = cmd.Wait() // the outcome is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%q printed:\n%s", cmd.Args, p.output())
		}
		p.stop(syscall.SIGTERM)
	})
	return p
}

func (p *process) output() string {
	return readFile(p.t, p.log)
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// awaitOutput fails at once if the program ends without printing the text.
func (p *process) awaitOutput(text string) {
	p.t.Helper()
	testkit.Eventually(p.t, "it prints "+text, func() bool { return p.ended() || strings.Contains(p.output(), text) })
	if !strings.Contains(p.output(), text) {
		p.t.Fatalf("%q ended without printing %q", p.cmd.Args, text)
	}
}

// stop signals the whole group, as a terminal does, and waits for its leader.
func (p *process) stop(signal syscall.Signal) {
	p.t.Helper()
	if p.ended() {
		return
	}
	_ = syscall.Kill(-p.cmd.Process.Pid, signal) // it may have ended since
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		p.t.Errorf("%q outlived %v", p.cmd.Args, signal)
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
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
