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

	// toolGrace is how much longer than its round a tool may run.
	toolGrace = time.Minute

	logTailBytes = 2000
)

// program is something to run as a child.
type program struct {
	path string
	args []string
	dir  string
	// cores pins it. If it is empty, all may be used.
	cores []int
	// user is nil to stay who we are.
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
	// The caller's settings would change what is measured, or where it connects.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "SHORTRING_") || strings.HasPrefix(setting, "PG")
	})
	// In a group of its own it misses Ctrl-C, and is stopped by us, in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGINT, Credential: p.user}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	cmd.WaitDelay = stopTimeout
	return cmd
}

// logPath is where a server's output goes.
func (p program) logPath() string {
	return filepath.Join(p.dir, filepath.Base(p.path)+".log")
}

// findProgram looks in PATH, and then in the folders that match a pattern.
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

// output runs a program to its end.
func (b *bench) output(ctx context.Context, p program) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, b.Duration+toolGrace)
	defer cancel()
	printed, err := p.command(ctx).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", p.path, err, printed)
	}
	return string(printed), nil
}

// server is a child that runs until it is stopped.
type server struct {
	name, logPath string
	pid           int
	started       time.Time
	interrupt     context.CancelFunc
	exited        chan struct{}
}

// start returns once ready succeeds. The server stops at cleanUp, if not before.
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
		_ = cmd.Wait() // an early exit shows as a failed start or round
		close(s.exited)
	}()
	b.cleanups = append(b.cleanups, func() error { s.stop(); return nil })
	return s, s.await(ctx, ready)
}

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
		case <-time.After(time.Millisecond): // short, since starts are timed
		}
	}
}

// stop may be called twice.
func (s *server) stop() {
	s.interrupt()
	<-s.exited
}

func (s *server) logTail() []byte {
	log, _ := os.ReadFile(s.logPath)
	return bytes.TrimSpace(log[max(0, len(log)-logTailBytes):])
}

// freeAddresses holds each port until it has them all, so that they differ. They lie below the
// ports that the kernel hands out, so nothing takes one by chance before its server starts.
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
