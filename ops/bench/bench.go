//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// bench is one run of one scenario. It owns the scenario's folders and servers.
type bench struct {
	options
	machine  machine
	scenario string
	progress io.Writer
	cleanups []func() error
}

func (b *bench) say(line string) {
	fmt.Fprintf(b.progress, "%s: %s\n", b.scenario, line)
}

// folder makes an empty folder that lasts until cleanUp.
func (b *bench) folder(parent string) (string, error) {
	path, err := os.MkdirTemp(parent, "shortring-bench-")
	if err != nil {
		return "", err
	}
	b.cleanups = append(b.cleanups, func() error { return os.RemoveAll(path) })
	return path, nil
}

// cleanUp goes backwards, so that a server stops before its folder is removed.
func (b *bench) cleanUp() (err error) {
	b.say("cleaning up")
	for _, cleanup := range slices.Backward(b.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

// wholeSeconds is a round's length as wrk and pgbench take it.
func (b *bench) wholeSeconds() string {
	return fmt.Sprintf("%.0f", b.Duration.Seconds())
}
