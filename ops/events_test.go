package ops

import (
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// startSink starts a server that stands in for ClickHouse. It returns the server's URL, and a function that returns
// what the server has received so far.
func startSink(t *testing.T) (url string, inserted func() string) {
	t.Helper()
	var (
		mu    sync.Mutex
		lines strings.Builder
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		body, err := gzip.NewReader(r.Body)
		if err == nil {
			_, err = io.Copy(&lines, body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/clicks", func() string {
		mu.Lock()
		defer mu.Unlock()
		return lines.String()
	}
}

func TestADaemonSendsEveryVisitToOneSinkWhileTheOtherHangs(t *testing.T) {
	t.Parallel()
	block, dir := reservePorts(t), testkit.Dir(t)
	sink, inserted := startSink(t)
	hung, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer func() { testkit.Must(t, hung.Close()) }()
	cmd := command(t, dir, testkit.Binary(t), strings.Fields(block.remap("serve --listen 127.0.0.1:8080 --metrics-listen 127.0.0.1:9180"))...)
	cmd.Env = append(cmd.Environ(), "SHORTRING_EVENTS_CLICKHOUSE="+sink, "SHORTRING_EVENTS_KAFKA=kafka://u:hunter2@"+hung.Addr().String()+"/clicks")
	box := proctest.StartGroup(t, cmd)
	box.AwaitOutput("Metrics are at")
	client := api.NewClient(block.remap("http://127.0.0.1:8080"), strings.TrimSpace(readFile(t, filepath.Join(dir, "data/admin-token"))))
	defer client.Close()
	link, err := client.CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/"}, "")
	testkit.Must(t, err)

	const visits = 50
	for range visits {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, link.ShortURL, nil)
		testkit.Must(t, err)
		request.Header.Set("User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0")
		response, err := http.DefaultTransport.RoundTrip(request)
		testkit.Must(t, err)
		testkit.Must(t, response.Body.Close())
		testkit.Equal(t, "the status of a visit", response.StatusCode, http.StatusFound)
	}
	box.StopGroup(syscall.SIGTERM)
	box.AwaitOutput("sink=kafka events=50")
	testkit.Equal(t, "clicks in the sink", strings.Count(inserted(), `"key":"`+link.Key+`","bot":0`), visits)
	testkit.Equal(t, "the events hold the visitor's address", strings.Contains(inserted(), "127.0.0.1"), false)
}

func TestAWrongSinkFlagStopsTheDaemonBeforeItMakesAnything(t *testing.T) {
	t.Parallel()
	for flags, cause := range map[string]string{
		"--events-kafka kafka://u:hunter2@127.0.0.1:1":                       "--events-kafka: must name a topic",
		"--events-clickhouse u:hunter2@127.0.0.1:1/t":                        "--events-clickhouse: must begin with http://",
		"--events-clickhouse http://u:hunter2@127.0.0.1:1/t --analytics off": "leaves no events",
	} {
		dir := testkit.Dir(t)
		printed, err := command(t, dir, testkit.Binary(t), strings.Fields("serve --listen 127.0.0.1:0 "+flags)...).CombinedOutput()
		if err == nil || !strings.Contains(string(printed), cause) || strings.Contains(string(printed), "hunter2") {
			t.Errorf("%s: %v\n%s", flags, err, printed)
		}
		_, err = os.Stat(filepath.Join(dir, "data"))
		testkit.Equal(t, "there is no data folder", os.IsNotExist(err), true)
	}
}
