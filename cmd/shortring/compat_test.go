package main

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const clientsDir = "testdata/clients"

// TestOtherShortenersClients runs each script of clientsDir in a Node process of its own, because some of the clients
// change Node's global HTTP agent.
func TestOtherShortenersClients(t *testing.T) {
	t.Parallel()
	program := testkit.Program(t, "node")
	if _, err := os.Stat(filepath.Join(clientsDir, "node_modules")); err != nil {
		testkit.Missing(t, "the npm clients are not installed; .ci/run install does that")
	}
	for _, script := range []string{"yourls", "shlink", "bitly", "bitly-node-api", "elsewhere"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			node := startDaemon(t, "serve", "--base-url", "https://s.example.com", "--log-level", "debug")
			seeded := api.LinkData{Key: "seeded", LongURL: "https://example.org/seeded", Clicks: 40, CreatedAt: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)}
			_, err := node.Client().Import(t.Context(), []api.LinkData{seeded}, api.ImportMode{})
			testkit.Must(t, err)
			browse(t, node, "seeded", 3)
			statsAt(t, node.Client(), 3)

			address, err := url.Parse(node.URL)
			testkit.Must(t, err)
			front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(address))
			defer front.Close()
			certificate := filepath.Join(t.TempDir(), "front.pem")
			writeFile(t, certificate, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})))
			port, otherPort := address.Port(), front.URL[strings.LastIndex(front.URL, ":")+1:]
			if script == "bitly" { // Bitly's client speaks only HTTPS.
				port, otherPort = otherPort, port
			}

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			run := exec.CommandContext(ctx, program, filepath.Join(clientsDir, script+".mjs"))
			// The script inherits no variables, so no client finds a proxy.
			run.Env = []string{"PORT=" + port, "OTHER_PORT=" + otherPort, "TOKEN=" + node.AdminToken(), "NODE_EXTRA_CA_CERTS=" + certificate}
			if printed, err := run.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, printed)
			}
			testkit.Equal(t, "requests are logged", strings.Contains(node.Logs(), "route="), true)
			testkit.Equal(t, "the token is logged", strings.Contains(node.Logs(), node.AdminToken()), false)
		})
	}
}
