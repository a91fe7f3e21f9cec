//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// bench is one run of one scenario. It owns the scenario's folders and servers.
type bench struct {
	options
	machine  machine
	scenario string
	// scratch is a folder that is removed only when the whole run ends.
	scratch  string
	progress io.Writer
	cleanups []func() error
}

// say prints a line of progress.
func (b *bench) say(line string) {
	fmt.Fprintf(b.progress, "%s %s: %s\n", time.Now().Format(time.TimeOnly), b.scenario, line)
}

// folder creates an empty folder under parent, which cleanUp removes.
func (b *bench) folder(parent string) (string, error) {
	path, err := os.MkdirTemp(parent, "shortring-bench-")
	if err != nil {
		return "", err
	}
	b.cleanups = append(b.cleanups, func() error { return os.RemoveAll(path) })
	return path, nil
}

// cleanUp runs the cleanups in reverse order, so that a server is stopped before its folder is removed.
func (b *bench) cleanUp() (err error) {
	for _, cleanup := range slices.Backward(b.cleanups) {
		err = errors.Join(err, cleanup())
	}
	b.cleanups = nil
	return err
}

// wholeSeconds returns the length of a round as a number of seconds, which is the form that wrk and pgbench accept.
func (b *bench) wholeSeconds() string {
	return fmt.Sprintf("%.0f", b.Duration.Seconds())
}
