package main

import (
	"os"
	"sync"
	"testing"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// currentBinary is this test binary, which TestMain puts on the PATH as shortring. It has the race detector if the
// tests do.
const currentBinary = "shortring"

// process is a daemon of the shared harness. It is a type of its own so that this package's tests can add methods.
type process struct {
	*proctest.Daemon
}

// binaryOf maps each test that has called useBinary to the binary that it chose.
var binaryOf sync.Map

// useBinary chooses the binary for the processes that a test prepares from now on. The default is currentBinary.
func useBinary(t *testing.T, binary string) {
	t.Helper()
	binaryOf.Store(t, binary)
}

// useShippedBinary makes a test's later processes run the binary as it is shipped, without the race detector. The
// detector makes a process several times slower, so a test that repeats its steps for many cases keeps it for only one.
func useShippedBinary(t *testing.T) {
	t.Helper()
	useBinary(t, testkit.Binary(t))
}

// binaryFor returns the binary that a test's next process will run.
func binaryFor(tb testing.TB) string {
	tb.Helper()
	if chosen, ok := binaryOf.Load(tb); ok {
		return chosen.(string)
	}
	return currentBinary
}

// newProcess prepares a daemon that will run in a new folder.
func newProcess(tb testing.TB, args ...string) *process {
	tb.Helper()
	return &process{proctest.NewDaemon(tb, binaryFor(tb), args...)}
}

// startDaemon starts a daemon in a new folder, and returns when the daemon is ready.
func startDaemon(tb testing.TB, args ...string) *process {
	tb.Helper()
	p := newProcess(tb, args...)
	p.Start()
	return p
}

func readFile(tb testing.TB, name string) string {
	tb.Helper()
	content, err := os.ReadFile(name)
	testkit.Must(tb, err)
	return string(content)
}

func writeFile(tb testing.TB, name, content string) {
	tb.Helper()
	testkit.Must(tb, os.WriteFile(name, []byte(content), 0o600))
}

func eachOf(nodes []*process, do func(*process)) {
	for _, node := range nodes {
		do(node)
	}
}
