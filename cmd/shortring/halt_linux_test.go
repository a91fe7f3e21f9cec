package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// swapWithFile puts a plain file in the place of a store's directory. A second call puts the directory back. Unlike a
// change of permissions, the swap also keeps the user root from writing to the store.
func swapWithFile(t *testing.T, node *process, store string) {
	t.Helper()
	testkit.Must(t, unix.Renameat2(unix.AT_FDCWD, node.Path("data/"+store), unix.AT_FDCWD, node.Path("in-the-way"), unix.RENAME_EXCHANGE))
}

func TestUnwritableIndexesHaltWritesButNotRedirects(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	box, book := startDaemon(t, "serve", "--metrics-listen", "127.0.0.1:0"), &ledger{}
	book.add(t, box.Client(), "before")
	writeFile(t, box.Path("in-the-way"), "")
	swapWithFile(t, box, "meta")

	// These links are large enough to cause a checkpoint, which is the first thing that writes to the files of the
	// indexes.
	for call := range 2 {
		bulky := make([]api.NewLink, 900)
		for i := range bulky {
			bulky[i].LongURL = fmt.Sprintf("https://example.com/%d/%d/%s", call, i, strings.Repeat("x", 7500))
		}
		book.note(createAll(t, box.Client(), bulky, "")[0])
	}
	box.Await("it says that it takes no writes", func() bool { return scrape(t, box)[`shortring_shard_writable{prefix="a"}`] == 0 })
	status := box.beside("status").stdout
	testkit.Equal(t, "status names the store: "+status, strings.Contains(status, "meta cannot be written to"), true)
	_, err := book.create(t, box.Client(), "refused")
	testkit.Equal(t, "the status of a create", problemStatus(err), http.StatusServiceUnavailable)
	testkit.Equal(t, "a redirect", leadsAs(dial(t, box.URL).get("/before"), book.links["before"]), true)
	box.Stop()

	swapWithFile(t, box, "meta")
	box.Start()
	book.add(t, box.Client(), "after")
	visitor := dial(t, box.URL)
	for key, link := range book.links {
		testkit.Equal(t, "a redirect of "+key, leadsAs(visitor.get("/"+key), link), true)
	}
	testkit.Equal(t, "links", scrape(t, box)[`shortring_links{prefix="a"}`], 1802)
}
