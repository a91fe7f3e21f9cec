package main

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

func TestIdleConnectionsLeaveDescriptorsForWrites(t *testing.T) {
	t.Parallel()
	const descriptors = 256
	node := newProcess(t, "-c", "ulimit -n "+strconv.Itoa(descriptors)+` && exec shortring "$@"`, "sh", "serve", "--metrics-listen", anyPort, "--read-timeout", "1m")
	node.Program = testkit.Program(t, "sh")
	node.Start()
	c := &testCluster{tb: t, root: node, router: node}
	early := edgeOf(t, c, node)
	early.create("before")

	var flood []*connection
	floodTo := func(url string) (last *connection) {
		for range descriptors + 50 {
			last = dial(t, url)
			flood = append(flood, last)
		}
		return last
	}
	// The node accepts connections in order, so an answer on the last connection shows that it has dealt with all of
	// them.
	testkit.Equal(t, "the status of a visit past the bound", floodTo(node.URL).get("/before").status, http.StatusFound)
	last := floodTo(node.MetricsURL)
	early.create("during")
	testkit.Equal(t, "the status of a health check", last.get("/healthz").status, http.StatusOK)
	early.create("at-the-peak")

	for _, idle := range flood {
		testkit.Must(t, idle.conn.Close())
	}
	client := node.Client()
	node.Await("it takes connections again", func() bool {
		_, err := client.Link(t.Context(), "during")
		return err == nil
	})
	early.create("after")
	testkit.Equal(t, "links", scrape(t, node)[`shortring_links{prefix="a"}`], 4)
	testkit.Equal(t, "it ran out of descriptors", strings.Contains(node.Logs(), "too many open files"), false)
}
