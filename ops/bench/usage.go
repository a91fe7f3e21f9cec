//go:build linux

package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// clockTick is the unit of the times in /proc. It does not depend on the kernel's own tick rate.
const clockTick = 10 * time.Millisecond

// cpuTime returns the user and system CPU time that the server has used, over all of its threads.
func (s *server) cpuTime() (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.pid))
	if err != nil {
		return 0, err
	}
	return parseCPUTime(string(stat))
}

func parseCPUTime(stat string) (time.Duration, error) {
	// The process's name may contain spaces and parentheses, so fields are counted from the end of the name.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	const userField, systemField = 11, 12
	if len(fields) <= systemField {
		return 0, fmt.Errorf("no CPU times in %q", stat)
	}
	var user, system int64
	if _, err := fmt.Sscan(fields[userField]+" "+fields[systemField], &user, &system); err != nil {
		return 0, fmt.Errorf("CPU times in %q: %w", stat, err)
	}
	return time.Duration(user+system) * clockTick, nil
}

func (s *server) residentMiB() (float64, error) {
	return procMiB(fmt.Sprintf("/proc/%d/status", s.pid), "VmRSS")
}

func (s *server) peakResidentMiB() (float64, error) {
	return procMiB(fmt.Sprintf("/proc/%d/status", s.pid), "VmHWM")
}

func procMiB(path, name string) (float64, error) {
	value, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kib, err := strconv.ParseFloat(strings.TrimSuffix(value, " kB"), 64)
	return kib / 1024, err
}

// procField returns the value for a name in a file of "name: value" lines.
func procField(path, name string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(line, ":")
		if strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, name)
}
