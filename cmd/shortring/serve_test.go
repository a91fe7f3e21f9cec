package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const createBody = `{"long_url": "https://example.com/in-flight", "custom_alias": "in-flight"}`

// beginCreate sends the head of a create without its body, and returns the connection. The answer 100 Continue proves
// that the server has begun to handle the request.
func beginCreate(t *testing.T, node *process) *connection {
	t.Helper()
	caller := dial(t, node.URL)
	interim := caller.ask(fmt.Sprintf("POST /api/v1/links HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"+
		"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", node.AdminToken(), len(createBody)))
	testkit.Equal(t, "the interim status", interim.status, http.StatusContinue)
	return caller
}

func TestStopLetsARequestInFlightFinish(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			node := startDaemon(t, "serve", "--metrics-listen=127.0.0.1:0", "--read-timeout=1m")
			idle, monitor := dial(t, node.URL), dial(t, node.MetricsURL)
			testkit.Equal(t, "/healthz", idle.get("/healthz").status, http.StatusOK)
			caller := beginCreate(t, node)

			node.Signal(signal)
			_, err := idle.replies.ReadByte()
			testkit.Equal(t, "what ends an idle connection", err, io.EOF)
			testkit.Equal(t, "/readyz while draining", monitor.get("/readyz").status, http.StatusServiceUnavailable)
			testkit.Equal(t, "/healthz while draining", monitor.get("/healthz").status, http.StatusOK)
			testkit.Equal(t, "the create's status", caller.ask(createBody).status, http.StatusCreated)
			testkit.Equal(t, "the exit code", node.Wait(), 0)

			node.Start()
			testkit.Equal(t, "Location", dial(t, node.URL).get("/in-flight").location, "https://example.com/in-flight")
		})
	}
}

// Browsers and load balancers open connections before they have a request to send.
func TestStopIsCleanDespiteAConnectionThatNeverSpoke(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--read-timeout=1m")
	dial(t, node.URL)
	// Connections are accepted in order, so the silent connection has been accepted once this request is answered.
	testkit.Equal(t, "/healthz", dial(t, node.URL).get("/healthz").status, http.StatusOK)
	node.Stop()
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--read-timeout=1m")
	beginCreate(t, node)
	testkit.Eventually(t, "the daemon ends", func() bool {
		_ = node.Cmd.Process.Signal(syscall.SIGTERM) // This fails once the daemon has ended.
		return node.Ended()
	})
	testkit.Equal(t, "the outcome", node.Cmd.ProcessState.String(), "signal: terminated")
}

func TestStopWhileStartingIsNoFailure(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	data := testkit.Dir(t)
	testkit.Equal(t, "the exit code", run(ctx, []string{"serve", "--listen=127.0.0.1:0", "--data", data}, io.Discard, t.Output()), 0)

	_, err := startDaemon(t, "serve", "--data", data).Client().CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/"}, "")
	testkit.Must(t, err)
}

func TestServeOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	node := newProcess(t, "serve", "--json")
	cmd := exec.CommandContext(t.Context(), node.Program, node.Args...)
	cmd.Dir = node.Dir
	cmd.Env = node.Env
	logs, err := cmd.StderrPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	first, err := bufio.NewReader(logs).ReadString('\n')
	testkit.Must(t, err)
	testkit.Equal(t, "the first line says serving", strings.Contains(first, "msg=serving"), true)

	testkit.Must(t, logs.Close())
	testkit.Must(t, cmd.Process.Signal(syscall.SIGTERM)) // The signal makes the daemon write to its log.
	testkit.Must(t, cmd.Wait())
}

func TestPrintedCurlLineMakesALink(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "curl")
	for _, data := range []string{"data", "Bob's $data"} {
		node := newProcess(t, "serve", "--data", data)
		node.Spawn()
		var line string
		node.Await("it prints a curl line", func() bool {
			line = regexp.MustCompile(`curl .*\n`).FindString(node.Stdout())
			return line != ""
		})

		paste := exec.Command(testkit.Program(t, "sh"), "-c", line)
		paste.Dir = node.Dir
		paste.Env = append(os.Environ(), "no_proxy=*")
		printed, err := paste.Output()
		testkit.Must(t, err)
		var link api.Link
		testkit.Must(t, json.Unmarshal(printed, &link))
		if !strings.HasPrefix(link.ShortURL, "http://127.0.0.1:") {
			t.Fatalf("%s printed %s", line, printed)
		}
		testkit.Equal(t, "a visit", dial(t, link.ShortURL).get("/"+link.Key), answer{status: http.StatusFound, location: "https://example.com/"})
		if token := strings.TrimSpace(readFile(t, node.Path(data+"/admin-token"))); strings.Contains(node.Stdout(), token) {
			t.Error("stdout holds the admin token")
		}
	}
}
