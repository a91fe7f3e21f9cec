package main

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/idna"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestRealURLsComeBackByteForByte(t *testing.T) {
	t.Parallel()
	urls := strings.Split(strings.TrimSuffix(string(testkit.Corpus(t, "data/urls.txt")), "\n"), "\n")
	useShippedBinary(t)
	node := startDaemon(t, "serve")

	// The first tenth of each batch is stored as files, and the rest goes to the pack.
	client, keys := node.Client(), make([]string, 0, len(urls))
	for batch := range slices.Chunk(urls, api.MaxBulkItems) {
		var (
			made   []api.Link
			inBulk []api.NewLink
		)
		for i, long := range batch {
			if i >= len(batch)/10 {
				inBulk = append(inBulk, api.NewLink{LongURL: long})
				continue
			}
			link, err := client.CreateLink(t.Context(), api.NewLink{LongURL: long}, "")
			testkit.Must(t, err)
			made = append(made, link)
		}
		for i, link := range append(made, createAll(t, client, inBulk, "")...) {
			testkit.Equal(t, "the URL in the answer", link.LongURL, batch[i])
			keys = append(keys, link.Key)
		}
	}
	testkit.Equal(t, "links made", len(keys), len(urls))

	checkURLs(t, node, keys, urls)
	node.Kill()
	node.Start()
	checkURLs(t, node, keys, urls)
}

func checkURLs(t *testing.T, node *process, keys, urls []string) {
	t.Helper()
	listed := allLinks(t, node.Client())
	testkit.Equal(t, "links listed", len(listed), len(urls))

	// Requests go in batches that fit the socket's buffer, to save round trips.
	visitor, i := dial(t, node.URL), 0
	for batch := range slices.Chunk(keys, 200) {
		var requests strings.Builder
		for _, key := range batch {
			requests.WriteString(getRequest("/" + key))
		}
		visitor.send(requests.String())
		for _, key := range batch {
			got, want := visitor.receive(), answer{status: http.StatusFound, location: asHeader(t, urls[i])}
			if listed[key].LongURL != urls[i] || got != want {
				t.Fatalf("%s was made for %q, but is listed as %q and answers %+v", key, urls[i], listed[key].LongURL, got)
			}
			i++
		}
	}
}

// allLinks returns every link that is not deleted, by key.
func allLinks(t *testing.T, client *api.Client) map[string]api.Link {
	t.Helper()
	links := map[string]api.Link{}
	for cursor := new(""); cursor != nil; {
		page, err := client.Links(t.Context(), api.LinkQuery{Limit: 1000, Cursor: *cursor})
		testkit.Must(t, err)
		if len(page.UnreadableKeys) > 0 {
			t.Fatalf("these links are damaged: %v", page.UnreadableKeys)
		}
		for _, link := range page.Items {
			links[link.Key] = link
		}
		cursor = page.NextCursor
	}
	return links
}

// asHeader returns the Location header that a destination must get. It does not use the product's code, so that it can
// check that code.
func asHeader(t *testing.T, long string) string {
	t.Helper()
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if !strings.ContainsFunc(long, unfit) {
		return long
	}
	if parsed, err := url.Parse(long); err == nil && strings.ContainsFunc(parsed.Hostname(), unfit) {
		host, err := idna.Lookup.ToASCII(parsed.Hostname())
		testkit.Must(t, err)
		long = strings.Replace(long, parsed.Hostname(), host, 1)
	}
	var header strings.Builder
	for _, r := range long {
		if unfit(r) {
			header.WriteString(url.PathEscape(string(r)))
		} else {
			header.WriteRune(r)
		}
	}
	return header.String()
}
