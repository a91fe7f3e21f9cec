package main

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/transfer"
)

// These tests import a file again: changed, or after an earlier release imported it.

const recipientsHeader = "contact,url,utm_campaign,sent\n"

// recipients returns the rows of a mailing in which everybody gets the same URL. sent is a cell that a mailer updates.
func recipients(sent string, numbers ...int) (rows string) {
	for _, number := range numbers {
		rows += fmt.Sprintf("reader%d@example.com,https://example.com/offer,spring,%s\n", number, sent)
	}
	return rows
}

// importRows imports a file, and returns the short URL of each row and the summary.
func (p *process) importRows(file string, flags ...string) (shortURLs []string, summary transfer.Summary) {
	p.TB.Helper()
	type line struct {
		transfer.Outcome
		Summary transfer.Summary `json:"summary"`
	}
	lines := decodeLines[line](p.TB, p.runClient(0, file, append([]string{"import", "-", "--json"}, flags...)...))
	for _, one := range lines[:len(lines)-1] {
		shortURLs = append(shortURLs, one.ShortURL)
	}
	return shortURLs, lines[len(lines)-1].Summary
}

func createdAndUnchanged(summary transfer.Summary) string {
	return fmt.Sprintf("%d created, %d unchanged", summary.Created, summary.Unchanged)
}

func TestEachRowWithNoKeyKeepsALinkOfItsOwn(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	first, summary := node.importRows(recipientsHeader + recipients("no", 1, 2, 3))
	testkit.Equal(t, "the first import", createdAndUnchanged(summary), "3 created, 0 unchanged")
	testkit.Equal(t, "different links", len(slices.Compact(slices.Sorted(slices.Values(first)))), 3)

	// The sheet has been sorted, has lost one row and gained one, and records what was sent.
	changed := recipientsHeader + recipients("2030-03-14", 4, 3, 1)
	_, summary = node.importRows(changed, "--dry-run")
	testkit.Equal(t, "a dry run", createdAndUnchanged(summary), "1 created, 2 unchanged")
	second, summary := node.importRows(changed)
	testkit.Equal(t, "the second import", createdAndUnchanged(summary), "1 created, 2 unchanged")
	testkit.Equal(t, "the links of readers 3 and 1", second[1]+" "+second[2], first[2]+" "+first[0])
	for _, l := range node.exported() {
		testkit.Equal(t, "where "+l.Key+" leads", dial(t, node.URL).get("/"+l.Key).location, "https://example.com/offer?utm_campaign=spring")
	}

	// Rows that nothing tells apart are counted, also across batches.
	const line, lines = "https://example.com/same\n", 1100
	_, summary = node.importRows(strings.Repeat(line, lines))
	testkit.Equal(t, "a list of one URL", createdAndUnchanged(summary), "1100 created, 0 unchanged")
	_, summary = node.importRows("example.com/same\n" + strings.Repeat(line, lines))
	testkit.Equal(t, "that list with one more", createdAndUnchanged(summary), "1 created, 1100 unchanged")
	testkit.Equal(t, "links", len(node.exported()), 4+lines+1)
}

func TestDisablingARowWithNoKeyReachesItsLink(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	const file = "url,status\nhttps://example.com/,%s\nhttps://example.com/,disabled\n"
	links, _ := node.importRows(fmt.Sprintf(file, "active"))
	_, summary := node.importRows(fmt.Sprintf(file, "active"))
	testkit.Equal(t, "the same file again", createdAndUnchanged(summary), "0 created, 2 unchanged")

	disabled := fmt.Sprintf(file, "disabled")
	node.runClient(1, disabled, "import", "-")
	_, summary = node.importRows(disabled, "--update")
	testkit.Equal(t, "links that are updated", summary.Updated, 1)
	testkit.Equal(t, "status of the first link", dial(t, node.URL).get("/"+path.Base(links[0])).status, http.StatusGone)
	_, summary = node.importRows(disabled)
	testkit.Equal(t, "the changed file again", createdAndUnchanged(summary), "0 created, 2 unchanged")
	testkit.Equal(t, "links", len(node.exported()), 2)
}

