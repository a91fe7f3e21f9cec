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
	// These estimate the free space that a run needs. They allow for compactions in progress, for PostgreSQL, and for
	// the node's own reserve.
	roomPerLink = 600
	roomBesides = 4 << 30

	quietPeriod      = 2 * time.Second
	idlePollInterval = 250 * time.Millisecond
	idleTimeout      = 3 * time.Minute
)

func checkScaleRoom(dir string, links int) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return fmt.Errorf("measure %s: %w", dir, err)
	}
	free := volume.Bavail * uint64(volume.Bsize)
	need := uint64(links)*roomPerLink + roomBesides
	if free < need {
		return fmt.Errorf("%s has %s free, and may need %s", dir, humanize.IBytes(free), humanize.IBytes(need))
	}
	return checkRoom(dir, maxLooseFiles)
}

// diskParts returns the disk space used under each top-level name in the data folder. Like du, it counts allocated
// blocks.
func (n *scaleNode) diskParts() (map[string]int64, error) {
	root := filepath.Join(n.dir, "data")
	parts := map[string]int64{}
	return parts, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		var stat syscall.Stat_t
		if err == nil {
			err = syscall.Lstat(path, &stat)
		}
		if errors.Is(err, fs.ErrNotExist) { // A compaction has removed the file since it was listed.
			return nil
		}
		part, _, _ := strings.Cut(strings.TrimPrefix(path, root+"/"), "/")
		parts[part] += stat.Blocks * 512
		return err
	})
}

// awaitQuiet waits until the node has used almost no CPU, and its files have kept their sizes, for quietPeriod. It
// returns how long the node was busy.
func (s *scale) awaitQuiet(ctx context.Context) (time.Duration, error) {
	var (
		began     = time.Now()
		busy      = began
		lastCPU   time.Duration
		lastParts map[string]int64
	)
	for time.Since(busy) < quietPeriod {
		if time.Since(began) > idleTimeout {
			return 0, fmt.Errorf("the node is still busy after %v", idleTimeout)
		}
		cpu, cpuErr := s.node.cpuTime()
		parts, err := s.node.diskParts()
		if cpu-lastCPU > idlePollInterval/10 || !maps.Equal(parts, lastParts) {
			busy = time.Now()
		}
		lastCPU = cpu
		lastParts = parts
		if err := errors.Join(cpuErr, err, pause(ctx, idlePollInterval)); err != nil {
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
