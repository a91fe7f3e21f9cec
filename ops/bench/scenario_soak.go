//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	soakMinutes = 20
	// The last soakSpan minutes are compared with the soakSpan minutes before the halfway point, by which time the
	// caches have filled.
	soakSpan = 5
)

// gauge is a measure of the node's resources that must not grow under a steady load.
type gauge struct {
	name     string
	unit     unit
	read     func() (float64, error)
	byMinute []float64
}

// measureSoak runs the mix for twenty rounds of a minute.
func measureSoak(ctx context.Context, b *bench) ([]figure, error) {
	b.Duration = time.Minute
	b.Rounds = soakMinutes
	m, err := b.startMix(ctx)
	if err != nil {
		return nil, err
	}
	metric := func(series string) func() (float64, error) {
		return func() (float64, error) {
			value, err := m.node.metric(ctx, series)
			return float64(value), err
		}
	}
	logMiB := func() (float64, error) { return filesMiB(filepath.Join(m.node.dir, "data", "log")) }
	gauges := []*gauge{
		{name: "resident memory", unit: mebibytes, read: m.node.residentMiB},
		{name: "goroutines", read: metric("go_goroutines")},
		{name: "open files", read: metric("process_open_fds")},
		{name: "the log's size", unit: mebibytes, read: logMiB},
	}
	ours := &contender{name: "shortring", round: func() (sample, error) {
		// Read the gauges halfway through the round, when all of its connections are open.
		read := make(chan error, 1)
		time.AfterFunc(b.Duration/2, func() { read <- b.readGauges(gauges) })
		visited, err := m.round(ctx)
		if err != nil {
			return visited, err
		}
		return visited, <-read
	}}
	if err := b.alternate(ours); err != nil {
		return nil, err
	}
	figures, err := m.figures(ctx, "soak", ours)
	for _, g := range gauges {
		figures = append(figures, figure{
			name: "soak, " + g.name + " at the end", unit: g.unit, target: ratioAtMost(1.1),
			ours: slices.Max(g.byMinute[soakMinutes-soakSpan:]),
			peer: "halfway", theirs: slices.Max(g.byMinute[soakMinutes/2-soakSpan : soakMinutes/2]),
		})
	}
	return figures, err
}

func (b *bench) readGauges(gauges []*gauge) (err error) {
	line := ""
	for _, g := range gauges {
		value, readErr := g.read()
		g.byMinute = append(g.byMinute, value)
		err = errors.Join(err, readErr)
		line += fmt.Sprintf("%s %s; ", g.name, g.unit.format(value))
	}
	b.say(line)
	return err
}

func filesMiB(dir string) (size float64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// A file that has been removed since the listing is skipped.
		if info, err := entry.Info(); err == nil {
			size += float64(info.Size()) / (1 << 20)
		}
	}
	return size, err
}
