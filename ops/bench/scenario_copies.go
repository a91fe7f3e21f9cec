//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

const (
	backupFile = "links.backup"

	// copyingBudget is when no further round begins at a size, since one of a million links is long.
	copyingBudget = 90 * time.Second
)

// copying is a box whose links are copied in each of the three ways.
type copying struct {
	*scale
	source *box
}

// copied is one round of one way.
type copied struct {
	took time.Duration
	// peaks has the resident memory of each of the way's processes, in MiB.
	peaks []float64
}

type wayToCopy struct {
	name      string
	processes []string
	round     func(*copying, context.Context) (copied, error)
}

// Restore reads the file that backup leaves.
var waysToCopy = []wayToCopy{
	{"catch-up", []string{"source", "new replica"}, (*copying).catchUp},
	{"backup", []string{"node", "command"}, (*copying).backUp},
	{"restore", []string{"command"}, (*copying).restore},
}

// measureCopies times catch-up, backup and restore, and compares their memory with that for a tenth of the links.
func measureCopies(ctx context.Context, b *bench) (figures []figure, err error) {
	if b.Links < leastSize {
		return nil, fmt.Errorf("--links must be at least %d", leastSize)
	}
	if err := errors.Join(b.needDisk(), checkScaleRoom(b.Dir, 2*b.Links)); err != nil {
		return nil, err
	}
	source, err := b.startBox(ctx, nil)
	if err != nil {
		return nil, err
	}
	c := &copying{scale: b.loaderOf(source), source: source}
	few, err := c.measureAt(ctx, b.Links/10)
	if err != nil {
		return nil, err
	}
	many, err := c.measureAt(ctx, b.Links)
	if err != nil {
		return nil, err
	}
	for i, way := range waysToCopy {
		name := fmt.Sprintf("%s of %s", way.name, comma(b.Links))
		rate := figure{name: name + ", links a second", ours: medianOf(many[i], c.rate)}
		if rounds := len(many[i]); rounds < b.Rounds {
			rate.name += fmt.Sprintf(" (median of %d)", rounds)
		}
		figures = append(figures, rate)
		for j, process := range way.processes {
			peak := func(round copied) float64 { return round.peaks[j] }
			figures = append(figures, figure{
				name: name + ", " + process + "'s peak", unit: mebibytes, ours: medianOf(many[i], peak),
				peer: "of " + comma(b.Links/10) + ":", theirs: medianOf(few[i], peak), target: atMost(512),
			})
		}
	}
	return figures, nil
}

func (c *copying) rate(round copied) float64 { return float64(c.size) / round.took.Seconds() }

// measureAt grows the source, and returns the rounds of each way.
func (c *copying) measureAt(ctx context.Context, size int) ([][]copied, error) {
	c.say("growing to " + comma(size) + " links")
	if err := c.bulkLoad(ctx, c.source.token, size-c.size); err != nil {
		return nil, err
	}
	c.size = size
	if _, err := c.settle(ctx); err != nil {
		return nil, err
	}
	rounds := make([][]copied, len(waysToCopy))
	for round, began := 1, time.Now(); round <= c.Rounds && time.Since(began) < copyingBudget; round++ {
		for i, way := range waysToCopy {
			result, err := c.afresh(ctx, way)
			if err != nil {
				return nil, fmt.Errorf("%s of %s links, round %d: %w", way.name, comma(size), round, err)
			}
			rounds[i] = append(rounds[i], result)
			c.say(fmt.Sprintf("round %d, %s: %s a second", round, way.name, perSecond.format(c.rate(result))))
		}
	}
	return rounds, nil
}

// afresh restarts the source before a round, so that its peak memory is that round's own.
func (c *copying) afresh(ctx context.Context, way wayToCopy) (copied, error) {
	c.source.stop()
	if err := errors.Join(c.runBox(ctx, c.source, c.source.dir, nil), flush(c.Dir)); err != nil {
		return copied{}, err
	}
	c.node = c.source.scaleNode
	return way.round(c, ctx)
}

func (c *copying) catchUp(ctx context.Context) (copied, error) {
	replica, err := c.startBox(ctx, c.source)
	if err != nil {
		return copied{}, err
	}
	began := time.Now()
	if err := c.source.addReplica(ctx, replica); err != nil {
		return copied{}, err
	}
	took := time.Since(began)
	if err := errors.Join(c.source.notePeak(), replica.notePeak(), replica.checkCount(ctx, c.size)); err != nil {
		return copied{}, err
	}
	if _, err := c.source.client.RemoveReplica(ctx, "a", replica.address); err != nil {
		return copied{}, err
	}
	if _, err := c.source.awaitReplicas(ctx, 1); err != nil {
		return copied{}, err
	}
	replica.stop()
	return copied{took, []float64{c.source.peakMiB, replica.peakMiB}}, os.RemoveAll(replica.dir)
}

func (c *copying) backUp(ctx context.Context) (copied, error) {
	if err := os.RemoveAll(filepath.Join(c.source.dir, backupFile)); err != nil {
		return copied{}, err
	}
	result, err := c.timeCommand(ctx, c.source.dir, "backup", backupFile, "--data", "data")
	err = errors.Join(err, c.source.notePeak())
	return copied{result.took, []float64{c.source.peakMiB, result.peakMiB}}, err
}

func (c *copying) restore(ctx context.Context) (copied, error) {
	dir, err := c.folder(c.Dir)
	if err != nil {
		return copied{}, err
	}
	// As a new cluster, since the source still runs.
	result, err := c.timeCommand(ctx, dir, "restore", filepath.Join(c.source.dir, backupFile), "--data", "data", "--as-new-cluster")
	if err != nil {
		return copied{}, err
	}
	restored, err := c.startEdgeIn(ctx, dir, nil, []string{"serve", "--cluster-listen", anyClusterPort})
	if err != nil {
		return copied{}, err
	}
	err = errors.Join(restored.checkCount(ctx, c.size), checkWitnesses(ctx, c.stored.witnesses, restored.url))
	restored.stop()
	return copied{result.took, []float64{result.peakMiB}}, errors.Join(err, os.RemoveAll(dir))
}

// loaderOf makes links in bulk on a box, and remembers them.
func (b *bench) loaderOf(x *box) *scale {
	return &scale{bench: b, node: x.scaleNode, urls: madeUpURLs()}
}
