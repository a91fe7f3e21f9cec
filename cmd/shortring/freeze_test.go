package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

const (
	// freezeFile, in a daemon's working folder, holds a count and a text. The daemon
	// stops itself when it has logged the text so many times. Only this test binary
	// does that, so the product needs no failpoints.
	freezeFile     = "freeze-at"
	freezeVariable = "FREEZE_AT_FILE"

	frozenMark = "test: frozen\n"
	thawedMark = "test: thawed\n"
)

// freezable is the environment of a daemon that heeds freezeAt.
var freezable = []string{freezeVariable + "=" + freezeFile, "SHORTRING_LOG_LEVEL=debug"}

func mainThatCanFreeze() {
	file := os.Getenv(freezeVariable)
	if file == "" {
		main()
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, &freezingLog{file: file}))
}

// freezingLog is stderr. The logger gives it one line at a time.
type freezingLog struct {
	file string
	seen int
}

func (l *freezingLog) Write(line []byte) (int, error) {
	n, err := os.Stderr.Write(line)
	order, _ := os.ReadFile(l.file) // mostly there is none
	count, text, ordered := bytes.Cut(order, []byte(" "))
	if ordered && bytes.Contains(line, text) {
		if l.seen++; fmt.Sprint(l.seen) == string(count) {
			l.freeze()
		}
	}
	return n, err
}

func (l *freezingLog) freeze() {
	_ = os.Remove(l.file) // so that the next start runs through
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	fmt.Fprint(os.Stderr, frozenMark)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	<-continued // another thread may take the signal, and this one run on meanwhile
	fmt.Fprint(os.Stderr, thawedMark)
}

// freezeAt has a freezable daemon stop as it logs the text for the nth time from now.
func (p *process) freezeAt(nth int, text string) {
	p.TB.Helper()
	if err := os.WriteFile(p.Path(freezeFile), fmt.Append(nil, nth, " ", text), 0o600); err != nil {
		p.TB.Fatal(err)
	}
}

func (p *process) awaitFrozen() {
	p.TB.Helper()
	p.Await("it freezes", func() bool { return strings.Contains(p.Logs(), frozenMark) })
}

// runOn signals until it is heard, since one signal might come before the stop.
func (p *process) runOn() {
	p.TB.Helper()
	p.Await("it thaws", func() bool {
		defer p.Signal(syscall.SIGCONT)
		return strings.Contains(p.Logs(), thawedMark)
	})
}
