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

// summaryScript makes wrk print exact figures, because its own report rounds them.
//
//go:embed scripts/summary.lua
var summaryScript string

// closedLoopP99 ends the name of a p99 that wrk measured. wrk sends a request only when the last one on its connection
// has been answered, so it misses most of a stall, and at saturation the figure depends mostly on the number of clients.
const closedLoopP99 = ", p99 in a closed loop"

// load describes the requests that wrk sends, and the resources that it uses to send them.
type load struct {
	// script is the Lua script that makes the requests. args are passed to its init function.
	script string
	args   []string
	// cores lists the cores on which wrk runs, by default with one thread for each.
	cores []int
	// threads and connections override the defaults if they are not 0.
	threads, connections int
	// mayBeRefused is true if a status of 400 or more does not fail the round.
	mayBeRefused bool
}

// wrk runs one round against a server.
func (b *bench) wrk(ctx context.Context, target *webServer, l load) (sample, error) {
	connections := cmp.Or(l.connections, clients)
	// Two loads may run at once, so the file's name includes the number of connections.
	script := filepath.Join(target.dir, fmt.Sprintf("load-%d.lua", connections))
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
	err := json.Unmarshal([]byte(line), &summary)
	switch {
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
