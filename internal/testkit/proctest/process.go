// Package proctest runs programs for tests, each in a process of its own. No process outlives its test, and a test
// that fails shows what its processes printed.
//
// A Daemon is a shortring node, of this version or another, that a test can stop and start again in the same folder.
// StartGroup runs any command that the test has prepared itself, together with the children that the command starts.
package proctest

import (
	"errors"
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

// groupStopTimeout is how long a process group has to end after a signal, before it is killed. It is longer than the
// 25 s for which a node waits for its last requests.
const groupStopTimeout = time.Minute

// Process is a program that a test runs.
type Process struct {
	// TB is the test that the process belongs to.
	TB testing.TB
	// Cmd is the latest run of the program, or nil before the first run.
	Cmd *exec.Cmd

	// outputDir holds the files that receive stdout and stderr. Unlike a pipe, a file never blocks the program.
	outputDir string
	// exited is closed when the latest run has ended.
	exited chan struct{}
}

// Environ returns the test's environment without shortring's own variables, which could point a child at a server or
// a folder that does not belong to the test.
func Environ() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SHORTRING_") })
}

// StartGroup starts a command in a process group of its own, so that StopGroup reaches the command's children too.
// The group gets SIGTERM when the test ends.
func StartGroup(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{TB: tb, outputDir: testkit.Dir(tb)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.launch(cmd)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Logf("%q printed:\n%s", cmd.Args, p.Output())
		}
		p.StopGroup(syscall.SIGTERM)
	})
	return p
}

// launch starts a command as the process's next run. Stdout begins empty, and stderr is added to that of earlier runs.
func (p *Process) launch(cmd *exec.Cmd) {
	p.TB.Helper()
	stdout, err := os.Create(filepath.Join(p.outputDir, "stdout"))
	testkit.Must(p.TB, err)
	stderr, err := os.OpenFile(filepath.Join(p.outputDir, "stderr"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(p.TB, err)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	testkit.Must(p.TB, errors.Join(cmd.Start(), stdout.Close(), stderr.Close()))

	exited := make(chan struct{})
	p.Cmd = cmd
	p.exited = exited
	go func() {
		_ = cmd.Wait() // The outcome is in cmd.ProcessState.
		close(exited)
	}()
}

// Stdout returns what the latest run has written to stdout so far.
func (p *Process) Stdout() string {
	p.TB.Helper()
	return p.readOutput("stdout")
}

// Logs returns what all runs have written to stderr so far.
func (p *Process) Logs() string {
	p.TB.Helper()
	return p.readOutput("stderr")
}

// Output returns Stdout followed by Logs.
func (p *Process) Output() string {
	p.TB.Helper()
	return p.Stdout() + p.Logs()
}

func (p *Process) readOutput(name string) string {
	p.TB.Helper()
	content, err := os.ReadFile(filepath.Join(p.outputDir, name))
	testkit.Must(p.TB, err)
	return string(content)
}

// Await waits until a condition holds. It fails the test at once if the process ends first.
func (p *Process) Await(what string, holds func() bool) {
	p.TB.Helper()
	testkit.Eventually(p.TB, what, func() bool {
		ended := p.Ended()
		held := holds()
		if ended && !held {
			p.TB.Fatalf("%q ended (%v) while the test waited until %s", p.Cmd.Args, p.Cmd.ProcessState, what)
		}
		return held
	})
}

// AwaitOutput waits until the process has printed a text on stdout or stderr.
func (p *Process) AwaitOutput(text string) {
	p.TB.Helper()
	p.Await("it prints "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Ended reports whether the latest run has ended.
func (p *Process) Ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the process to end and returns its exit code, which is -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.TB.Helper()
	testkit.Eventually(p.TB, "the process ends", p.Ended)
	return p.Cmd.ProcessState.ExitCode()
}

// Signal sends a signal to the process, which must still be running.
func (p *Process) Signal(signal syscall.Signal) {
	p.TB.Helper()
	testkit.Must(p.TB, p.Cmd.Process.Signal(signal))
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop() {
	p.TB.Helper()
	p.Signal(syscall.SIGTERM)
	testkit.Equal(p.TB, "the exit code after SIGTERM", p.Wait(), 0)
}

// Kill sends SIGKILL, and returns when the process has ended.
func (p *Process) Kill() {
	_ = p.Cmd.Process.Kill() // This fails only if the process has ended already.
	<-p.exited
}

// Hang sends SIGSTOP, and returns when the process has stopped running. Its sockets stay open.
func (p *Process) Hang() {
	p.TB.Helper()
	p.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	_, err := syscall.Wait4(p.Cmd.Process.Pid, &status, syscall.WUNTRACED, nil)
	testkit.Must(p.TB, err)
}

// Resume lets a process run again after Hang.
func (p *Process) Resume() {
	p.TB.Helper()
	p.Signal(syscall.SIGCONT)
}

// StopGroup sends a signal to every process in a group that StartGroup began, as a terminal does for Ctrl-C. It
// returns when the group's first process has ended.
func (p *Process) StopGroup(signal syscall.Signal) {
	p.TB.Helper()
	if p.Ended() {
		return
	}
	_ = syscall.Kill(-p.Cmd.Process.Pid, signal) // The group may have ended since the check above.
	select {
	case <-p.exited:
	case <-time.After(groupStopTimeout):
		p.TB.Errorf("%q outlived %v", p.Cmd.Args, signal)
		_ = syscall.Kill(-p.Cmd.Process.Pid, syscall.SIGKILL)
	}
}
