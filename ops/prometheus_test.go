package ops

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// copyConfig copies the shipped scrape example and alert rules to dir/prometheus. It puts in the test's ports, and
// shortens the intervals and waits to one second.
func copyConfig(t *testing.T, dir string, block *ports) {
	t.Helper()
	config := strings.ReplaceAll(block.remap(readFile(t, "prometheus/prometheus.yml")), "_interval: 15s", "_interval: 1s")
	rules := regexp.MustCompile(`(for:|offset) \d+[mh]`).ReplaceAllString(readFile(t, "prometheus/rules.yml"), "$1 1s")
	dir = filepath.Join(dir, "prometheus")
	testkit.Must(t, os.Mkdir(dir, 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "rules.yml"), []byte(rules), 0o600))
}

// prometheus is a running Prometheus server.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, block *ports) prometheus {
	t.Helper()
	dir, address := t.TempDir(), block.remap("127.0.0.1:9190")
	copyConfig(t, dir, block)
	server := proctest.StartGroup(t, command(t, dir, testkit.Program(t, "prometheus"),
		"--config.file", "prometheus/prometheus.yml", "--storage.tsdb.path", "metrics", "--web.listen-address", address,
	))
	server.AwaitOutput("Server is ready")
	t.Cleanup(func() {
		// Some faults of a rule show only on real series, such as a join that is not one to one.
		testkit.Equal(t, "a rule failed", strings.Contains(server.Output(), "Evaluating rule failed"), false)
	})
	return prometheus{t: t, url: "http://" + address}
}

// ask calls a path of Prometheus's API, and returns the data of the reply. It fails the test if Prometheus reports an
// error.
func ask[T any](p prometheus, path string) T {
	p.t.Helper()
	response, err := http.Get(p.url + "/api/v1/" + path)
	testkit.Must(p.t, err)
	defer response.Body.Close()
	var reply struct {
		Error string
		Data  T
	}
	testkit.Must(p.t, json.NewDecoder(response.Body).Decode(&reply))
	if reply.Error != "" {
		p.t.Fatalf("%s: %s", path, reply.Error)
	}
	return reply.Data
}

// has reports whether a query gives any number. NaN does not count, since a panel shows it as nothing.
func (p prometheus) has(query string) bool {
	p.t.Helper()
	type vector struct{ Result []struct{} }
	return len(ask[vector](p, "query?query="+url.QueryEscape("("+query+") > -Inf")).Result) > 0
}

func (p prometheus) await(query string) {
	p.t.Helper()
	poll(p.t, "Prometheus has "+query, func() bool { return p.has(query) })
}

// firing returns a query for the firing alerts whose names, after "Shortring", match a regular expression.
func firing(alert string) string {
	return fmt.Sprintf(`ALERTS{alertstate="firing", alertname=~"Shortring%s"}`, alert)
}

func firingForA(alert string) string {
	return strings.Replace(firing(alert), "{", `{prefix="a", `, 1)
}
