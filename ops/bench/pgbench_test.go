//go:build linux

package main

import (
	"strings"
	"testing"
)

const pgbenchOutput = `transaction type: insert.sql
query mode: prepared
number of clients: 64
duration: 2 s
number of transactions actually processed: 18664
number of failed transactions: 0 (0.000%)
latency average = 6.858 ms
initial connection time = 121.402 ms
tps = 9332.250000 (without initial connection time)
`

func TestParsePgbench(t *testing.T) {
	got, err := parsePgbench(pgbenchOutput)
	if want := (sample{requests: 18664, rate: 9332.25}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestParsePgbenchRefusesAFailedRound(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"transactions: 0", "transactions: 10", "10 transactions failed"},
		{"18664", "0", "no transactions"},
		{"without initial connection time", "including connections establishing", "no transactions"},
	} {
		_, err := parsePgbench(strings.Replace(pgbenchOutput, c.from, c.to, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestOnlyAStalledRoundIsRepeated(t *testing.T) {
	for _, c := range []struct {
		from, to                string
		failedRounds, wantTries int
	}{{"18664", "0", 3, 4}, {"18664", "0", 9, 4}, {"18664", "0", 1, 2}, {"transactions: 0", "transactions: 10", 1, 1}} {
		tries, said := 0, 0
		_, err := repeatIfStalled(func() (sample, error) {
			tries++
			if tries <= c.failedRounds {
				return parsePgbench(strings.Replace(pgbenchOutput, c.from, c.to, 1))
			}
			return parsePgbench(pgbenchOutput)
		}, func(string) { said++ })()
		if tries != c.wantTries || said != tries-1 || (err == nil) != (tries > c.failedRounds) {
			t.Errorf("%+v: %d tries, %d lines, %v", c, tries, said, err)
		}
	}
}
