package ops

import (
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

func TestPrometheusWatchesAClusterFillAndFail(t *testing.T) {
	t.Parallel()
	block, dir := reservePorts(t), testkit.Dir(t)
	prom := startPrometheus(t, block)
	node := func(args string, asTheyAre ...string) *proctest.Process {
		p := proctest.StartGroup(t, command(t, dir, testkit.Binary(t), append(strings.Fields(block.remap(args)), asTheyAre...)...))
		p.AwaitOutput("Metrics are at")
		return p
	}
	const join = " --join 127.0.0.1:7946 --secret-file a/cluster-secret"
	sink, _ := startSink(t)
	box := node("serve --data a --capacity 20 --listen 127.0.0.1:8080 --cluster-listen 127.0.0.1:7946 --metrics-listen 127.0.0.1:9180", "--events-clickhouse", sink)
	certFile, keyFile := testkit.NewCertificate(t, "go.example.com").Save(t)
	router := node("router --data router --listen 127.0.0.1:8081 --cluster-listen 127.0.0.1:7950 --metrics-listen 127.0.0.1:9182"+join,
		"--base-url", "https://go.example.com", "--tls-listen", "127.0.0.1:0", "--tls-cert", certFile, "--tls-key", keyFile)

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

	prom.await(firing("BackupOld"))
	runCommand(t, dir, "backup", "links.backup", "--data", "a")
	prom.await(`shortring_last_backup_timestamp_seconds > 0 unless on () ` + firing("BackupOld"))

	for _, query := range dashboardQueries(t) {
		// A query for a rate has data only if there was traffic between two scrapes.
		poll(t, "the dashboard has data for "+query, func() bool {
			createAndVisit()
			return prom.has(query)
		})
	}
	prom.await(`shortring_events_sent_total{sink="clickhouse"} > 0`)
	prom.await(firing("CertificateExpiring"))
	checkMetricsTable(t, prom)

	// Once there is a standby, prefix a is sealed. It is as full as before, but its alert ends.
	node("shard --data b --prefix b --cluster-listen 127.0.0.1:7948 --metrics-listen 127.0.0.1:9181" + join)
	poll(t, "b is added", func() bool {
		_, err := client.AddPrefix(t.Context(), api.NewPrefix{Prefix: "b", Nodes: []string{block.remap("127.0.0.1:7948")}})
		return err == nil
	})
	prom.await(`shortring_fill_ratio{prefix="a"} > 0.8 unless on (prefix) ` + firingForA("FillHigh") + " unless on (prefix) " + firingForA("NoStandby"))
	prom.await(`count(shortring_prefix_state{prefix="b", state="open"} == 1) == 2`)

	// After these kills, no node is left to report on prefix a.
	router.StopGroup(syscall.SIGKILL)
	box.StopGroup(syscall.SIGKILL)
	prom.await(firingForA("PrefixDown") + " unless on () shortring_prefix_up")
	prom.await(block.remap(`ALERTS{alertstate="firing", alertname="ShortringNodeDown", instance="127.0.0.1:9180"}`))
}

func TestPrometheusWatchesThreeReplicasFail(t *testing.T) {
	t.Parallel()
	block, dir := reservePorts(t), testkit.Dir(t)
	prom := startPrometheus(t, block)
	const join = " --join 127.0.0.1:7946 --secret-file box1/cluster-secret"
	var boxes []*proctest.Process
	for _, args := range []string{
		"--data box1 --listen 127.0.0.1:8080 --cluster-listen 127.0.0.1:7946 --metrics-listen 127.0.0.1:9180",
		"--data box2 --listen 127.0.0.1:8081 --cluster-listen 127.0.0.1:7948 --metrics-listen 127.0.0.1:9181" + join,
		"--data box3 --listen 127.0.0.1:8082 --cluster-listen 127.0.0.1:7950 --metrics-listen 127.0.0.1:9182" + join,
	} {
		box := proctest.StartGroup(t, command(t, dir, testkit.Binary(t), strings.Fields(block.remap("serve --scrub-interval 1s "+args))...))
		box.AwaitOutput("Metrics are at")
		boxes = append(boxes, box)
	}
	for _, args := range []string{"replica add a 127.0.0.1:7948", "replica add a 127.0.0.1:7950", "link add https://example.com/blog --alias blog"} {
		runCommand(t, dir, strings.Fields(block.remap(args+" --data box1"))...)
	}
	const anyTrouble = `ALERTS{alertname=~"Shortring(NoLeader|RedundancyLost|Replica.*|Damage.*|PrefixDown|RouterCutOff)"}`
	prom.await(`count(shortring_links == 1) == 3 unless on () ` + anyTrouble)
	prom.await("sum(" + panelQuery(t, "Links") + ") == 1")
	prom.await("count(" + panelQuery(t, "Leaders") + ") == 1")

	// Nobody visits the link, so it is the scrub that finds the damage each time.
	damageOnBox1 := func() {
		files, err := filepath.Glob(filepath.Join(dir, "box1/b/*/_/blog"))
		testkit.Must(t, err)
		testkit.Equal(t, "the link's files", len(files), 1)
		testkit.Must(t, os.Truncate(files[0], 10))
	}
	damageOnBox1()
	prom.await(firingForA("DamageFound") + block.remap(` and on (instance) shortring_damaged{instance="127.0.0.1:9180"} == 0`))

	boxes[2].StopGroup(syscall.SIGKILL)
	prom.await(firingForA("RedundancyLost") + " unless on () " + firingForA("(NoLeader|PrefixDown)"))
	prom.await(panelQuery(t, "Replicas missing") + " == 1")

	boxes[1].StopGroup(syscall.SIGKILL)
	prom.await(firingForA("NoLeader") + " unless on () " + firingForA("(RedundancyLost|ReplicaLag|PrefixDown)"))
	damageOnBox1()
	prom.await(firingForA("DamageNotMended"))
}

// runCommand runs shortring in a folder, and fails the test if the command fails.
func runCommand(t *testing.T, dir string, args ...string) {
	t.Helper()
	output(t, command(t, dir, testkit.Binary(t), args...))
}

func visit(t *testing.T, url string) (status int) {
	t.Helper()
	status, _ = redirect(t, url)
	return status
}

func redirect(t *testing.T, url string) (status int, location string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testkit.Must(t, err)
	response, err := http.DefaultTransport.RoundTrip(request) // An http.Client would follow the redirect.
	testkit.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Location")
}

// checkMetricsTable compares the metrics that the manual and the alert rules name with the metrics that the nodes
// really export.
func checkMetricsTable(t *testing.T, prom prometheus) {
	t.Helper()
	metadata := ask[map[string][]struct{ Type string }](prom, "metadata")
	scraped := slices.DeleteFunc(slices.Sorted(maps.Keys(metadata)), func(name string) bool { return !strings.HasPrefix(name, "shortring_") })
	documented := slices.Compact(slices.Sorted(slices.Values(captures("`(shortring_\\w+)`", manual(t, "monitoring")))))
	testkit.Equal(t, "the manual's metrics", strings.Join(documented, " "), strings.Join(scraped, " "))
	var described []string
	for _, name := range scraped {
		labels := slices.DeleteFunc(ask[[]string](prom, "labels?match[]="+url.QueryEscape(`{__name__=~"`+name+`(_count)?"}`)), func(label string) bool {
			return label == "__name__" || label == "job" || label == "instance"
		})
		described = append(described, name+" "+metadata[name][0].Type)
		for _, label := range labels {
			described = append(described, name+" by "+label)
		}
	}
	testkit.Promised(t, "metrics", described)
	for _, name := range captures(`[^:](shortring_\w+)`, readFile(t, "prometheus/rules.yml")) {
		prom.await(name)
	}
}
