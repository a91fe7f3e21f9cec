//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (

	// baselineSize is the largest size that later ones are compared with.
	baselineSize = 1_000_000

	// longestJob bounds what runs beside the redirects.
	longestJob = 3 * time.Minute
)

// drawScript visits keys drawn uniformly from a file that has them end to end.
const drawScript = `
local keys, width, count, tail

function init(args)
  keys, width = assert(io.open(args[1], "rb")):read("*a"), tonumber(args[2])
  count = #keys / width
  math.randomseed(tonumber(args[3]))
  tail = wrk.format("GET", "/"):sub(#"GET /" + 1)
end

function request()
  local last = math.random(count) * width
  return "GET /" .. keys:sub(last - width + 1, last) .. tail
end
`

func (s *scale) keyFile() string { return filepath.Join(s.node.dir, "keys") }

// publishKeys also syncs, or the file's pages would be written out during a round.
func (s *scale) publishKeys() error {
	return errors.Join(os.WriteFile(s.keyFile(), s.stored.keys, 0o600), flush(s.Dir))
}

// draws has a new seed each time, or a round would find the last one's keys in the cache.
func (s *scale) draws() load {
	return load{script: drawScript, cores: s.machine.cores[:1], args: []string{s.keyFile(), strconv.Itoa(keyBytes), fmt.Sprint(rand.Int32())}}
}

func (n *scaleNode) lookups(ctx context.Context) (all, misses int, err error) {
	hits, hitsErr := n.metric(ctx, hitsSeries)
	misses, err = n.metric(ctx, missesSeries)
	return hits + misses, misses, errors.Join(hitsErr, err)
}

// measureVisits leaves the page cache as the load left it.
func (s *scale) measureVisits(ctx context.Context) error {
	return s.measureVisitsAs(ctx, "random redirects", func() error { return nil })
}

// measureWarmVisits is for hosts that empty the page cache although memory is
// free, as some virtual machines do. There the other figure is the disk's.
func (s *scale) measureWarmVisits(ctx context.Context) error {
	return s.measureVisitsAs(ctx, "the same, pack in the page cache", func() error {
		tables, err := filepath.Glob(filepath.Join(s.node.dir, "data", "pack", "*.sst"))
		for _, table := range tables {
			_, _ = os.ReadFile(table) // a compaction may have removed it
		}
		return err
	})
}

func (s *scale) measureVisitsAs(ctx context.Context, name string, beforeRound func() error) error {
	// The metrics have no series for redirects until there has been one.
	if err := errors.Join(s.stored.witnesses[0].check(ctx, s.node.url), s.publishKeys()); err != nil {
		return err
	}
	allBefore, missesBefore, err := s.node.lookups(ctx)
	if err != nil {
		return err
	}
	ours := &contender{name: "redirects", round: func() (sample, error) {
		if err := beforeRound(); err != nil {
			return sample{}, err
		}
		return s.node.counted(ctx, redirectsSeries, func() (sample, error) { return s.wrk(ctx, s.node.webServer, s.draws()) })
	}}
	if err := s.alternate(ours); err != nil {
		return err
	}
	all, misses, err := s.node.lookups(ctx)
	if err != nil {
		return err
	}
	rate, base := figure{name: name + ", a second", unit: perSecond, ours: ours.median(sample.perSecond)}, s.baselines[name]
	if base.size > 0 {
		rate.peer, rate.theirs = "at "+comma(base.size)+":", base.rate
	}
	if base.size == baselineSize {
		rate.target = ratioAtLeast(0.7)
	}
	if s.size <= baselineSize || base.size == 0 {
		s.baselines[name] = baseline{size: s.size, rate: rate.ours}
	}
	s.report.add(rate,
		figure{name: name + ", p99", unit: milliseconds, ours: ours.median(sample.p99Millis), target: under(10)},
		figure{name: name + ", CPU each", unit: microseconds, ours: ours.median(sample.cpuMicros)},
		figure{name: name + ", keys drawn from", unit: plainCount, ours: float64(s.stored.count())},
		figure{name: name + ", router's misses", unit: percent, ours: 100 * float64(misses-missesBefore) / float64(all-allBefore)},
	)
	return nil
}

// visitDuring reports on redirects for just as long as a job runs, so that no
// quiet time thins out the p99. It returns how long the job took.
func (s *scale) visitDuring(ctx context.Context, doing string, job func(context.Context) error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, longestJob)
	defer cancel()
	l, script := s.draws(), filepath.Join(s.node.dir, "beside.lua")
	before, err := s.node.metric(ctx, redirectsSeries)
	if err := errors.Join(err, os.WriteFile(script, []byte(l.script+summaryScript), 0o600)); err != nil {
		return 0, err
	}
	var printed bytes.Buffer
	wrk := program{path: "wrk", cores: l.cores, args: append([]string{
		"--threads", "1", "--connections", strconv.Itoa(clients), "--duration", fmt.Sprint(longestJob.Seconds()),
		"--timeout", "10s", "--script", script, s.node.url, "--",
	}, l.args...)}.command(ctx)
	wrk.Stdout, wrk.Stderr = &printed, &printed
	if err := wrk.Start(); err != nil {
		return 0, err
	}
	// wrk takes a while to read the keys.
	for now := before; err == nil && now < before+clients; {
		if err = pause(ctx, 10*time.Millisecond); err == nil {
			now, err = s.node.metric(ctx, redirectsSeries)
		}
	}
	began := time.Now()
	if err == nil {
		err = job(ctx)
	}
	took := time.Since(began)
	// At this signal wrk ends early, and still prints its summary.
	if err := errors.Join(err, wrk.Process.Signal(syscall.SIGINT), wrk.Wait()); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, &printed)
	}
	got, err := parseWrk(printed.String(), false)
	if err != nil {
		return 0, fmt.Errorf("wrk: %w\n%s", err, &printed)
	}
	s.report.add(
		figure{name: "redirect p99 while " + doing, unit: milliseconds, ours: got.p99Millis(), target: under(50)},
		figure{name: "redirects a second meanwhile", unit: perSecond, ours: got.rate},
	)
	return took, nil
}
