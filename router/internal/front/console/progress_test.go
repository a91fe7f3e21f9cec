package console_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
)

// slowShard is a real shard that leaves one kind of job at 29%, until a test lets it finish.
type slowShard struct {
	wire.Shard
	mu sync.Mutex
	// slow is "list", "stats" or "tags", and is empty once the shard may finish.
	slow string
	// jobs has each job that was left unfinished, and says whether it has been finished since.
	jobs map[wire.Job]bool
}

func startSlowSite(t *testing.T) (*browser, *slowShard) {
	t.Helper()
	shard := &slowShard{Shard: shardtest.Start(t), jobs: map[wire.Job]bool{}}
	s := site{Node: routertest.Start(t, shard), t: t}
	s.create(s.Token, api.NewLink{LongURL: original, CustomAlias: "tea", Tags: []string{"drink"}})
	return s.signedIn(s.Token), shard
}

func (s *slowShard) slowDown(kind string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slow = kind
}

func (s *slowShard) progress(kind string, job wire.Job) wire.Progress {
	time.Sleep(10 * time.Millisecond) // A real step takes time too. Without that, the router would spin.
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, begun := s.jobs[job]; begun || kind == s.slow {
		s.jobs[job] = kind != s.slow
	}
	return wire.Progress{Unfinished: kind == s.slow, Done: 0.295}
}

func (s *slowShard) finishedJobs() (finished int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, isFinished := range s.jobs {
		if isFinished {
			finished++
		}
	}
	return finished
}

func (s *slowShard) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	if progress := s.progress("list", query.Job); progress.Unfinished {
		return wire.Page{Progress: progress}, nil
	}
	return s.Shard.List(ctx, query)
}

func (s *slowShard) Stats(ctx context.Context, query wire.StatsQuery) (wire.StatsReport, error) {
	if progress := s.progress("stats", query.Job); progress.Unfinished {
		return wire.StatsReport{Progress: progress}, nil
	}
	return s.Shard.Stats(ctx, query)
}

func (s *slowShard) Tags(ctx context.Context, query wire.TagQuery) (wire.TagPage, error) {
	if progress := s.progress("tags", query.Job); progress.Unfinished {
		return wire.TagPage{Progress: progress}, nil
	}
	return s.Shard.Tags(ctx, query)
}

func TestLongWorkShowsItsProgressAndGoesOn(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ kind, path, query, done, want string }{
		{"list", "/admin/links", "?q=ea&tag=drink&done=enable", "29%", "Enabled."},
		{"stats", "/admin/overview", "?tag=drink&group_by=tag", "26%", "No group has clicks"},
		{"stats", "/admin/clicks.csv", "?tag=drink", "29%", "kind,name,clicks"},
		{"tags", "/admin/tags", "?prefix=d", "29%", ">drink<"},
		{"tags", "/admin/tags.csv", "?prefix=d", "29%", "drink,1,0"},
	} {
		t.Run(row.path, func(t *testing.T) {
			b, shard := startSlowSite(t)
			shard.slowDown(row.kind)
			waiting := b.send(http.MethodGet, row.path+row.query, "").is(http.StatusAccepted)
			waiting.says(row.done)
			testkit.Equal(t, "the link that goes on", attribute(waiting.byID("go-on"), "href"), waiting.refresh())

			shard.slowDown("")
			answer := b.get(row.path + waiting.refresh()).is(http.StatusOK)
			testkit.Equal(t, "the answer has "+row.want, strings.Contains(answer.Body, row.want), true)
			testkit.Equal(t, "jobs that were taken up again", shard.finishedJobs(), 1)
			testkit.Equal(t, "the answer leads to the old work", strings.Contains(answer.Body, "resume"), false)
		})
	}
}

func TestARateLimitOnlyDelaysALongReport(t *testing.T) {
	t.Parallel()
	shard := &slowShard{Shard: shardtest.Start(t), jobs: map[wire.Job]bool{}, slow: "stats"}
	s := site{Node: routertest.Start(t, shard), t: t}
	b := s.signedIn(s.Token)
	limitTo := func(rate string) {
		_, err := s.Client.SetLimit(t.Context(), "reports", api.LimitFields{Route: "stats", By: "token", Rate: rate, Burst: 1})
		testkit.Must(t, err)
	}
	refusal := func(path string) (page screen) {
		testkit.Eventually(t, "the limit refuses "+path, func() bool {
			page = b.send(http.MethodGet, path, "")
			return page.Status == http.StatusTooManyRequests
		})
		return page
	}
	next := "/admin/overview" + b.send(http.MethodGet, "/admin/overview", "").is(http.StatusAccepted).refresh()

	limitTo("3/min")
	refused := refusal(next)
	refused.says("goes on by itself")
	testkit.Equal(t, "the seconds until the page loads again", refused.refresh(), refused.Header.Get("Retry-After"))
	testkit.Equal(t, "when a report that has not begun loads again", refusal("/admin/overview").refresh(), "")

	limitTo("1/min")
	testkit.Eventually(t, "a wait that the work might not outlast is left to the user", func() bool { return refusal(next).refresh() == "" })
}

func TestALongSearchHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	b, shard := startSlowSite(t)
	shard.slowDown("list")
	waiting := b.send(http.MethodGet, "/admin/links?q=tea", "").is(http.StatusAccepted)
	testkit.Equal(t, "the link with that key", attribute(waiting.byID("named"), "href"), "/admin/link?key=tea")
	testkit.Equal(t, "where a report has its links counted", b.get("/admin/overview?q=tea").href("Count"), "/admin/links?q=tea")

	refused := b.post("/admin/links/change?q=ea", "action=delete").is(http.StatusBadRequest)
	refused.says("Tick the links")
	testkit.Equal(t, "where a refused form's page goes by itself", refused.refresh(), "")
	shard.slowDown("")
	testkit.Equal(t, "the search, once it has gone on", b.get(refused.href("Go on")).listed(), "tea")
}

func TestALongCountOfTagsHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	b, shard := startSlowSite(t)
	shard.slowDown("tags")
	testkit.Equal(t, "completions", strings.TrimSpace(b.get("/admin/tags/complete?tag=d").is(http.StatusOK).Body), "[]")
	refused := b.post("/admin/tags/rename", "tags=drink&to=").is(http.StatusBadRequest)
	testkit.Equal(t, "the field with the focus", attribute(refused.focus(), "name"), "to")
}

// manyShard is a real shard that claims to have stopped counting a list's links.
type manyShard struct{ wire.Shard }

func (s manyShard) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	page, err := s.Shard.List(ctx, query)
	page.Count = &wire.Count{Links: 1000, Over: true}
	return page, err
}

func TestACountThatIsNotExactSaysSo(t *testing.T) {
	t.Parallel()
	s := site{Node: routertest.Start(t, manyShard{shardtest.Start(t)}), t: t}
	s.create(s.Token, api.NewLink{LongURL: original})
	b := s.signedIn(s.Token)
	testkit.Equal(t, "in the list", textOf(b.get("/admin/links").byID("count")), "over 1,000 links")
	testkit.Equal(t, "in the overview", textOf(b.get("/admin/overview").byID("links")), "over 1,000")
}
