package testkit

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Promised holds what the product offers against one of the lists in the folder
// "promised". Programs rely on each line of those, so a line may never go. With
// PROMISE=new in the environment, what the list lacks is added to it.
func Promised(tb testing.TB, list string, offered []string) {
	tb.Helper()
	name := "internal/testkit/promised/" + list + ".txt"
	content, err := os.ReadFile(RepoFile(name))
	Must(tb, err)
	promised := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	if os.Getenv("PROMISE") == "new" {
		promised = slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
		Must(tb, os.WriteFile(RepoFile(name), []byte(strings.Join(promised, "\n")+"\n"), 0o600))
	}
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			tb.Errorf("%s promises %q, which is gone or has changed; bring it back", name, line)
		}
	}
	for _, line := range offered {
		if !slices.Contains(promised, line) {
			tb.Errorf("%s lacks %q; if it can stay for ever, run this test with PROMISE=new", name, line)
		}
	}
}
