package router_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/router"
	"shortring/router/internal/routertest"
)

func TestVisitorsWhoKeepTheirConnectionsNeverFillTheRouter(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.MaxConnections = 8 })
	addAliases(t, node, "sale")
	for range 100 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
		testkit.Must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		testkit.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = io.WriteString(conn, "GET /sale HTTP/1.1\r\nHost: example.com\r\n\r\n")
		testkit.Must(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		testkit.Must(t, err)
		testkit.Must(t, response.Body.Close())
		if response.StatusCode != http.StatusFound {
			t.Fatalf("a new visitor got %d", response.StatusCode)
		}
	}
}
