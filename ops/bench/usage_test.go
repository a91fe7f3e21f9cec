//go:build linux

package main

import (
	"testing"
	"time"
)

func TestParseCPUTime(t *testing.T) {
	got, err := parseCPUTime("42 (an odd) name) S 1 42 42 0 -1 4194560 900 0 0 0 120 35 7 7 20 0 6 0")
	if want := 1550 * time.Millisecond; err != nil || got != want {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := parseCPUTime("42 (short) S 1"); err == nil {
		t.Error("a short line was accepted")
	}
}