// startUpgraded lets a release import files into a new node, and then upgrades the node.
func startUpgraded(t *testing.T, old release, files ...string) *process {
	t.Helper()
	node := newProcess(t, append([]string{"serve"}, upgradeFlags(t)...)...)
	node.Program = old.binary
	node.Start()
	for _, file := range files {
		node.runClient(0, file, "import", "-")
	}
	node.Stop()
	node.Program = currentBinary
	node.Start()
	node.Await("its folder and its cluster have the latest format", func() bool {
		status, _ := node.Client().Status(t.Context()) // After an error the status has no format.
		return status.Format == int(format.Latest) && strings.Contains(node.Logs(), "the data folder is migrated")
	})
	return node
}

func TestAnOldImportIsNotRepeated(t *testing.T) {
	t.Parallel()
	const (
		list    = "https://example.com/1\nhttps://example.com/2\nhttps://example.com/1\n"
		titled  = "url,title,tags,Klicks\nhttps://example.com/3,Three,Spring\u00a02030,5\n"
		keyed   = "key,url,tags\nflyer,https://example.com/flyer,Spring\u00a02030\n"
		dub     = "Short link,Destination URL,Created at\nhttps://dub.sh/Sale,https://example.com/sale,2025-01-31T00:00:00Z\n"
		flagged = "key,url,is_disabled\nspam,https://example.com/spam,1\n,https://example.com/scam,1\n"
	)
	mailing := recipientsHeader + recipients("no", 1, 2, 3)
	forEachRelease(t, func(t *testing.T, old release) { //nolint:thelper // This function is the test itself.
		node := startUpgraded(t, old, list, titled, keyed, dub, flagged, mailing)
		before := node.exported()
		testkit.Equal(t, "links that the release made", len(before), 8)

		// The release gave all equal rows one link. The first of them keeps it.
		for file, want := range map[string]string{
			list: "1 created, 2 unchanged", titled: "0 created, 1 unchanged", keyed: "0 created, 1 unchanged",
			dub: "0 created, 1 unchanged", mailing: "2 created, 1 unchanged",
		} {
			_, summary := node.importRows(file, "--assume-public", "--dry-run")
			testkit.Equal(t, "a dry run of "+file, createdAndUnchanged(summary), want)
			links, summary := node.importRows(file, "--assume-public")
			testkit.Equal(t, file, createdAndUnchanged(summary), want)
			testkit.Equal(t, "it points to --update", strings.Contains(fmt.Sprint(summary.Notes), "which --update adds"), file == dub || file == mailing)
			again, summary := node.importRows(file, "--assume-public")
			testkit.Equal(t, "created by one more import", summary.Created, 0)
			testkit.Equal(t, "its links", fmt.Sprint(again), fmt.Sprint(links))
		}
		// A reader who is put above the others does not get the link that the first one has.
		sent, _ := node.importRows(mailing)
		longer, summary := node.importRows(recipientsHeader + recipients("no", 0, 1, 2, 3))
		testkit.Equal(t, "a longer mailing", createdAndUnchanged(summary), "1 created, 3 unchanged")
		testkit.Equal(t, "the links of its earlier readers", fmt.Sprint(longer[1:]), fmt.Sprint(sent))
		after := node.exported()
		testkit.Equal(t, "links", len(after), len(before)+4)
		for key := range before {
			testkit.Equal(t, key, fmt.Sprint(after[key]), fmt.Sprint(before[key]))
		}

		// A link that the release left open is not passed as unchanged.
		testkit.Equal(t, "both are rejected", strings.Contains(node.runClient(1, flagged, "import", "-"), " 2 rejected"), true)
		links, summary := node.importRows(flagged, "--update")
		testkit.Equal(t, "links that are updated", summary.Updated, 2)
		for _, key := range []string{"spam", path.Base(links[1])} {
			testkit.Equal(t, "status of "+key, dial(t, node.URL).get("/"+key).status, http.StatusGone)
		}

		tagged, err := node.Client().Links(t.Context(), api.LinkQuery{Filter: api.LinkFilter{Tags: []string{"spring 2030"}}})
		testkit.Must(t, err)
		testkit.Equal(t, "links whose tag has a space of another kind", len(tagged.Items), 2)
	})
}

