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
	// freezeFile is a file in a daemon's working folder that holds a count and a text. The daemon sends itself SIGSTOP
	// when it has logged the text so many times. Only this test binary does that, so the product needs no failpoints.
	freezeFile     = "freeze-at"
	freezeVariable = "FREEZE_AT_FILE"

	frozenMark = "test: frozen\n"
	thawedMark = "test: thawed\n"
)

// freezable holds the environment variables that a daemon needs for freezeAt to work.
var freezable = []string{freezeVariable + "=" + freezeFile, "SHORTRING_LOG_LEVEL=debug"}

func mainThatCanFreeze() {
	file := os.Getenv(freezeVariable)
	if file == "" {
		main()
	}
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, &freezingLog{file: file}))
}

// freezingLog writes the daemon's log to stderr, and freezes the daemon at the line that freezeFile names. The logger
// gives it one line at a time.
type freezingLog struct {
	file string
	seen int
}

func (l *freezingLog) Write(line []byte) (int, error) {
	n, err := os.Stderr.Write(line)
	order, _ := os.ReadFile(l.file) // Most of the time there is no such file.
	count, text, ordered := bytes.Cut(order, []byte(" "))
	if ordered && bytes.Contains(line, text) {
		l.seen++
		if fmt.Sprint(l.seen) == string(count) {
			l.freeze()
		}
	}
	return n, err
}

func (l *freezingLog) freeze() {
	_ = os.Remove(l.file) // The next start must not freeze again.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	fmt.Fprint(os.Stderr, frozenMark)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	<-continued // Another thread may take the SIGSTOP, and this thread would run on meanwhile.
	fmt.Fprint(os.Stderr, thawedMark)
}

// freezeAt makes a freezable daemon freeze when it logs the text for the nth time from this call on.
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

// runOn lets a frozen daemon continue. It repeats SIGCONT until the daemon runs, since a single signal might arrive
// before the daemon has stopped.
func (p *process) runOn() {
	p.TB.Helper()
	p.Await("it thaws", func() bool {
		defer p.Signal(syscall.SIGCONT)
		return strings.Contains(p.Logs(), thawedMark)
	})
}
