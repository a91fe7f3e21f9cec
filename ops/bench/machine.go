//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

type machine struct {
	processor, kernel, filesystem string
	memoryMiB                     float64
	// cores lists the cores that this process may use. In a container their numbers need not begin at 0.
	cores []int
}

func describeMachine(dir string) (m machine, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return m, fmt.Errorf("list the cores: %w", err)
	}
	for core := 0; len(m.cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			m.cores = append(m.cores, core)
		}
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return m, fmt.Errorf("name the kernel: %w", err)
	}
	m.kernel = unix.ByteSliceToString(system.Release[:])

	model, _ := procField("/proc/cpuinfo", "model name") // On ARM there is no model name.
	m.processor = cmp.Or(model, runtime.GOARCH)

	mounts, err := exec.Command("findmnt", "--noheadings", "--output", "FSTYPE", "--target", dir).Output()
	if err != nil {
		return m, fmt.Errorf("findmnt %s: %w", dir, err)
	}
	for mount := range strings.Lines(string(mounts)) {
		m.filesystem = strings.TrimSpace(mount) // If there are several mounts here, the last one is in effect.
	}
	m.memoryMiB, err = procMiB("/proc/meminfo", "MemTotal")
	return m, err
}

func (m machine) twoCores() (wrkCore, serverCore []int, err error) {
	if len(m.cores) < 2 {
		return nil, nil, errors.New("two cores are needed: one for the server and one for wrk")
	}
	return m.cores[:1], m.cores[1:2], nil
}

func (m machine) String() string {
	return fmt.Sprintf("%s, %d cores, %.0f GiB, Linux %s, %s", m.processor, len(m.cores), m.memoryMiB/1024, m.kernel, m.filesystem)
}
