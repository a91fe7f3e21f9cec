package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// ledger holds the last acknowledged state of each link that a test wrote.
type ledger struct {
	mu    sync.Mutex
	links map[string]api.Link
}

func (l *ledger) note(link api.Link) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.links == nil {
		l.links = map[string]api.Link{}
	}
	l.links[link.Key] = link
}

func (l *ledger) size() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.links)
}

// count returns how many links and records of a prefix the ledger has. Records include tombstones.
func (l *ledger) count(prefix string) (links, records int64) {
	for key, link := range l.links {
		if strings.HasPrefix(key, prefix) {
			records++
			if link.State == "active" || link.State == "disabled" {
				links++
			}
		}
	}
	return links, records
}

// create makes a link and records it in the ledger. The link gets a generated key if the alias is empty.
func (l *ledger) create(t *testing.T, client *api.Client, alias string) (api.Link, error) {
	t.Helper()
	link, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/" + alias, CustomAlias: alias}, "")
	if err == nil {
		l.note(link)
	}
	return link, err
}

func (l *ledger) edit(t *testing.T, client *api.Client, key string, edit api.LinkEdit) error {
	t.Helper()
	link, err := client.EditLink(t.Context(), key, edit, 0)
	if err == nil {
		l.note(link)
	}
	return err
}

// park makes the aliases b-0, b-1, …, which are parked on the root while b has no node. Of each 20 aliases, number 1 is
// disabled, number 2 deleted and number 3 erased.
func (l *ledger) park(t *testing.T, client *api.Client, count int) {
	t.Helper()
	var calls errgroup.Group
	calls.SetLimit(16)
	for i := range count {
		calls.Go(func() error {
			link, err := l.create(t, client, fmt.Sprint("b-", i))
			switch {
			case err != nil:
			case i%20 == 1:
				err = l.edit(t, client, link.Key, api.LinkEdit{Disabled: api.Some(true)})
			case i%20 == 2:
				link.State = "deleted"
				link.Revision = 2
				err = client.DeleteLink(t.Context(), link.Key)
				l.note(link)
			case i%20 == 3:
				link.State = "erased"
				err = client.EraseLink(t.Context(), link.Key)
				l.note(link)
			}
			return err
		})
	}
	testkit.Must(t, calls.Wait())
}

// check compares the cluster's lists of links, and a visit to each key, with the ledger.
func (l *ledger) check(t *testing.T, c *testCluster) {
	t.Helper()
	l.checkAt(t, c.router, c.client())
}

func (l *ledger) checkAt(t *testing.T, router *process, client *api.Client) {
	t.Helper()
	visitor := dial(t, router.URL)
	listed := map[string]api.Link{}
	for _, state := range []string{"", "deleted"} {
		for _, link := range listAllPages(t, client, api.LinkQuery{Filter: api.LinkFilter{State: state}, Limit: 1000}, func() {}) {
			if _, twice := listed[link.Key]; twice || l.links[link.Key].Key == "" {
				t.Fatalf("%s is listed twice, or was never acknowledged", link.Key)
			}
			listed[link.Key] = link
		}
	}
	for key, want := range l.links {
		got := listed[key]
		if want.State == "erased" {
			want = api.Link{}
		}
		if got.LongURL != want.LongURL || got.State != want.State || got.Revision != want.Revision || !got.CreatedAt.Equal(want.CreatedAt) {
			t.Fatalf("%s is listed as %+v, and was acknowledged as %+v", key, got, want)
		}
		var visit answer
		testkit.Eventually(t, key+" is answered", func() bool {
			visit = visitor.get("/" + key)
			return visit.status != http.StatusServiceUnavailable
		})
		if !leadsAs(visit, want) {
			t.Fatalf("a visit to %s got %+v, and it was acknowledged as %+v", key, visit, want)
		}
	}
}

func leadsAs(visit answer, link api.Link) bool {
	if link.State == "active" {
		return visit.status == http.StatusFound && visit.location == link.LongURL
	}
	return visit.status == http.StatusGone
}

// listAllPages returns the links of every page of a list, and calls afterPage between pages. It asks again for a page
// that lacks a prefix.
func listAllPages(t *testing.T, client *api.Client, query api.LinkQuery, afterPage func()) (links []api.Link) {
	t.Helper()
	for {
		var page api.LinkPage
		testkit.Eventually(t, "every prefix answers a list", func() bool {
			var err error
			page, err = client.Links(t.Context(), query)
			return err == nil && len(page.MissingPrefixes) == 0
		})
		if len(page.Items) > query.Limit || len(page.UnreadableKeys) > 0 {
			t.Fatalf("a page of at most %d has %d links, and the damaged keys %v", query.Limit, len(page.Items), page.UnreadableKeys)
		}
		links = append(links, page.Items...)
		if page.NextCursor == nil {
			return links
		}
		query.Cursor = *page.NextCursor
		afterPage()
	}
}

// awaitPrefix asks about a prefix until the report passes a check, and returns that report.
func (c *testCluster) awaitPrefix(prefix, what string, passes func(api.Prefix) bool) (report api.Prefix) {
	c.tb.Helper()
	client := c.client()
	testkit.Eventually(c.tb, "prefix "+prefix+" "+what, func() bool {
		all, _ := client.Prefixes(c.tb.Context())
		i := slices.IndexFunc(all.Items, func(p api.Prefix) bool { return p.Prefix == prefix && passes(p) })
		if i < 0 {
			time.Sleep(20 * time.Millisecond) // Each try costs every shard a call.
			return false
		}
		report = all.Items[i]
		return true
	})
	return report
}

func (c *testCluster) reportOf(prefix string) api.Prefix {
	c.tb.Helper()
	return c.awaitPrefix(prefix, "answers", func(p api.Prefix) bool { return p.Fill != nil })
}

// filesOfPrefix counts the files in a node's tree of one prefix.
func filesOfPrefix(t *testing.T, node *process, prefix string) (count int64) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(node.Path("data/"+prefix), func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() && entry.Name() != ".new" { // A kill may leave a file .new.
			count++
		}
		return err
	}))
	return count
}

// wantRefusal fails the test unless the error is a problem with this status, whose detail holds the words.
func wantRefusal(t *testing.T, err error, status int, words string) {
	t.Helper()
	if problem, _ := errors.AsType[*api.Problem](err); problem == nil || problem.Status != status || !strings.Contains(problem.Detail, words) {
		t.Fatalf("got %#v, want %d with %q", err, status, words)
	}
}

// keepDoing calls each step over and over, in a goroutine of its own, until the
// returned function is called. A step that fails fails the test.
func keepDoing(t *testing.T, steps ...func(round int) error) (stop func()) {
	t.Helper()
	var running sync.WaitGroup
	stopped := make(chan struct{})
	for _, step := range steps {
		running.Go(func() {
			for round := 0; ; round++ {
				if err := step(round); err != nil {
					t.Error(err)
					return
				}
				select {
				case <-stopped:
					return
				case <-time.After(2 * time.Millisecond): // This leaves the daemons some of the machine.
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(stopped)
		running.Wait()
	})
	t.Cleanup(stop)
	return stop
}
