//go:build linux

package main

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// summaryScript prints exact figures, where wrk's own report rounds them.
//
//go:embed scripts/summary.lua
var summaryScript string

//go:embed scripts/pace.lua
var paceScript string

// load is what wrk sends, and from where.
type load struct {
	// script is the Lua that makes the requests, and args go to its init.
	script string
	args   []string
	// cores gets one thread each.
	cores []int
	// These are for a load that needs other than the usual.
	threads, connections int
	mayBeRefused         bool
	// pace is the requests a second of each thread. Without it, each is sent as the last is answered.
	pace int
}

// wrk runs one round against a server.
func (b *bench) wrk(ctx context.Context, target *webServer, l load) (sample, error) {
	connections := cmp.Or(l.connections, clients)
	script := filepath.Join(target.dir, fmt.Sprintf("load-%d.lua", connections)) // two loads may run at once
	if l.pace > 0 {
		l.script += fmt.Sprintf("local pace = %d\n%s", l.pace, paceScript)
	}
	if err := os.WriteFile(script, []byte(l.script+summaryScript), 0o600); err != nil {
		return sample{}, err
	}
	before, err := target.cpuTime()
	if err != nil {
		return sample{}, err
	}
	printed, err := b.output(ctx, program{path: "wrk", cores: l.cores, args: append([]string{
		"--threads", strconv.Itoa(cmp.Or(l.threads, min(len(l.cores), clients))), "--connections", strconv.Itoa(connections),
		"--duration", b.wholeSeconds(), "--timeout", "10s", "--script", script, target.url, "--",
	}, l.args...)})
	if err != nil {
		return sample{}, err
	}
	s, err := parseWrk(printed, l.mayBeRefused)
	if err != nil {
		return sample{}, fmt.Errorf("wrk: %w\n%s%s", err, printed, target.logTail())
	}
	after, err := target.cpuTime()
	s.cpu = after - before
	return s, err
}

func parseWrk(printed string, mayBeRefused bool) (sample, error) {
	_, line, found := strings.Cut(printed, "\nsummary ")
	if !found {
		return sample{}, errors.New("no summary")
	}
	var summary struct {
		Requests     int `json:"requests"`
		Micros       int `json:"duration_us"`
		P99Micros    int `json:"p99_us"`
		SocketErrors int `json:"socket_errors"`
		StatusErrors int `json:"status_errors"`
	}
	switch err := json.Unmarshal([]byte(line), &summary); {
	case err != nil:
		return sample{}, fmt.Errorf("read the summary: %w", err)
	case summary.SocketErrors > 0:
		return sample{}, fmt.Errorf("%d socket errors", summary.SocketErrors)
	case summary.StatusErrors > 0 && !mayBeRefused:
		return sample{}, fmt.Errorf("%d answers of status 400 or more", summary.StatusErrors)
	case summary.Requests == 0:
		return sample{}, errors.New("no request was answered")
	}
	return sample{
		requests: summary.Requests,
		refused:  summary.StatusErrors,
		rate:     float64(summary.Requests) / float64(summary.Micros) * 1e6,
		p99:      time.Duration(summary.P99Micros) * time.Microsecond,
	}, nil
}
