package ops

import (
	"os"
	"os/signal"
	"testing"

	"shortring/internal/testkit"

	// A change to the product must void this package's cached test results.
	_ "shortring/router"
	_ "shortring/shard"
)

func TestMain(m *testing.M) {
	// Children inherit a signal that is ignored, but not one that is caught, and a test presses Ctrl-C.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	m.Run()
}

func readFile(tb testing.TB, name string) string {
	tb.Helper()
	content, err := os.ReadFile(name)
	testkit.Must(tb, err)
	return string(content)
}

func manual(t *testing.T, page string) string {
	t.Helper()
	return readFile(t, testkit.RepoFile("docs/"+page+".md"))
}
