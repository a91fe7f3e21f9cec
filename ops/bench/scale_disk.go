//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

const (
	// These allow for compactions under way, PostgreSQL, and the node's own reserve.
	roomPerLink = 600
	roomBesides = 4 << 30

	quietPeriod   = 2 * time.Second
	settlePoll    = 250 * time.Millisecond
	settleTimeout = 3 * time.Minute
)

func checkScaleRoom(dir string, links int) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return fmt.Errorf("measure %s: %w", dir, err)
	}
	if free, need := volume.Bavail*uint64(volume.Bsize), uint64(links)*roomPerLink+roomBesides; free < need {
		return fmt.Errorf("%s has %s free, and may need %s", dir, humanize.IBytes(free), humanize.IBytes(need))
	}
	return checkRoom(dir, mostLooseFiles)
}

// diskParts sums allocated blocks, as du does, by the first name under the data folder.
func (n *scaleNode) diskParts() (map[string]int64, error) {
	root := filepath.Join(n.dir, "data")
	parts := map[string]int64{}
	return parts, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		if errors.Is(err, fs.ErrNotExist) { // a compaction took it
			return nil
		}
		part, _, _ := strings.Cut(strings.TrimPrefix(path, root+"/"), "/")
		parts[part] += stat.Blocks * 512
		return err
	})
}

// settle waits until the node is idle and its files are still, and returns how long it was busy.
func (s *scale) settle(ctx context.Context) (time.Duration, error) {
	var (
		began     = time.Now()
		busy      = began
		lastCPU   time.Duration
		lastParts map[string]int64
	)
	for time.Since(busy) < quietPeriod {
		if time.Since(began) > settleTimeout {
			return 0, fmt.Errorf("the node is still busy after %v", settleTimeout)
		}
		cpu, cpuErr := s.node.cpuTime()
		parts, err := s.node.diskParts()
		if cpu-lastCPU > settlePoll/10 || !maps.Equal(parts, lastParts) {
			busy = time.Now()
		}
		lastCPU, lastParts = cpu, parts
		if err := errors.Join(cpuErr, err, pause(ctx, settlePoll)); err != nil {
			return 0, err
		}
	}
	return busy.Sub(began), nil
}

func (s *scale) measureDisk(context.Context) error {
	parts, err := s.node.diskParts()
	if err != nil {
		return err
	}
	row := func(name string, bytes int64, t target) figure {
		return figure{name: "disk a link, " + name, unit: byteCount, ours: float64(bytes) / float64(s.size), target: t}
	}
	var all int64
	for _, bytes := range parts {
		all += bytes
	}
	counted := parts["pack"] + parts["meta"] + parts["log"]
	s.report.add(row("pack, indexes and log", counted, atMost(250)), row("pack", parts["pack"], nil),
		row("indexes", parts["meta"], nil), row("log", parts["log"], nil), row("all other files", all-counted, nil))
	return nil
}
