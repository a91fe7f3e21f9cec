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
	// baselineSize is the largest size that serves as the baseline for later sizes, and at which queries are compared
	// with those of other servers.
	baselineSize = 1_000_000

	// longestJob limits how long a job may run while redirects are measured beside it.
	longestJob = 3 * time.Minute
)

// randomVisitScript is a wrk script that visits keys picked uniformly at random from a file of concatenated keys.
const randomVisitScript = `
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

// publishKeys writes all keys to the file that wrk reads. It also syncs, so that the file is not written out during a
// round.
func (s *scale) publishKeys() error {
	return errors.Join(os.WriteFile(s.keyFile(), s.stored.keys, 0o600), flush(s.Dir))
}

// prepareVisits publishes the keys, and makes one visit, because the metrics have no series for redirects until then.
func (s *scale) prepareVisits(ctx context.Context) error {
	return errors.Join(s.stored.knownLinks[0].check(ctx, s.node.url), s.publishKeys())
}

// randomVisits returns a load that visits random keys. It has a new seed each time, so that a round does not find the
// previous round's keys in the cache.
func (s *scale) randomVisits() load {
	args := []string{s.keyFile(), strconv.Itoa(keyBytes), fmt.Sprint(rand.Int32())}
	return load{script: randomVisitScript, cores: s.machine.cores[:1], args: args}
}

func (n *scaleNode) lookups(ctx context.Context) (all, misses int, err error) {
	hits, hitsErr := n.metric(ctx, hitsSeries)
	misses, err = n.metric(ctx, missesSeries)
	return hits + misses, misses, errors.Join(hitsErr, err)
}

// measureVisits measures redirects of random keys, with the page cache as the bulk load left it.
func (s *scale) measureVisits(ctx context.Context) error {
	return s.measureVisitsAs(ctx, "random redirects", func() error { return nil })
}

// measureWarmVisits is like measureVisits, but reads the pack into the page cache before each round.
func (s *scale) measureWarmVisits(ctx context.Context) error {
	return s.measureVisitsAs(ctx, "the same, pack in the page cache", s.node.cachePack)
}

func (s *scale) measureVisitsAs(ctx context.Context, name string, beforeRound func() error) error {
	if err := s.prepareVisits(ctx); err != nil {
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
		return s.node.verifiedRound(ctx, redirectsSeries, func() (sample, error) { return s.wrk(ctx, s.node.webServer, s.randomVisits()) })
	}}
	if err := s.alternate(ours); err != nil {
		return err
	}
	all, misses, err := s.node.lookups(ctx)
	if err != nil {
		return err
	}
	rate := figure{name: name + ", a second", unit: perSecond, ours: ours.median(sample.perSecond)}
	base := s.baselines[name]
	if base.size > 0 {
		rate.peer = "at " + comma(base.size) + ":"
		rate.theirs = base.rate
	}
	if s.size <= baselineSize || base.size == 0 {
		s.baselines[name] = baseline{size: s.size, rate: rate.ours}
	}
	s.report.add(rate,
		figure{name: name + closedLoopP99, unit: milliseconds, ours: ours.median(sample.p99Millis), target: under(10)},
		figure{name: name + ", CPU each", unit: microseconds, ours: ours.median(sample.cpuMicros)},
		figure{name: name + ", keys drawn from", unit: plainCount, ours: float64(s.stored.count())},
		figure{name: name + ", router's misses", unit: percent, ours: 100 * float64(misses-missesBefore) / float64(all-allBefore)},
	)
	return nil
}

// visitDuring measures and reports redirects for exactly as long as a job runs, so that no quiet period lowers the p99.
// It returns how long the job took.
func (s *scale) visitDuring(ctx context.Context, doing string, job func(context.Context) error) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, longestJob)
	defer cancel()
	if err := s.prepareVisits(ctx); err != nil {
		return 0, err
	}
	l := s.randomVisits()
	script := filepath.Join(s.node.dir, "beside.lua")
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
	// wrk takes a while to read the keys, so wait for its first redirects before starting the job.
	for now := before; err == nil && now < before+clients; {
		err = pause(ctx, 10*time.Millisecond)
		if err == nil {
			now, err = s.node.metric(ctx, redirectsSeries)
		}
	}
	began := time.Now()
	if err == nil {
		err = job(ctx)
	}
	took := time.Since(began)
	// On SIGINT, wrk stops early and still prints its summary.
	if err := errors.Join(err, wrk.Process.Signal(syscall.SIGINT), wrk.Wait()); err != nil {
		return 0, fmt.Errorf("%w\n%s", err, &printed)
	}
	got, err := parseWrk(printed.String(), false)
	if err != nil {
		return 0, fmt.Errorf("wrk: %w\n%s", err, &printed)
	}
	s.report.add(
		figure{name: "redirects while " + doing + closedLoopP99, unit: milliseconds, ours: got.p99Millis(), target: under(50)},
		figure{name: "redirects a second meanwhile", unit: perSecond, ours: got.rate},
	)
	return took, nil
}
