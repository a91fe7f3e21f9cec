package testkit

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// Promised compares the names that the product offers, such as its routes or flags, with one of the lists in the folder
// "promised". Users' programs rely on each line of those lists, so the test fails if a listed name is gone. It also
// fails if a name is not listed. With PROMISE=new in the environment, Promised adds such names to the list.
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
