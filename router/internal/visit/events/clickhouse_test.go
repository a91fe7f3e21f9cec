package events

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

const clickHouseConfig = `<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>%s</listen_host><http_port>%s</http_port><path>%s/</path><mark_cache_size>16777216</mark_cache_size>
<users_config>config.xml</users_config><profiles><default/></profiles><quotas><default/></quotas>
<users><default><password>%s</password><networks><ip>127.0.0.0/8</ip></networks><profile>default</profile><quota>default</quota></default></users>
</yandex>`

// database is a real ClickHouse server.
type database struct {
	t       *testing.T
	address string
}

func (d database) start() {
	d.t.Helper()
	program := testkit.Program(d.t, "clickhouse-server")
	dir := testkit.Dir(d.t)
	host, port, err := net.SplitHostPort(d.address)
	testkit.Must(d.t, err)
	file := filepath.Join(dir, "config.xml")
	testkit.Must(d.t, os.WriteFile(file, fmt.Appendf(nil, clickHouseConfig, host, port, dir, password), 0o600))
	var printed strings.Builder
	server := exec.CommandContext(d.t.Context(), program, "--config-file="+file)
	server.Dir = dir
	server.Stdout, server.Stderr = &printed, &printed
	// Turn the watchdog off. With it, newer servers fork, and the child would survive the kill at the end of the test.
	server.Env = append(os.Environ(), "CLICKHOUSE_WATCHDOG_ENABLE=0")
	testkit.Must(d.t, server.Start())
	d.t.Cleanup(func() {
		err := server.Wait()
		if d.t.Failed() {
			d.t.Logf("clickhouse-server: %v\n%.4000s", err, &printed)
		}
	})
	testkit.Eventually(d.t, "ClickHouse answers", func() bool {
		_, err := d.try("SELECT 1")
		return err == nil
	})
}

func (d database) try(query string) (string, error) {
	to := url.URL{Scheme: "http", User: url.UserPassword("default", password), Host: d.address}
	response, err := http.Post(to.String(), "text/plain", strings.NewReader(query))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", query, answer)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(answer), "\t", "|")), err
}

func (d database) mustQuery(query string) string {
	d.t.Helper()
	answer, err := d.try(query)
	testkit.Must(d.t, err)
	return answer
}

// shippedStatements returns the SQL statements of a file in ops/clickhouse.
func shippedStatements(t *testing.T, name string) []string {
	t.Helper()
	text, err := os.ReadFile(testkit.RepoFile("ops/clickhouse/" + name))
	testkit.Must(t, err)
	return strings.Split(strings.TrimSuffix(string(text), ";\n"), ";\n")
}

// loseFirstAnswer starts a TLS proxy that forwards every insert to ClickHouse, but reports the first insert as failed.
func loseFirstAnswer(t *testing.T, address string) (sinkURL string) {
	t.Helper()
	var lost atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.ModifyResponse = func(response *http.Response) error {
		if !lost.Swap(true) {
			response.StatusCode = http.StatusGatewayTimeout
		}
		return nil
	}
	pair, trust := certificate(t)
	server := httptest.NewUnstartedServer(proxy)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return "https://default:" + password + "@" + server.Listener.Addr().String() + "/shortring.clicks?" + trust
}

func TestARealClickHouse(t *testing.T) {
	t.Parallel()
	d := database{t: t, address: testkit.OwnAddress(t)}
	noon := time.Now().UTC().Truncate(24 * time.Hour).Add(-12 * time.Hour)
	day := noon.Format(time.DateOnly)

	// Events must wait first for the server to start, and then for its table to be created.
	const oddKey = "café'\"\\😀"
	early := startTestStream(t, Config{ClickHouse: "http://default:" + password + "@" + d.address + "/shortring.clicks", limits: quickLimits})
	early.Add([]clicks.Event{{Source: 1, Number: 1, Time: noon.Add(42 * time.Millisecond), Key: oddKey + "=shop", Bot: true}})
	early.awaitLog("connection refused")
	d.start()
	failures := early.metric("failures_total", "clickhouse")
	testkit.Eventually(t, "an insert finds no table", func() bool {
		return early.metric("failures_total", "clickhouse") > failures+1
	})
	for _, statement := range shippedStatements(t, "schema.sql") {
		d.mustQuery(statement)
	}
	early.awaitSent("clickhouse", 1)
	testkit.Equal(t, "the first event",
		d.mustQuery("SELECT id, toUnixTimestamp(time), millisecond, domain, hex(key), bot FROM shortring.clicks"),
		fmt.Sprintf("0000000000000001-1|%d|42|shop|%X|1", noon.Unix(), oddKey))

	wrong := startTestStream(t, Config{ClickHouse: "http://default:guess@" + d.address + "/shortring.clicks", limits: quickLimits})
	wrong.Add(someEvents(0, 1))
	wrong.awaitLog("password")

	// Stop merges, which remove duplicate rows. The test must show that the queries ignore duplicates by themselves.
	d.mustQuery("SYSTEM STOP MERGES")
	events := someEvents(0, 100)
	for i := range events {
		events[i].Time = noon
	}
	retried := startTestStream(t, Config{ClickHouse: loseFirstAnswer(t, d.address), limits: quickLimits})
	retried.Add(events)
	retried.awaitSent("clickhouse", 100)
	testkit.Equal(t, "rows after a retry", d.mustQuery("SELECT count() FROM shortring.clicks"), "201")

	want := []string{
		day + "|100|3|0",
		"|blog|100|3",
		"example.org|100",
		"DE|mobile|Firefox|Android|100",
		day + " 12:00:00|100|1",
		"3|0",
		"B|mobile|100|3",
	}
	queries := shippedStatements(t, "queries.sql")
	testkit.Equal(t, "shipped queries", len(queries), len(want))
	for i, query := range queries {
		testkit.Equal(t, query, d.mustQuery(query), want[i])
	}

	d.mustQuery("SYSTEM START MERGES")
	d.mustQuery("OPTIMIZE TABLE shortring.clicks FINAL")
	testkit.Eventually(t, "a merge removes the repeats", func() bool {
		return d.mustQuery("SELECT count() FROM shortring.clicks") == "101"
	})
}
