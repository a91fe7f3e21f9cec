package main

import (
	"fmt"
	"regexp"
	"testing"

	"shortring/internal/api"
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

func TestAnOldLinksHistoryBeginsWithTheUpgrade(t *testing.T) {
	t.Parallel()
	box, router, client := startFirstRelease(t)
	edit := func(fields api.LinkEdit) bool {
		_, err := client.EditLink(t.Context(), "k", fields, 0)
		return err == nil
	}
	history := func() (revisions []string) {
		page, err := client.History(t.Context(), "k", 0, "")
		testkit.Must(t, err)
		for _, revision := range page.Items {
			revisions = append(revisions, fmt.Sprint(revision.Revision, " ", revision.Action))
		}
		return revisions
	}
	_, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "example.com", CustomAlias: "k"}, "")
	testkit.Must(t, err)

	upgradeNode(t, router)
	router.Await("the link is edited", func() bool { return edit(api.LinkEdit{Title: api.Some("Two")}) })
	testkit.Equal(t, "the history under format 1", fmt.Sprint(history()), "[2 unknown]")

	upgradeNode(t, box)
	// Format 1 cannot store notes, so this edit waits for format 2.
	router.Await("the link has notes", func() bool { return edit(api.LinkEdit{Notes: api.Some("Three")}) })
	_, err = client.RevertLink(t.Context(), "k", api.Revert{Revision: 2}, 0)
	testkit.Must(t, err)
	testkit.Equal(t, "the history after the upgrade", fmt.Sprint(history()), "[4 revert 3 edit 2 unknown]")
}
