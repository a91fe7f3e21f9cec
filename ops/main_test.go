package ops

import (
	"os"
	"os/signal"
	"testing"

	"shortring/internal/testkit"

	// These imports make go test drop this package's cached results when the product changes.
	_ "shortring/router"
	_ "shortring/shard"
)

func TestMain(m *testing.M) {
	// A test sends SIGINT to its children. They would inherit an ignored SIGINT, but not a caught one, so this process
	// catches it.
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
