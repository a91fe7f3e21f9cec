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

// exchange sends raw bytes, and returns all that comes back until the server hangs up.
func exchange(t *testing.T, node *routertest.Node, request string) string {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
	testkit.Must(t, err)
	defer conn.Close() //nolint:errcheck // only read from here on
	testkit.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, request)
	testkit.Must(t, err)
	answer, err := io.ReadAll(conn)
	if netErr, ok := err.(net.Error); ok && netErr.Timeout() { //nolint:errorlint // straight from the connection
		t.Fatalf("the server never hung up on %.40q", request)
	}
	return string(answer)
}

func TestSlowAndSilentClientsAreTimedOut(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) {
		config.ReadTimeout, config.IdleTimeout = time.Second, time.Second
	})
	for name, c := range map[string]struct{ request, answer string }{
		"silent":         {"", "HTTP/1.1 408"},
		"half a header":  {"GET /k HTTP/1.1\r\nHost: x\r\nAcc", "HTTP/1.1 408"},
		"half a body":    {"POST /api/v1/links HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{", "HTTP/1.1 408"},
		"idle after one": {"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n", "HTTP/1.1 200"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if answer := exchange(t, node, c.request); !strings.HasPrefix(answer, c.answer) {
				t.Errorf("got %q, want %s", answer, c.answer)
			}
		})
	}
}

func TestUnreadableRequestsGetTheCause(t *testing.T) {
	node := routertest.Start(t, shardtest.Start(t))
	for request, cause := range map[string]string{
		"nonsense\r\n\r\n": "not valid HTTP",
		"GET /k HTTP/1.1\r\nHost: x\r\nCookie: " + strings.Repeat("x", 32<<10-34):     "limit of 32 KiB",
		"POST /api/v1/links HTTP/1.1\r\nHost: x\r\nContent-Length: 900000000\r\n\r\n": "limit of 64 KiB",
	} {
		if answer := exchange(t, node, request); !strings.HasPrefix(answer, "HTTP/1.1 4") || !strings.Contains(answer, cause) {
			t.Errorf("%.40q got %q, want a 4xx that says %q", request, answer, cause)
		}
	}
}

func TestPanicCostsOneRequest(t *testing.T) {
	node := routertest.Start(t, tappedShard{shardtest.Start(t), func(keys []string) error {
		if keys[0] == "bug" {
			panic("a bug")
		}
		return nil
	}})
	addAliases(t, node, "fine")
	for range 2 {
		testkit.Equal(t, "a visit", node.Visit("/bug").Status, http.StatusInternalServerError)
		testkit.Equal(t, "an API call", node.Do("GET", "/api/v1/links/bug", "", "Authorization", "Bearer "+node.Token).Status, http.StatusInternalServerError)
		testkit.Equal(t, "the next visit", node.Visit("/fine").Status, http.StatusFound)
	}
}
