package ops

import (
	"encoding/json"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestPrometheusWatchesAClusterFillAndFail(t *testing.T) {
	t.Parallel()
	block, dir := reservePorts(t), testkit.Dir(t)
	prom := startPrometheus(t, block)
	node := func(args string) *process {
		p := start(t, command(t, dir, shortring(t), strings.Fields(block.remap(args))...))
		p.awaitOutput("Metrics are at")
		return p
	}
	const join = " --join 127.0.0.1:7946 --secret-file a/cluster-secret"
	box := node("serve --data a --capacity 20 --listen 127.0.0.1:8080 --cluster-listen 127.0.0.1:7946 --metrics-listen 127.0.0.1:9180")
	router := node("router --data router --listen 127.0.0.1:8081 --cluster-listen 127.0.0.1:7950 --metrics-listen 127.0.0.1:9182" + join)

	client := api.NewClient(block.remap("http://127.0.0.1:8080"), strings.TrimSpace(readFile(t, filepath.Join(dir, "a/admin-token"))))
	defer client.Close()
	createAndVisit := func() (key string) {
		link, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/"}, "")
		testkit.Must(t, err)
		testkit.Equal(t, "the status of a visit", visit(t, link.ShortURL), http.StatusFound)
		return link.Key
	}

	prom.await(`count(shortring_prefix_state{prefix="a", state="open"} == 1) == 2`)
	prom.await(`prefix_term:shortring_fill_ratio:max{term="records"} == 0`)
	testkit.Equal(t, "an empty prefix wants a standby", prom.has(firingForA("NoStandby")), false)

	for range 17 {
		createAndVisit()
	}
	for _, alert := range []string{"FillHigh", "NoStandby", "FullSoon"} {
		prom.await(firingForA(alert))
	}
	testkit.Equal(t, "the prefix of a key made while alerts fire", createAndVisit()[:1], "a")

	for _, query := range dashboardQueries(t) {
		// A rate needs traffic between two scrapes.
		poll(t, "the dashboard has data for "+query, func() bool {
			createAndVisit()
			return prom.has(query)
		})
	}
	checkMetricsTable(t, prom)

	// With a standby, a is sealed. It is as full as before, and no longer alerts.
	node("shard --data b --prefix b --cluster-listen 127.0.0.1:7948 --metrics-listen 127.0.0.1:9181" + join)
	poll(t, "b is added", func() bool {
		_, err := client.AddPrefix(t.Context(), api.NewPrefix{Prefix: "b", Nodes: []string{block.remap("127.0.0.1:7948")}})
		return err == nil
	})
	prom.await(`shortring_fill_ratio{prefix="a"} > 0.8 unless on (prefix) ` + firingForA("FillHigh") + " unless on (prefix) " + firingForA("NoStandby"))
	prom.await(`count(shortring_prefix_state{prefix="b", state="open"} == 1) == 2`)

	// Nobody is left to report on a.
	router.stop(syscall.SIGKILL)
	box.stop(syscall.SIGKILL)
	prom.await(firingForA("PrefixDown") + " unless on () shortring_prefix_up")
	prom.await(block.remap(`ALERTS{alertstate="firing", alertname="ShortringNodeDown", instance="127.0.0.1:9180"}`))
}

func visit(t *testing.T, url string) (status int) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testkit.Must(t, err)
	response, err := http.DefaultTransport.RoundTrip(request) // a client would follow the redirect
	testkit.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// dashboardQueries returns every query, with its variables filled in as Grafana would.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(readFile(t, "grafana/shortring.json")), &dashboard))
	for _, variable := range dashboard.Templating.List {
		queries = append(queries, captures(`^label_values\((\w+), job\)$`, variable.Query)...)
	}
	testkit.Equal(t, "variables that have a query", len(queries), 1)
	testkit.Equal(t, "there are panels", len(dashboard.Panels) > 0, true)

	variables := strings.NewReplacer("$job", "shortring", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		testkit.Equal(t, panel.Title+" has a query", len(panel.Targets) > 0, true)
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	return queries
}

// checkMetricsTable holds the manual and the rules against the metrics that nodes really have.
func checkMetricsTable(t *testing.T, prom prometheus) {
	t.Helper()
	metadata := ask[map[string][]struct{}](prom, "metadata")
	scraped := slices.DeleteFunc(slices.Sorted(maps.Keys(metadata)), func(name string) bool { return !strings.HasPrefix(name, "shortring_") })
	documented := slices.Compact(slices.Sorted(slices.Values(captures("`(shortring_\\w+)`", manual(t)))))
	testkit.Equal(t, "the manual's metrics", strings.Join(documented, " "), strings.Join(scraped, " "))
	for _, name := range captures(`[^:](shortring_\w+)`, readFile(t, "prometheus/rules.yml")) {
		prom.await(name)
	}
}