func TestAnImportedPasswordProtectsItsLink(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	var file strings.Builder
	// These are more passwords than one call may bring.
	for i := range api.MaxBulkPasswords + 1 {
		fmt.Fprintf(&file, `{"key":"k%d","shortLink":"https://dub.sh/k%[1]d","url":"https://example.com/","archived":false,`+
			`"rewrite":false,"password":"open sesame"}`+"\n", i)
	}
	printed := node.runClient(0, file.String(), "import", "-", "--json")
	testkit.Equal(t, "the password is printed", strings.Contains(printed, "sesame"), false)
	_, summary := node.importRows(file.String())
	testkit.Equal(t, "unchanged by a second import", summary.Unchanged, api.MaxBulkPasswords+1)
	for _, l := range node.exported() {
		testkit.Equal(t, "state", l.State, string(link.Active))
		testkit.Equal(t, "it has a hash", l.PasswordHash != "", true)
	}
	testkit.Equal(t, "where a visit leads", visitHost(t, node.URL, "localhost", "/k0").location, "")
}

// The files' README says what the right result of each is.
func TestFilesThatTheFirstReleaseMisread(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	for _, name := range []string{
		"wordpress-redirection.csv", "recipients.csv", "polr-links.csv", "yourls-double-encoded.sql", "short-then-long.csv",
		"title-row-german.csv", "netlify_redirects", "yourls-api-stats.json", "tag-nbsp.csv",
	} {
		node.importRows(string(testkit.Corpus(t, "imports/"+name)))
	}
	node.importRows(string(testkit.Corpus(t, "imports/dub-mixed-case.csv")), "--assume-public")
	for path, want := range map[string]string{
		"/old-page": "301 https://example.com/new", "/spring": "302 https://example.com/spring", "/301": "404 ",
		"/menu": "302 https://example.com/a", "/spam": "410 ", "/ru": "302 https://example.com/ru",
		"/SUMMERSALE?a=1": "302 https://example.com/summer?a=1", "/1DqJE4v": "302 https://example.org/a",
		"/huete": "302 https://example.com/huete", "/tree": "302 https://example.com/b", "/two": "302 https://example.org/2",
	} {
		got := dial(t, node.URL).get(path)
		testkit.Equal(t, path, fmt.Sprint(got.status, " ", got.location), want)
	}
	stored := node.exported()
	testkit.Equal(t, "links", len(stored), 21)
	testkit.Equal(t, "clicks of one", stored["/one"].Clicks, 5)
	tagged, err := node.Client().Links(t.Context(), api.LinkQuery{Filter: api.LinkFilter{Tags: []string{"Spring 2025"}}})
	testkit.Must(t, err)
	testkit.Equal(t, "links with the tag", len(tagged.Items), 1)

	// This file's keys are those of another, so it gets a node of its own.
	other := startDaemon(t, "serve")
	_, summary := other.importRows(string(testkit.Corpus(t, "imports/bad-clicks.csv")))
	testkit.Equal(t, "links with bad totals", summary.Created, 3)
	testkit.Must(t, os.WriteFile(other.Path("list"), testkit.Corpus(t, "imports/list-cr.txt"), 0o600))
	testkit.Equal(t, "links of the list", strings.Count(other.runClient(0, "", "link", "add", "--from", "list"), "\n"), 2)
}
