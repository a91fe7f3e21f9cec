package router_test

import (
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

// sendOnNewConnection writes a whole request before it reads, and leaves the connection open until the test ends.
func sendOnNewConnection(t *testing.T, node *routertest.Node, request string) (status int) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	testkit.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, request)
	testkit.Must(t, err)
	return statusOn(t, conn)
}

func TestVisitorsWhoKeepTheirConnectionsNeverFillTheRouter(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) { config.MaxConnections = 8 })
	addAliases(t, node, "sale")
	for range 100 {
		if status := sendOnNewConnection(t, node, "GET /sale HTTP/1.1\r\nHost: example.com\r\n\r\n"); status != http.StatusFound {
			t.Fatalf("a new visitor got %d", status)
		}
	}
}

func TestAClientThatSendsItsWholeBodyFirstSeesTheRefusal(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t))
	const head = "POST /api/v1/links/bulk HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer wrong\r\nContent-Length: 8000000\r\n\r\n"
	status := sendOnNewConnection(t, node, head+strings.Repeat(" ", 8_000_000))
	testkit.Equal(t, "the status", status, http.StatusUnauthorized)
}
