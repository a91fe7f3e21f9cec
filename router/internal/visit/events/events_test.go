package events

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

func TestTheLineOfAnEvent(t *testing.T) {
	event := someEvents(7, 1)[0]
	event.Time = time.UnixMilli(1767225600042)
	testkit.Equal(t, "a click", string(appendLine(nil, &event)),
		`{"id":"0000000000000abc-7","time":1767225600,"millisecond":42,"domain":"","key":"blog",`+
			`"bot":0,"visitor":"0000000000000001","country":"DE","referrer":"example.org",`+
			`"device":"mobile","browser":"Firefox","system":"Android","branch":"B"}`+"\n")
	event.Key = "é\"\\\n=shop"
	event.Bot = true
	event.Visitor = 0
	event.Names = [clicks.Dimensions]string{}
	testkit.Equal(t, "a bot on another domain", string(appendLine(nil, &event)),
		`{"id":"0000000000000abc-7","time":1767225600,"millisecond":42,"domain":"shop","key":"é\"\\\n",`+
			`"bot":1,"visitor":"","country":"","referrer":"","device":"","browser":"","system":"","branch":""}`+"\n")
}

func TestAMalformedURLIsRefusedWithItsCauseAndWithoutItsPassword(t *testing.T) {
	for _, c := range []struct{ kafka, clickHouse, cause string }{
		{kafka: "u:hunter2@127.0.0.1/t", cause: "--events-kafka: must begin with kafka:// or kafka+tls://"},
		{kafka: "kafka://u:hunter2@127.0.0.1", cause: "must name a topic"},
		{kafka: "kafka://u:hunter2/t", cause: "HOST:PORT"},
		{kafka: "kafka://127.0.0.1:70000/t", cause: "HOST:PORT"},
		{kafka: "kafka://127.0.0.1,/t", cause: "HOST:PORT"},
		{kafka: "kafka://u:hunter2%@127.0.0.1/t", cause: "%25"},
		{kafka: "kafka://:hunter2@127.0.0.1/t", cause: "no user"},
		{kafka: "kafka://hunter2@127.0.0.1/t", cause: "USER:PASSWORD@"},
		{kafka: "kafka://u:hunter2@127.0.0.1/t?sasl=gssapi", cause: "sasl must be"},
		{kafka: "kafka://127.0.0.1/t?compression=rar", cause: "compression must be"},
		{kafka: "kafka://127.0.0.1/t?password=hunter2", cause: "none of sasl, compression, ca"},
		{kafka: "kafka://127.0.0.1/t?ca=ca.pem", cause: "needs kafka+tls://"},
		{kafka: "kafka+tls://127.0.0.1/t?ca=absent.pem", cause: "no such file"},
		{kafka: "kafka+tls://127.0.0.1/t?ca=events.go", cause: "no PEM certificate"},
		{kafka: "kafka+tls://127.0.0.1/t?cert=events.go", cause: "need each other"},
		{clickHouse: "tcp://u:hunter2@127.0.0.1/t", cause: "--events-clickhouse: must begin with http://"},
		{clickHouse: "http://u:hunter2@127.0.0.1:8123", cause: "must name a TABLE"},
		{clickHouse: "http://127.0.0.1/t` SELECT 1", cause: "must name a TABLE"},
		{clickHouse: "http://127.0.0.1,127.0.0.2/t", cause: "one server"},
	} {
		said := fmt.Sprint(Config{Kafka: c.kafka, ClickHouse: c.clickHouse}.Check())
		if !strings.Contains(said, c.cause) || strings.Contains(said, "hunter2") {
			t.Errorf("%s%s: got %q, want %q", c.kafka, c.clickHouse, said, c.cause)
		}
	}
	testkit.Must(t, Config{Kafka: " KAFKA://u:p%25@127.0.0.1:1, [::1]:2/t/?sasl=SCRAM-SHA-512\n"}.Check())
}

// hungAddress returns the address of a listener that never accepts. Connections to it succeed, but get no answer.
func hungAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, listener.Close()) })
	return listener.Addr().String()
}

func fakeClickHouse(t *testing.T, answer http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The tests look only at the answer.
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	return "http://u:" + password + "@" + server.Listener.Addr().String() + "/clicks"
}

func TestABrokenSinkHoldsUpNeitherTheCallerNorTheOtherSinkNorTheStop(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ fault, broken, healthy string }{
		{"dead", "kafka", "clickhouse"}, {"hung", "kafka", "clickhouse"},
		{"dead", "clickhouse", "kafka"}, {"hung", "clickhouse", "kafka"},
	} {
		t.Run(c.fault+" "+c.broken, func(t *testing.T) {
			t.Parallel()
			address := testkit.OwnAddress(t)
			if c.fault == "hung" {
				address = hungAddress(t)
			}
			config := Config{
				Kafka:      "kafka://" + address + "/clicks",
				ClickHouse: fakeClickHouse(t, func(http.ResponseWriter, *http.Request) {}),
				limits:     quickLimits,
			}
			if c.broken == "clickhouse" {
				config.Kafka = "kafka://" + brokers(startKafka(t)) + "/clicks"
				config.ClickHouse = "http://" + address + "/clicks"
			}
			config.limits.queueBytes = 100 << 10
			config.limits.attempt = time.Hour
			config.limits.flush = 50 * time.Millisecond
			r := startTestStream(t, config)
			const rounds, each = 10, 100
			for round := range rounds {
				r.Add(someEvents(round*each, each))
				r.awaitSent(c.healthy, (round+1)*each)
			}
			testkit.Equal(t, "events are dropped", r.metric("dropped_total", c.broken) > 0, true)
			waiting := r.metric("waiting_bytes", c.broken)
			testkit.Equal(t, "events wait, within the bound", waiting > 0 && waiting <= config.limits.queueBytes, true)
			r.stop()
			testkit.Equal(t, "the broken sink's drops", r.metric("dropped_total", c.broken), rounds*each)
			testkit.Equal(t, "the other's", r.metric("dropped_total", c.healthy), 0)
			testkit.Equal(t, "the stop tells of its loss", r.logged("before the stop"), true)
		})
	}
}

func TestOnlyAnEmpty200IsAnInsert(t *testing.T) {
	t.Parallel()
	for cause, answer := range map[string]http.HandlerFunc{
		"401: *** is wrong": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, password+" is wrong", http.StatusUnauthorized)
		},
		"200: Welcome": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Welcome") },
		"answered 302": func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				http.Redirect(w, r, "/login", http.StatusFound)
			}
		},
		"Timeout": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		config := Config{ClickHouse: fakeClickHouse(t, answer), limits: quickLimits}
		if cause == "Timeout" {
			config.limits.attempt = 20 * time.Millisecond
		}
		r := startTestStream(t, config)
		r.Add(someEvents(0, 1))
		r.awaitLog(cause)
		testkit.Equal(t, "events sent after "+cause, r.metric("sent_total", "clickhouse"), 0)
	}
}

func BenchmarkLine(b *testing.B) {
	event := someEvents(1_000_000, 1)[0]
	var line []byte
	for b.Loop() {
		line = appendLine(line[:0], &event)
	}
	b.ReportMetric(float64(len(line)), "bytes/event")
}
