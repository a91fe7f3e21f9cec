//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// maxImportMiB is the target for the import command's peak memory, for a file of any size.
const maxImportMiB = 256

// measureImport compares the rate at which the import command stores rows with PostgreSQL's rate of committed inserts.
func measureImport(ctx context.Context, b *bench) ([]figure, error) {
	ours, err := b.importer(ctx, b.Links/10)
	if err != nil {
		return nil, err
	}
	database, err := b.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	if err := database.prepareInserts(ctx); err != nil {
		return nil, err
	}
	peer := (&createRounds{bench: b}).inserts(ctx, database)
	if err := b.alternate(ours, peer); err != nil {
		return nil, err
	}
	return []figure{
		compare(ours.name+", rows a second", perSecond, sample.perSecond, ours, peer, ratioAtLeast(2)),
		{name: ours.name + ", command's CPU a row", unit: microseconds, ours: ours.median(sample.commandMicros)},
		{name: ours.name + ", node's CPU a row", unit: microseconds, ours: ours.median(sample.cpuMicros)},
		{name: ours.name + ", command's peak", unit: mebibytes, ours: ours.median(sample.commandPeak), target: under(maxImportMiB)},
		{name: ours.name + ", node's peak", unit: mebibytes, ours: ours.median(sample.nodePeak)},
	}, nil
}

// measureImportScale compares the time and memory of an import with those for a tenth as many rows.
func measureImportScale(ctx context.Context, b *bench) ([]figure, error) {
	few, err := b.importer(ctx, b.Links/10)
	if err != nil {
		return nil, err
	}
	many, err := b.importer(ctx, b.Links)
	if err != nil {
		return nil, err
	}
	if err := b.alternate(few, many); err != nil {
		return nil, err
	}
	few.name = "of " + comma(b.Links/10) + ":"
	return []figure{
		compare(many.name+", time", milliseconds, sample.millis, many, few, ratioAtMost(12)),
		compare(many.name+", command's peak", mebibytes, sample.commandPeak, many, few, under(maxImportMiB)),
		compare(many.name+", node's peak", mebibytes, sample.nodePeak, many, few, atMost(512)),
	}, nil
}

// importer writes a file of links, and returns a contender whose rounds each import that file into an empty node.
func (b *bench) importer(ctx context.Context, rows int) (*contender, error) {
	if b.Links < minSize {
		return nil, fmt.Errorf("--links must be at least %d", minSize)
	}
	if err := errors.Join(b.needDisk(), checkScaleRoom(b.Dir, rows)); err != nil {
		return nil, err
	}
	dir, err := b.folder(b.Dir)
	if err != nil {
		return nil, err
	}
	file := linkFile{path: filepath.Join(dir, "links.csv"), rows: rows}
	file.path, err = filepath.Abs(file.path)
	if err != nil {
		return nil, err
	}
	err = file.write()
	return &contender{name: "import of " + comma(rows), round: func() (sample, error) { return b.importOnce(ctx, file) }}, err
}

func (b *bench) importOnce(ctx context.Context, file linkFile) (sample, error) {
	n, err := b.startNode(ctx, b.Dir, nil)
	if err != nil {
		return sample{}, err
	}
	before, err := n.cpuTime()
	if err := errors.Join(err, flush(b.Dir)); err != nil {
		return sample{}, err
	}
	command, err := b.timeCommand(ctx, n.dir, "import", file.path, "--server", n.url, "--token", n.token)
	if err != nil {
		return sample{}, err
	}
	after, cpuErr := n.cpuTime()
	peak, peakErr := n.peakResidentMiB()
	err = errors.Join(cpuErr, peakErr, n.checkCount(ctx, file.rows), checkKnownLinks(ctx, file.knownLinks, n.url))
	n.stop() // If it kept running, its compactions would slow the next round.
	return sample{
		requests: file.rows, rate: float64(file.rows) / command.took.Seconds(), cpu: after - before,
		command: command, nodePeakMiB: peak,
	}, errors.Join(err, os.RemoveAll(n.dir))
}

// linkFile is a CSV file of links, like one that another shortener exports.
type linkFile struct {
	path       string
	rows       int
	knownLinks []knownLink
}

func (f *linkFile) write() error {
	// keyStep has no common factor with keySpace, so the keys appear in a scattered order and never repeat.
	const (
		base     = 62
		keySpace = base * base * base * base * base * base * base
		keyStep  = 2_176_477_521_915
	)
	file, err := os.Create(f.path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	urls := madeUpURLs()
	random := rand.New(rand.NewPCG(2, 2))
	fmt.Fprintln(out, "key,url,title,tags,created_at,clicks")
	created := time.Date(2015, time.January, 1, 0, 0, 0, 0, time.UTC)
	number := uint64(0)
	for row := range f.rows {
		created = created.Add(10 * time.Second)
		number = (number + keyStep) % keySpace
		key := make([]byte, 0, keyBytes)
		for rest := number; len(key) < keyBytes; rest /= base {
			key = append(key, idAlphabet[rest%base])
		}
		slices.Reverse(key)
		url := urls.appendURL(nil)
		fmt.Fprintf(out, "%s,%s,How long address %d gets short,\"news,campaign-%d\",%s,%d\n",
			key, url, row, random.IntN(100), created.Format(time.RFC3339), random.IntN(500))
		if row%tagEvery == 0 {
			f.knownLinks = append(f.knownLinks, knownLink{key: string(key), url: string(url)})
		}
	}
	return errors.Join(out.Flush(), file.Close())
}
