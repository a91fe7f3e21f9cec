//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 30 * time.Second
	stopTimeout  = time.Minute

	// toolGrace is how much longer than a round a tool such as wrk may run before it is stopped.
	toolGrace = time.Minute

	logTailBytes = 2000
)

// program describes a child process to run.
type program struct {
	path string
	args []string
	dir  string
	// cores lists the cores to which the process is pinned. If it is empty, the process may use all of them.
	cores []int
	// user is the user to run as, or nil for the current user.
	user *syscall.Credential
}

func (p program) command(ctx context.Context) *exec.Cmd {
	words := append([]string{p.path}, p.args...)
	if len(p.cores) > 0 {
		var list []string
		for _, core := range p.cores {
			list = append(list, strconv.Itoa(core))
		}
		// taskset execs the program, so the pid is the program's own.
		words = append([]string{"taskset", "--cpu-list", strings.Join(list, ",")}, words...)
	}
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir = p.dir
	// Drop the environment variables that could change what is measured, or which server the child connects to.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "SHORTRING_") || strings.HasPrefix(setting, "PG")
	})
	// In its own process group the child does not receive Ctrl-C, so cleanUp can stop the children in the right order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT, Credential: p.user}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.WaitDelay = stopTimeout
	return cmd
}

// logPath returns the file that receives a server's output.
func (p program) logPath() string {
	return filepath.Join(p.dir, filepath.Base(p.path)+".log")
}

// findProgram looks for a program in PATH, and then in the folders that match the pattern elsewhere.
func findProgram(name, elsewhere string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		return path, nil
	}
	if matches, _ := filepath.Glob(filepath.Join(elsewhere, name)); len(matches) > 0 {
		return slices.Max(matches), nil
	}
	return "", fmt.Errorf("%w, nor in %s", err, elsewhere)
}

// output runs a program until it exits, and returns what it printed.
func (b *bench) output(ctx context.Context, p program) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, b.Duration+toolGrace)
	defer cancel()
	printed, err := p.command(ctx).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", p.path, err, printed)
	}
	return string(printed), nil
}

// server is a child process that runs until it is stopped.
type server struct {
	name, logPath string
	pid           int
	started       time.Time
	interrupt     context.CancelFunc
	exited        chan struct{}
}

// start starts a server, and waits until ready succeeds. cleanUp stops the server if it is still running.
func (b *bench) start(ctx context.Context, p program, ready func(context.Context) error) (*server, error) {
	name := filepath.Base(p.path)
	log, err := os.Create(p.logPath())
	if err != nil {
		return nil, err
	}
	b.cleanups = append(b.cleanups, log.Close)

	life, interrupt := context.WithCancel(context.Background())
	cmd := p.command(life)
	cmd.Stdout, cmd.Stderr = log, log
	s := &server{name: name, logPath: log.Name(), started: time.Now(), interrupt: interrupt, exited: make(chan struct{})}
	if err := cmd.Start(); err != nil {
		interrupt()
		return nil, err
	}
	s.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // If the server exits early, its start or a later round fails.
		close(s.exited)
	}()
	b.cleanups = append(b.cleanups, func() error {
		s.stop()
		return nil
	})
	return s, s.await(ctx, ready)
}

// await calls ready until it succeeds. It fails if the server exits or startTimeout passes first.
func (s *server) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return fmt.Errorf("%s exited:\n%s", s.name, s.logTail())
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready: %w\n%s", s.name, err, s.logTail())
		case <-time.After(time.Millisecond): // The pause is short because the time to start is measured.
		}
	}
}

// stop interrupts the server and waits for it to exit. It may be called more than once.
func (s *server) stop() {
	_ = s.thaw() // A frozen server would not act on the signal. An error means that it has exited.
	s.interrupt()
	<-s.exited
}

func (s *server) logTail() []byte {
	log, _ := os.ReadFile(s.logPath)
	return bytes.TrimSpace(log[max(0, len(log)-logTailBytes):])
}

// freeAddresses returns count different loopback addresses whose ports are free. It keeps each port open until it has
// found them all. The ports lie below the range that the kernel assigns, so no connection takes one by chance before
// its server starts.
func freeAddresses(count int) ([]string, error) {
	const firstPort, lastPort = 19_100, 19_999
	var addresses []string
	for port := firstPort + rand.N((lastPort-firstPort)/2); len(addresses) < count; port++ {
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil && port < lastPort {
			continue
		}
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
