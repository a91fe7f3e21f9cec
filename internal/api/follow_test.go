package api_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// exchange is a request that a router expects, and its reply.
type exchange struct {
	request string
	status  int
	reply   string
}

// scripted returns a client of a router that expects exactly these requests, in this order. A real router is unfinished
// only after a second of work, which would take millions of links.
func scripted(t *testing.T, exchanges ...exchange) *api.Client {
	t.Helper()
	left := make(chan exchange, len(exchanges))
	for _, one := range exchanges {
		left <- one
	}
	close(left)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next := <-left
		testkit.Equal(t, "the request", strings.TrimPrefix(r.RequestURI, "/api/v1/"), next.request)
		w.WriteHeader(max(next.status, http.StatusOK))
		_, err := io.WriteString(w, next.reply)
		testkit.Equal(t, "the error of the reply", err, nil)
	}))
	t.Cleanup(func() {
		server.Close()
		testkit.Equal(t, "requests that never came", len(left), 0)
	})
	return api.NewClient(server.URL, "token")
}

func TestClientFollowsALongReport(t *testing.T) {
	var progress []float64
	client := scripted(t,
		exchange{"stats?compare=previous&group_by=tag&tag=a&tag=b&wait=1", http.StatusAccepted, `{"progress": 0.25, "resume": "r1"}`},
		exchange{"stats?compare=previous&group_by=tag&resume=r1&tag=a&tag=b&wait=1", http.StatusAccepted, `{"progress": 0.5, "resume": "r2"}`},
		exchange{"stats?compare=previous&group_by=tag&resume=r2&tag=a&tag=b&wait=1", http.StatusOK, `{"clicks": 7}`},
	).Watching(func(done float64) { progress = append(progress, done) })
	stats, err := client.Stats(t.Context(), api.StatsQuery{
		Filter: api.LinkFilter{Tags: []string{"a", "b"}}, GroupBy: "tag", Compare: api.ComparePrevious,
	})
	testkit.Must(t, err)
	testkit.Equal(t, "clicks", stats.Clicks, 7)
	testkit.Equal(t, "progress", fmt.Sprint(progress), "[0.25 0.5]")
}

func TestARateLimitOnlyDelaysWorkThatHasBegun(t *testing.T) {
	const refusal = `{"status": 429, "detail": "try again in 1 s"}`
	client := scripted(t,
		exchange{"stats?wait=8", http.StatusTooManyRequests, refusal},
		exchange{"stats?wait=8", http.StatusAccepted, `{"progress": 0.25, "resume": "r1"}`},
		exchange{"stats?resume=r1&wait=8", http.StatusTooManyRequests, refusal},
		exchange{"stats?resume=r1&wait=8", http.StatusOK, `{"clicks": 7}`},
		exchange{"links?wait=8", http.StatusOK, `{"progress": 0.25, "next_cursor": "c1"}`},
		exchange{"links?cursor=c1&wait=8", http.StatusTooManyRequests, refusal},
		exchange{"links?cursor=c1&wait=8", http.StatusOK, `{"items": [{"key": "tea"}]}`},
	)
	_, err := client.Stats(t.Context(), api.StatsQuery{})
	testkit.Equal(t, "the refusal of a first call", fmt.Sprint(err), "try again in 1 s")
	stats, err := client.Stats(t.Context(), api.StatsQuery{})
	testkit.Must(t, err)
	testkit.Equal(t, "clicks", stats.Clicks, 7)
	page, err := client.SearchLinks(t.Context(), api.LinkQuery{})
	testkit.Must(t, err)
	testkit.Equal(t, "links found", len(page.Items), 1)
}

func TestClientFollowsTagsOnADomain(t *testing.T) {
	page, err := scripted(t,
		exchange{"tags?prefix=s&wait=8&domain=brand", http.StatusAccepted, `{"progress": 0.5, "resume": "r"}`},
		exchange{"tags?prefix=s&resume=r&wait=8&domain=brand", http.StatusOK, `{"items": [{"name": "sale"}]}`},
	).On("brand").Tags(t.Context(), api.TagQuery{Prefix: "s"})
	testkit.Must(t, err)
	testkit.Equal(t, "tags", len(page.Items), 1)
}

func TestCallerWhoSetsWaitGetsTheProgress(t *testing.T) {
	client := scripted(t, exchange{"stats?resume=r1&wait=3", http.StatusAccepted, `{"progress": 0.5, "resume": "r2"}`})
	_, err := client.Stats(t.Context(), api.StatsQuery{Patience: api.Patience{Wait: 3, Resume: "r1"}})
	unfinished, _ := errors.AsType[*api.Unfinished](err)
	testkit.Equal(t, "the error", fmt.Sprintf("%#v", unfinished), fmt.Sprintf("%#v", &api.Unfinished{Progress: 0.5, Resume: "r2"}))
}

func TestClientDoesNotFollowA202WithNoResume(t *testing.T) {
	_, err := scripted(t, exchange{"stats?wait=8", http.StatusAccepted, `{}`}).Stats(t.Context(), api.StatsQuery{})
	testkit.Equal(t, "the error blames the server", strings.Contains(fmt.Sprint(err), "not as shortring does"), true)
}

func TestClientFollowsALongSearch(t *testing.T) {
	var progress []float64
	page, err := scripted(t,
		exchange{"links?q=rare&wait=1", http.StatusOK, `{"items": [], "progress": 0.5, "next_cursor": "c1"}`},
		exchange{"links?cursor=c1&q=rare&wait=1", http.StatusOK, `{"items": [{"key": "found"}], "next_cursor": "c2"}`},
	).Watching(func(done float64) { progress = append(progress, done) }).
		SearchLinks(t.Context(), api.LinkQuery{Filter: api.LinkFilter{Text: "rare"}})
	testkit.Must(t, err)
	testkit.Equal(t, "links", len(page.Items), 1)
	testkit.Equal(t, "progress", fmt.Sprint(progress), "[0.5]")
}

func TestClientAsksARouterOfTheFirstReleaseWithoutWait(t *testing.T) {
	const refusal = `{"status": 400, "field": "wait", "detail": "wait is not a parameter of this request, which takes tag"}`
	stats, err := scripted(t,
		exchange{"stats?wait=8", http.StatusBadRequest, refusal},
		exchange{"stats", http.StatusOK, `{"clicks": 7}`},
	).Stats(t.Context(), api.StatsQuery{})
	testkit.Must(t, err)
	testkit.Equal(t, "clicks", stats.Clicks, 7)
}
