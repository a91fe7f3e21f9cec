//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"time"
)

// peakPollInterval is how often a command's peak memory is read. Growth in the last interval before it exits is missed.
const peakPollInterval = 5 * time.Millisecond

// commandRun holds the time and memory that one shortring command used, from its start to its exit.
type commandRun struct {
	took, cpu time.Duration
	peakMiB   float64
}

// timeCommand runs a shortring command and measures it. It polls the peak memory while the command runs. The peak that
// the kernel reports at exit is of no use, because it includes the memory of this process, which the child shared until
// its exec.
func (b *bench) timeCommand(ctx context.Context, dir string, args ...string) (commandRun, error) {
	ctx, cancel := context.WithTimeout(ctx, replicaTimeout)
	defer cancel()
	var printed bytes.Buffer
	cmd := program{path: b.Binary, args: args, dir: dir}.command(ctx)
	cmd.Stdout, cmd.Stderr = &printed, &printed
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return commandRun{}, err
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	peak := 0.0
	for {
		select {
		case err := <-exited:
			if err != nil {
				return commandRun{}, fmt.Errorf("%w\n%s", err, &printed)
			}
			return commandRun{time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peak}, nil
		case <-time.After(peakPollInterval):
			// An error is ignored, because the command may just have exited.
			mib, _ := procMiB(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid), "VmHWM")
			peak = max(peak, mib)
		}
	}
}
