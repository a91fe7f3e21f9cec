//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"time"
)

// peakPollInterval bounds how much of a command's end its peak memory can miss.
const peakPollInterval = 5 * time.Millisecond

// commandRun is what one of shortring's commands cost, from exec to exit.
type commandRun struct {
	took, cpu time.Duration
	peakMiB   float64
}

// timeCommand reads the peak while the command runs. The one that the kernel
// gives at its exit is at least ours, which it had until its exec.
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
	for peak := 0.0; ; {
		select {
		case err := <-exited:
			if err != nil {
				return commandRun{}, fmt.Errorf("%w\n%s", err, &printed)
			}
			return commandRun{time.Since(began), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), peak}, nil
		case <-time.After(peakPollInterval):
			mib, _ := procMiB(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid), "VmHWM") // it may just have ended
			peak = max(peak, mib)
		}
	}
}
