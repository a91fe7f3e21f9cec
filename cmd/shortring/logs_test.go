package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// mistakes are malformed requests that a client might send. The word TOKEN stands for a real token.
var mistakes = map[string]string{
	"no scheme":          "GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: TOKEN\r\n\r\n",
	"a wrong token":      "GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKENx\r\n\r\n",
	"in the query":       "GET /api/v1/me?token=TOKEN HTTP/1.1\r\nHost: localhost\r\n\r\n",
	"in the path":        "DELETE /api/v1/tokens/TOKEN HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\r\n\r\n",
	"as a key":           "GET /TOKEN HTTP/1.1\r\nHost: localhost\r\n\r\n",
	"no request line":    "Authorization: Bearer TOKEN\r\n\r\n",
	"no version":         "GET /api/v1/me?token=TOKEN\r\n\r\n",
	"a bad version":      "GET /api/v1/me TOKEN\r\n\r\n",
	"a space in the URL": "GET /api/v1/me?q=a b&token=TOKEN HTTP/1.1\r\nHost: localhost\r\n\r\n",
	"no host":            "GET /api/v1/me HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\n\r\n",
	"in the host":        "GET /api/v1/me HTTP/1.1\r\nHost: localhost:TOKEN\r\n\r\n",
	"no colon":           "GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization Bearer TOKEN\r\n\r\n",
	"a broken line":      "GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer\r\nTOKEN\r\n\r\n",
	"a bad header name":  "GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nBearer TOKEN : x\r\n\r\n",
	"a control byte":     "GET /api/v1/me HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\x01\r\n\r\n",
	"a bad length":       "POST /api/v1/links HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\r\nContent-Length: x\r\n\r\n",
	"a bad chunk":        "POST /api/v1/links HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer TOKEN\r\nTransfer-Encoding: chunked\r\n\r\nTOKEN\r\n",
	"huge headers":       ("GET /api/v1/me HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\nCookie: " + strings.Repeat("x", 33<<10)),
}

func TestLogsHoldNoToken(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"text", "json"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			node := startDaemon(t, "serve", "--log-level=debug", "--log-format", format, "--admin-token=chosen-admin-token")
			second, err := node.Client().CreateToken(t.Context(), api.NewToken{})
			testkit.Must(t, err)

			leaks := func(when string, logs string) {
				for _, token := range []string{node.AdminToken(), second.Secret} {
					// The comparison ignores letter case, because a header's name is logged in another case than it was
					// sent in.
					if strings.Contains(strings.ToLower(logs), strings.ToLower(token)) {
						t.Errorf("%s, the log holds a token", when)
					}
				}
			}
			for name, request := range mistakes {
				before := len(node.Logs())
				caller := dial(t, node.URL)
				// With this header the node closes the connection, which shows that it has finished logging the
				// request.
				request = strings.Replace(request, "Host: localhost\r\n", "Host: localhost\r\nConnection: close\r\n", 1)
				if got := caller.ask(strings.ReplaceAll(request, "TOKEN", second.Secret)); got.status/100 != 4 {
					t.Errorf("%s: status %d, want 4xx", name, got.status)
				}
				_, _ = caller.replies.ReadByte()
				leaks("after a request with "+name, node.Logs()[before:])
			}
			node.Stop()
			node.Start() // A second start logs a replay, and warnings of its own.
			node.Stop()
			leaks("in the end", node.Logs()+node.Stdout())
			checkLogFormat(t, format, node.Logs())
		})
	}
}

func checkLogFormat(t *testing.T, format, logs string) {
	t.Helper()
	levels := map[string]int{}
	for line := range strings.Lines(logs) {
		var entry struct{ Time, Level string }
		var err error
		if format == "json" {
			err = json.Unmarshal([]byte(line), &entry)
		} else {
			_, err = fmt.Sscanf(line, "time=%s level=%s msg=", &entry.Time, &entry.Level)
		}
		if err != nil {
			t.Errorf("this line is not in the %s format (%v): %s", format, err, line)
		}
		levels[entry.Level]++
	}
	if levels["DEBUG"] == 0 || levels["INFO"] == 0 || len(levels) != 2 {
		t.Errorf("lines by level = %v, want DEBUG and INFO alone", levels)
	}
}
