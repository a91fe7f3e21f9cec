package main

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// scrape reads a node's metrics, and returns the value of each series under its name and labels as they are printed.
func scrape(t *testing.T, node *process) map[string]float64 {
	t.Helper()
	page := dial(t, node.MetricsURL).get("/metrics")
	testkit.Equal(t, "/metrics", page.status, http.StatusOK)
	values := map[string]float64{}
	for line := range strings.Lines(page.body) {
		cut := strings.LastIndexByte(line, ' ')
		if line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
			testkit.Must(t, err)
			values[line[:cut]] = value
		}
	}
	return values
}

func checkMetrics(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		if have, found := got[series]; !found || have != value {
			t.Errorf("%s = %v (found: %v), want %v", series, have, found, value)
		}
	}
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--metrics-listen=127.0.0.1:0")
	const links, records = `shortring_links{prefix="a"}`, `shortring_records{prefix="a"}`
	const hits, misses, collisions = "shortring_cache_hits_total", "shortring_cache_misses_total", `shortring_key_collisions_total{prefix="a"}`
	checkMetrics(t, scrape(t, node), map[string]float64{links: 0, hits: 0, misses: 0, collisions: 0})

	// A second create with reuse draws the same key, which the deleted link still holds. That counts as a collision.
	client, reusable := node.Client(), api.NewLink{LongURL: "https://example.com/", Reuse: true}
	twin, err := client.CreateLink(t.Context(), reusable, "")
	testkit.Must(t, err)
	testkit.Must(t, client.DeleteLink(t.Context(), twin.Key))
	for _, link := range []api.NewLink{reusable, {LongURL: "https://example.com/", CustomAlias: "hot"}} {
		_, err = client.CreateLink(t.Context(), link, "")
		testkit.Must(t, err)
	}
	if _, err = client.CreateLink(t.Context(), api.NewLink{LongURL: "ftp://example.com/"}, ""); err == nil {
		t.Fatal("an ftp URL was taken")
	}

	visitor, visits := dial(t, node.URL), 0.0
	testkit.Eventually(t, "the cache, which fills in the background, has a hit", func() bool {
		visitor.get("/hot")
		visits++
		return scrape(t, node)[hits] > 0
	})
	visitor.get("/hot")
	visitor.get("/" + twin.Key)
	visitor.get("/absent")

	got := scrape(t, node)
	want := map[string]float64{links: 2, records: 3, collisions: 1, hits: 2, misses: visits - 1 + 2}
	for labels, count := range map[string]float64{
		`route="POST /api/v1/links",status="201"`:         3,
		`route="POST /api/v1/links",status="400"`:         1,
		`route="DELETE /api/v1/links/{key}",status="204"`: 1,
		`route="redirect",status="302"`:                   visits + 1,
		`route="redirect",status="404"`:                   1,
		`route="redirect",status="410"`:                   1,
	} {
		want["shortring_http_requests_total{"+labels+"}"] = count
		want["shortring_http_request_duration_seconds_count{"+labels+"}"] = count
		want["shortring_http_request_duration_seconds_bucket{"+labels+`,le="+Inf"}`] = count
		if _, found := got["shortring_http_request_duration_seconds_sum{"+labels+"}"]; !found {
			t.Errorf("there is no total time for %s", labels)
		}
	}
	checkMetrics(t, got, want)

	// Replaying the log must not count a link twice.
	node.Kill()
	node.Start()
	checkMetrics(t, scrape(t, node), map[string]float64{links: 2, records: 3})
}

func TestHealthChecksAreOnBothPortsAndMetricsOnOne(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--metrics-listen=127.0.0.1:0")
	for _, url := range []string{node.URL, node.MetricsURL} {
		for _, path := range []string{"/healthz", "/readyz"} {
			testkit.Equal(t, path+" beside "+url, dial(t, url).get(path), answer{status: http.StatusOK, body: "ok\n"})
		}
	}
	testkit.Equal(t, "/metrics on the public port", dial(t, node.URL).get("/metrics").status, http.StatusNotFound)
	testkit.Equal(t, "the API on the private port", dial(t, node.MetricsURL).get("/api/v1/openapi.json").status, http.StatusNotFound)
}

func TestProfilesAreOnTheMetricsPortAlone(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--metrics-listen", anyPort)
	stacks := dial(t, node.MetricsURL).get("/debug/pprof/goroutine?debug=1")
	testkit.Equal(t, "the stacks name the router", strings.Contains(stacks.body, "router.(*Router).Serve"), true)
	testkit.Equal(t, "a CPU profile", dial(t, node.MetricsURL).get("/debug/pprof/profile?seconds=1").status, http.StatusOK)
	testkit.Equal(t, "the command line", dial(t, node.MetricsURL).get("/debug/pprof/cmdline").status, http.StatusNotFound)
	testkit.Equal(t, "the public port", dial(t, node.URL).get("/debug/pprof/goroutine").status, http.StatusNotFound)
}
