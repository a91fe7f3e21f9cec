package main

import (
	"regexp"
	"testing"

	"shortring/internal/testkit"
)

func TestHistoryRevertAndReclaimOnTheCommandLine(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	// history returns what the command prints, with no times and with single spaces.
	history := func(flags ...string) string {
		printed := node.runClient(0, "", append([]string{"link", "history", "docs/a"}, flags...)...)
		return regexp.MustCompile(` +(\d{4}-\S+ +)?`).ReplaceAllString(printed, " ")
	}
	const header = "REVISION TIME USER ACTION CHANGES\n"
	node.runClient(0, "", "link", "add", "example.com/1", "--alias", "docs/a")
	node.runClient(0, "", "link", "edit", "docs/a", "--url", "example.com/2", "--notes", "one\ntwo")
	node.runClient(1, "", "link", "revert", "docs/a", "1", "--if-revision", "1")
	node.runClient(0, "", "link", "revert", "docs/a", "1")
	testkit.Equal(t, "the last revision", history("--limit", "1"), header+
		"3 admin revert to 1 long_url: https://example.com/2 -> https://example.com/1\n"+
		` notes: "one\ntwo" -> (none)`+"\n")

	node.runClient(1, "", "link", "reclaim", "docs/a", "example.org")
	node.runClient(0, "", "link", "erase", "docs/a")
	node.runClient(0, "", "link", "reclaim", "docs/a", "example.org/new", "--tag", "a,b")
	testkit.Equal(t, "the new history", history(), header+
		"5 admin reclaim long_url: https://example.org/new\n state: active\n tags: a, b\n owner: admin\n")
}
