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

	// copyingTimeLimit is the time after which no further round starts at one size. A round with a million links takes
	// long.
	copyingTimeLimit = 90 * time.Second
)

// copying holds a box whose links are copied by each of the copyMethods.
type copying struct {
	*scale
	source *box
}

// copied is the result of one round of one copyMethod.
type copied struct {
	took time.Duration
	// peaks holds the peak resident memory of each of the method's processes, in MiB.
	peaks []float64
}

type copyMethod struct {
	name      string
	processes []string
	round     func(*copying, context.Context) (copied, error)
}

// copyMethods are run in this order, because the restore reads the file that the backup writes.
var copyMethods = []copyMethod{
	{"catch-up", []string{"source", "new replica"}, (*copying).catchUp},
	{"backup", []string{"node", "command"}, (*copying).backUp},
	{"restore", []string{"command"}, (*copying).restore},
}

// measureCopies times a new replica's catch-up, a backup and a restore. It compares their memory use with that for a
// tenth as many links.
func measureCopies(ctx context.Context, b *bench) (figures []figure, err error) {
	if b.Links < minSize {
		return nil, fmt.Errorf("--links must be at least %d", minSize)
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
	for i, method := range copyMethods {
		name := fmt.Sprintf("%s of %s", method.name, comma(b.Links))
		rate := figure{name: name + ", links a second", ours: medianOf(many[i], c.rate)}
		if rounds := len(many[i]); rounds < b.Rounds {
			rate.name += fmt.Sprintf(" (median of %d)", rounds)
		}
		figures = append(figures, rate)
		for j, process := range method.processes {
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

// measureAt grows the source to size links, and returns the results of the rounds for each method.
func (c *copying) measureAt(ctx context.Context, size int) ([][]copied, error) {
	c.say("growing to " + comma(size) + " links")
	if err := c.bulkLoad(ctx, c.source.token, size-c.size); err != nil {
		return nil, err
	}
	c.size = size
	if _, err := c.node.awaitQuiet(ctx, idleShare); err != nil {
		return nil, err
	}
	rounds := make([][]copied, len(copyMethods))
	began := time.Now()
	for round := 1; round <= c.Rounds && time.Since(began) < copyingTimeLimit; round++ {
		for i, method := range copyMethods {
			result, err := c.runAfterRestart(ctx, method)
			if err != nil {
				return nil, fmt.Errorf("%s of %s links, round %d: %w", method.name, comma(size), round, err)
			}
			rounds[i] = append(rounds[i], result)
			c.say(fmt.Sprintf("round %d, %s: %s a second", round, method.name, perSecond.format(c.rate(result))))
		}
	}
	return rounds, nil
}

// runAfterRestart restarts the source and then runs one round, so that the source's peak memory reflects that round
// alone.
func (c *copying) runAfterRestart(ctx context.Context, method copyMethod) (copied, error) {
	c.source.stop()
	if err := errors.Join(c.runBox(ctx, c.source, c.source.dir, nil), flush(c.Dir)); err != nil {
		return copied{}, err
	}
	c.node = c.source.scaleNode
	return method.round(c, ctx)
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
	// Restore as a new cluster, because the source is still running.
	result, err := c.timeCommand(ctx, dir, "restore", filepath.Join(c.source.dir, backupFile), "--data", "data", "--as-new-cluster")
	if err != nil {
		return copied{}, err
	}
	restored, err := c.startHTTPNodeIn(ctx, dir, nil, []string{"serve", "--cluster-listen", anyClusterPort})
	if err != nil {
		return copied{}, err
	}
	err = errors.Join(restored.checkCount(ctx, c.size), checkKnownLinks(ctx, c.stored.knownLinks, restored.url))
	restored.stop()
	return copied{result.took, []float64{result.peakMiB}}, errors.Join(err, os.RemoveAll(dir))
}

// loaderOf returns a scale that creates links in bulk on a box, and records them.
func (b *bench) loaderOf(x *box) *scale {
	return &scale{bench: b, node: x.scaleNode, urls: madeUpURLs()}
}
