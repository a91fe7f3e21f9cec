//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

const wrkOutput = `Running 2s test @ http://127.0.0.1:40593
  1 threads and 64 connections
  150000 requests in 2.50s, 30.18MB read
Requests/sec:  60000.00
Transfer/sec:     12.07MB
summary {"requests": 150000, "duration_us": 2500000, "p99_us": 3412, "socket_errors": 0, "status_errors": 0}
`

func TestParseWrk(t *testing.T) {
	got, err := parseWrk(wrkOutput, false)
	if want := (sample{requests: 150000, rate: 60000, p99: 3412 * time.Microsecond}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParseWrkRefusesAFailedRound(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"socket_errors": 0`, `"socket_errors": 3`, "3 socket errors"},
		{`"status_errors": 0`, `"status_errors": 7`, "7 answers of status 400"},
		{`"requests": 150000`, `"requests": 0`, "no request"},
		{"summary", "", "no summary"},
		{"}", "", "read the summary"},
	} {
		_, err := parseWrk(strings.Replace(wrkOutput, c.from, c.to, 1), false)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
