//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// freeze stops the server from running until thaw is called.
func (s *server) freeze() error { return s.signalAll(syscall.SIGSTOP) }

func (s *server) thaw() error { return s.signalAll(syscall.SIGCONT) }

// signalAll sends a signal to the server and to its children. PostgreSQL's children have process groups of their own.
func (s *server) signalAll(signal syscall.Signal) error {
	select {
	case <-s.exited: // Its pid may belong to another process by now.
		return fmt.Errorf("%s exited:\n%s", s.name, s.logTail())
	default:
	}
	if err := syscall.Kill(s.pid, signal); err != nil {
		return fmt.Errorf("signal %s: %w", s.name, err)
	}
	children, err := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.pid))
	for child := range strings.FieldsSeq(string(children)) {
		pid, childErr := strconv.Atoi(child)
		if childErr == nil {
			childErr = syscall.Kill(pid, signal)
		}
		if !errors.Is(childErr, syscall.ESRCH) { // A child may just have ended.
			err = errors.Join(err, childErr)
		}
	}
	return err
}
