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
	// quietTimeout allows for the indexing and the compactions that follow a large load.
	quietTimeout = time.Hour

	// A node that uses idleShare of a core is at rest. One that uses scrubbingShare may still scrub its clicks, as it
	// does for minutes after each start, with a tenth of a core.
	idleShare      = 0.1
	scrubbingShare = 0.25

	indexingSeries = `shortring_shard_indexing{prefix="a"}`

	// clicksPart is the folder of the store of clicks. ballastPart is a file of a fixed size, which only holds space
	// back.
	clicksPart  = "clicks"
	ballastPart = "ballast"
)

// checkScaleRoom fails unless dir has room for some bytes of data, and for roomBesides.
func checkScaleRoom(dir string, bytes int) error {
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); err != nil {
		return fmt.Errorf("measure %s: %w", dir, err)
	}
	free := volume.Bavail * uint64(volume.Bsize)
	need := uint64(bytes) + roomBesides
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

// withoutClicks adds up the parts of a data folder, except for the store of clicks and the ballast.
func withoutClicks(parts map[string]int64) (bytes int64) {
	for _, size := range parts {
		bytes += size
	}
	return bytes - parts[clicksPart] - parts[ballastPart]
}

// isIndexing reports whether the shard still builds its indexes. It is false for a release that has no such gauge.
func (n *node) isIndexing(ctx context.Context) (bool, error) {
	indexing, err := n.metric(ctx, indexingSeries)
	if errors.Is(err, errNoSeries) {
		return false, nil
	}
	return indexing > 0, err
}

func (n *node) awaitIndexes(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, quietTimeout)
	defer cancel()
	for {
		indexing, err := n.isIndexing(ctx)
		if err != nil || !indexing {
			return err
		}
		if err := pause(ctx, idlePollInterval); err != nil {
			return fmt.Errorf("the node is still indexing: %w", err)
		}
	}
}

// awaitQuiet waits until, for quietPeriod, the node has not been indexing, has used at most a share of a core, and has
// kept the sizes of its files. It returns how long the node was busy.
func (n *scaleNode) awaitQuiet(ctx context.Context, share float64) (time.Duration, error) {
	var (
		began     = time.Now()
		busy      = began
		lastCPU   time.Duration
		lastParts map[string]int64
	)
	for time.Since(busy) < quietPeriod {
		if time.Since(began) > quietTimeout {
			return 0, fmt.Errorf("the node is still busy after %v", quietTimeout)
		}
		cpu, cpuErr := n.cpuTime()
		indexing, gaugeErr := n.isIndexing(ctx)
		parts, err := n.diskParts()
		if indexing || (cpu-lastCPU).Seconds() > share*idlePollInterval.Seconds() || !maps.Equal(parts, lastParts) {
			busy = time.Now()
		}
		lastCPU = cpu
		lastParts = parts
		if err := errors.Join(cpuErr, gaugeErr, err, pause(ctx, idlePollInterval)); err != nil {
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
	all := withoutClicks(parts)
	others := all - parts["pack"] - parts["meta"] - parts["log"]
	s.report.add(row("with all indexes, without clicks", all, atMost(230)), row("pack", parts["pack"], nil),
		row("indexes", parts["meta"], nil), row("log", parts["log"], nil), row("all other files", others, nil),
		row("clicks", parts[clicksPart], nil))
	return nil
}
