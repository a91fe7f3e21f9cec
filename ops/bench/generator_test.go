//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// serve starts a server for the generator, and returns it as a node.
func serve(t *testing.T, handler http.HandlerFunc) *node {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &node{webServer: &webServer{url: server.URL}, token: "token"}
}

func fewVisitors(n *node) stream {
	visits := browserVisits(n.address(), []byte("a000001a000002"), inTurn())
	visits.connections = 2
	return visits
}

// The test sets only lower bounds on latencies, so a busy machine cannot fail it.
func TestAStallShowsInEveryRequestThatWasDueDuringIt(t *testing.T) {
	t.Parallel()
	const rate, length, stall = 1000, 200 * time.Millisecond, 100 * time.Millisecond
	stallEnded := sync.OnceValue(func() time.Time {
		time.Sleep(stall)
		return time.Now()
	})
	n := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		stallEnded()
		w.WriteHeader(http.StatusFound)
	})
	g := &generator{offer: offer{rate: rate, length: length, streams: []stream{fewVisitors(n)}}}
	testkit.Must(t, g.run(t.Context(), n.address()))

	testkit.Equal(t, "requests answered", g.flows[0].answered, 200)
	for i, latency := range g.flows[0].latencies {
		due := g.began.Add(time.Duration(i+1) * time.Second / rate)
		if least := max(stallEnded().Sub(due), 1); latency < least {
			t.Fatalf("request %d has a latency of %v, but was due %v before the stall ended", i, latency, least)
		}
	}
}

func TestCreatesKeepTheirShareOfTheVisits(t *testing.T) {
	t.Parallel()
	for _, rate := range []int{0, 1000} {
		var visits, creates atomic.Int64
		var bodies sync.Map
		n := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				visits.Add(1)
				w.WriteHeader(http.StatusFound)
				return
			}
			body, _ := io.ReadAll(r.Body)
			if _, seen := bodies.LoadOrStore(string(body), true); !seen && strings.HasSuffix(string(body), `"}`) {
				creates.Add(1)
			}
			// The answer comes in two parts.
			w.Header().Set("Content-Length", "2")
			w.WriteHeader(http.StatusCreated)
			_ = http.NewResponseController(w).Flush()
			fmt.Fprint(w, "{}")
		})
		streams := []stream{fewVisitors(n), n.creates(1, 2)}
		samples, err := generate(t.Context(), n.address(), offer{rate: rate, length: 100 * time.Millisecond, streams: streams})
		testkit.Must(t, err)
		testkit.Equal(t, "visits", int64(samples[0].requests), visits.Load())
		testkit.Equal(t, "different creates", int64(samples[1].requests), creates.Load())
		testkit.Equal(t, "creates", creates.Load(), visits.Load()/2)
		testkit.Equal(t, "has a p99", samples[0].p99 > 0, rate > 0)
	}
}

func TestABadAnswerFailsTheRound(t *testing.T) {
	t.Parallel()
	for want, handler := range map[string]http.HandlerFunc{
		"status 404":          http.NotFound,
		"closed a connection": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"Content-Length":      func(w http.ResponseWriter, _ *http.Request) { _ = http.NewResponseController(w).Flush() },
		"has over": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Long", strings.Repeat("x", maxAnswerBytes))
		},
	} {
		n := serve(t, handler)
		_, err := generate(t.Context(), n.address(), offer{rate: 100, length: 10 * time.Millisecond, streams: []stream{fewVisitors(n)}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
