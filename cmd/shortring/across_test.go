package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func joinedKeys(links []api.Link) string {
	var keys []string
	for _, link := range links {
		keys = append(keys, link.Key)
	}
	return strings.Join(keys, " ")
}

func TestListsMergeAcrossPrefixes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.addPrefix("b")
	client := c.client()
	var all []api.Link // The newest link comes first.
	// The keys have runs of one prefix that are longer than a page, and some prefixes that are parked on the root.
	for i, prefix := range []rune("abcabcbbbbbbbbzaяccccccaaaaaabzcbacb") {
		link, err := client.CreateLink(t.Context(), api.NewLink{
			LongURL: "https://example.com/", CustomAlias: fmt.Sprintf("%c-%d", prefix, i),
			Title: fmt.Sprint("third ", i%3), Tags: []string{fmt.Sprint("half", i%2)},
		}, "")
		testkit.Must(t, err)
		all = slices.Insert(all, 0, link)
	}
	keysWhere := func(wanted func(api.Link) bool) string {
		return joinedKeys(slices.DeleteFunc(slices.Clone(all), func(link api.Link) bool { return !wanted(link) }))
	}

	var node *process
	got := listAllPages(t, client, api.LinkQuery{Limit: 7}, func() {
		if node == nil {
			node = c.addPrefix("c")
		}
	})
	testkit.Equal(t, "a list during which c left the root", joinedKeys(got), joinedKeys(all))

	for _, limit := range []int{1, 2, 5, len(all), 1000} {
		got := listAllPages(t, client, api.LinkQuery{Filter: api.LinkFilter{Text: `"THIRD 1"`}, Limit: limit}, func() {})
		testkit.Equal(t, fmt.Sprint("a search by ", limit), joinedKeys(got), keysWhere(func(l api.Link) bool { return l.Title == "third 1" }))
		got = listAllPages(t, client, api.LinkQuery{Filter: api.LinkFilter{Tags: []string{"half0"}}, Limit: limit}, func() {})
		testkit.Equal(t, fmt.Sprint("a tag by ", limit), joinedKeys(got), keysWhere(func(l api.Link) bool { return slices.Contains(l.Tags, "half0") }))

		before := joinedKeys(all)
		got = listAllPages(t, client, api.LinkQuery{Limit: limit}, func() {
			link, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/", CustomAlias: fmt.Sprintf("%c-%d", "abc"[len(all)%3], len(all))}, "")
			testkit.Must(t, err)
			all = slices.Insert(all, 0, link)
		})
		testkit.Equal(t, fmt.Sprint("a list that grew, by ", limit), joinedKeys(got), before)
	}

	node.Kill()
	var page api.LinkPage
	testkit.Eventually(t, "only c is missing", func() bool {
		var err error
		page, err = client.Links(t.Context(), api.LinkQuery{Limit: 1000})
		return err == nil && len(page.MissingPrefixes) <= 1 && page.NextCursor == nil
	})
	testkit.Equal(t, "missing prefixes", strings.Join(page.MissingPrefixes, " "), "c")
	testkit.Equal(t, "a total, which would be too low", page.Total, nil)
	listed := runAt(t.Context(), c.router.URL, c.root.AdminToken(), "link", "list", "--limit", "1000", "--json")
	listed.says(t, 1, `"total": null`)
	testkit.Equal(t, "the rest", joinedKeys(page.Items), keysWhere(func(l api.Link) bool { return l.Key[0] != 'c' }))
}

func TestRetriesFindTheirLinkAcrossPrefixes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	nodeB := c.addPrefix("b")
	c.addPrefix("c")
	clients := []*api.Client{c.client(), c.clientOf(c.startRouter())}

	// Calls with an even number have an idempotency key, and the others ask for reuse.
	call := func(client *api.Client, n int) (api.Link, error) {
		if n%2 == 1 {
			return client.CreateLink(t.Context(), api.NewLink{LongURL: fmt.Sprint("https://example.com/", n), Reuse: true}, "")
		}
		return client.CreateLink(t.Context(), api.NewLink{LongURL: fmt.Sprint("https://example.com/", n)}, fmt.Sprint("order-", n))
	}
	var keys []string
	repeatAllAndAdd := func(more int) {
		t.Helper()
		for _, client := range clients {
			_, err := client.Prefixes(t.Context()) // This call brings the router's catalog up to date.
			testkit.Must(t, err)
		}
		for n := range len(keys) + more {
			var calls errgroup.Group
			links := make([]api.Link, len(clients))
			for i, client := range clients {
				calls.Go(func() (err error) {
					links[i], err = call(client, n)
					return err
				})
			}
			testkit.Must(t, calls.Wait())
			if n == len(keys) {
				keys = append(keys, links[0].Key)
			}
			testkit.Equal(t, fmt.Sprint("the keys of call ", n), joinedKeys(links), keys[n]+" "+keys[n])
		}
	}
	repeatAllAndAdd(6)
	c.openPrefixes("b", "c")
	repeatAllAndAdd(30)
	c.sealPrefix("a")
	repeatAllAndAdd(6)
	c.sealPrefix("b")
	repeatAllAndAdd(2)
	testkit.Equal(t, "links", len(listAllPages(t, clients[0], api.LinkQuery{Limit: 1000}, func() {})), len(keys))

	_, err := clients[0].CreateLink(t.Context(), api.NewLink{LongURL: "https://example.org/other"}, "order-0")
	wantRefusal(t, err, http.StatusUnprocessableEntity, "other fields")

	// While prefix b is down, a call that finds no link of its own cannot know whether an earlier try stored one on b.
	nodeB.Kill()
	found, err := call(clients[0], 0)
	testkit.Must(t, err)
	testkit.Equal(t, "a retry whose prefix is up", found.Key, keys[0])
	_, err = call(clients[0], 1000)
	wantRefusal(t, err, http.StatusServiceUnavailable, "prefix b")
	_, err = call(clients[0], 1001)
	testkit.Must(t, err)
}

func TestLowerCaseFormIsGuardedAcrossPrefixes(t *testing.T) {
	t.Parallel()
	c, book := startCluster(t), &ledger{}
	lower := c.addPrefix("b")
	c.addPrefix("B")
	client, visitor := c.client(), dial(t, c.router.URL)
	for _, alias := range []string{"blog", "Books", "books"} {
		_, err := book.create(t, client, alias)
		testkit.Must(t, err)
	}
	_, err := client.AddUser(t.Context(), api.UserFields{Name: "ann", Role: "author"})
	testkit.Must(t, err)
	token, err := client.CreateToken(t.Context(), api.NewToken{User: "ann"})
	testkit.Must(t, err)
	author := api.NewClient(c.router.URL, token.Secret)
	t.Cleanup(author.Close)
	_, err = book.create(t, author, "Blog")
	wantRefusal(t, err, http.StatusConflict, "a link that you may not edit")
	book.check(t, c)
	testkit.Eventually(t, "Blog leads where blog does", func() bool { return visitor.get("/Blog").location == "https://example.com/blog" })

	// While prefix b is down, neither a create nor a visit may guess which keys b holds.
	lower.Kill()
	_, err = book.create(t, author, "Bread")
	wantRefusal(t, err, http.StatusServiceUnavailable, "prefix b")
	testkit.Equal(t, "a visit to Bread", visitor.get("/Bread").status, http.StatusServiceUnavailable)
}
