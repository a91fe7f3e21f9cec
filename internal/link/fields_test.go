package link_test

import (
	"fmt"
	"strings"
	"testing"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestRenameTags(t *testing.T) {
	for _, c := range []struct{ tags, old, to, want string }{
		{"a b c", "b", "x", "a x c"},
		{"a b c", "B", "x", "a x c"},
		{"a b c", "b", "B", "a B c"},
		{"a b c", "c", "A", "A b"},
		{"a b c", "a", "c", "c b"},
		{"a b c d", "d b", "x", "a x c"},
		{"a b", "c", "A", "a b"},
	} {
		tags := strings.Fields(c.tags)
		got := link.RenameTags(tags, strings.Fields(c.old), c.to)
		testkit.Equal(t, fmt.Sprintf("%q with %q as %q", c.tags, c.old, c.to), strings.Join(got, " "), c.want)
		testkit.Equal(t, "the tags that were passed", strings.Join(tags, " "), c.tags)
	}
}

func TestNotesAddToAFingerprintOnlyIfTheyAreSet(t *testing.T) {
	rest := func(settings link.Settings) string { return fmt.Sprintf("%q", settings.Fingerprint().Rest) }
	testkit.Equal(t, "with no notes", rest(link.Settings{Tags: []string{"b", "A"}}), `["a" "b"]`)
	testkit.Equal(t, "with notes that read like a tag", rest(link.Settings{Tags: []string{"a"}, Notes: "b"}), `["a" "\tb"]`)
}
