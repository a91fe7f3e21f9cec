package console

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

// agent is the User-Agent of an ordinary browser, since headless Chromium's own would count as a bot.
const agent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

var stopBrowser = func() {}

func TestMain(m *testing.M) {
	m.Run()
	stopBrowser()
}

// browser starts the Chromium that all tests share. It can reach only loopback addresses.
var browser = sync.OnceValues(func() (context.Context, error) {
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.DisableGPU, chromedp.UserAgent(agent), chromedp.WSURLReadTimeout(stepTimeout),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("lang", "en-US"),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"),
	)...)
	ctx, _ := chromedp.NewContext(allocator)
	stopBrowser = func() {
		_ = chromedp.Cancel(ctx) // If the browser does not close, stop kills it.
		stop()
	}
	return ctx, chromedp.Do(ctx)
})

// server is a running shortring, with its admin's client.
type server struct {
	*api.Client
	url, token string
	// join holds the flags with which another node joins this server's cluster.
	join []string
}

// serve starts a server with the binary as it is shipped. It skips the test if there is no Chromium.
func serve(t *testing.T, flags ...string) server {
	t.Helper()
	testkit.Program(t, "chromium")
	node := proctest.NewDaemon(t, testkit.Binary(t), "serve", "--listen", testkit.OwnAddress(t), "--cluster-listen", proctest.AnyPort)
	node.Args = append(node.Args, flags...)
	node.Start()
	return server{
		Client: node.Client(),
		url:    node.URL,
		token:  node.AdminToken(),
		join:   []string{"--join", node.ClusterAddress, "--secret-file", node.Path("data/" + cluster.SecretFile)},
	}
}

// addStandby gives the cluster a standby prefix b, on a new shard.
func (s server) addStandby(t *testing.T) {
	t.Helper()
	shard := proctest.NewDaemon(t, testkit.Binary(t), "shard", "--prefix", "b", "--cluster-listen", proctest.AnyPort)
	shard.Args = append(shard.Args, s.join...)
	shard.Start()
	testkit.Eventually(t, "prefix b is added", func() bool {
		_, err := s.AddPrefix(t.Context(), api.NewPrefix{Prefix: "b", Nodes: []string{shard.Node}})
		return err == nil
	})
	testkit.Eventually(t, "prefix b stands by", func() bool { return s.stateOf(t, "b") == "standby" })
}

func (s server) stateOf(t *testing.T, prefix string) string {
	t.Helper()
	prefixes, err := s.Prefixes(t.Context())
	testkit.Must(t, err)
	for _, one := range prefixes.Items {
		if one.Prefix == prefix {
			return one.State
		}
	}
	return ""
}

func (s server) create(t *testing.T, link api.NewLink) api.Link {
	t.Helper()
	made, err := s.CreateLink(t.Context(), link, "")
	testkit.Must(t, err)
	return made
}

func (s server) link(t *testing.T, key string) api.Link {
	t.Helper()
	link, err := s.Link(t.Context(), key)
	testkit.Must(t, err)
	return link
}

// addUser adds a user, and returns a new token of that user.
func (s server) addUser(t *testing.T, name, role string) api.Token {
	t.Helper()
	_, err := s.AddUser(t.Context(), api.UserFields{Name: name, Role: role})
	testkit.Must(t, err)
	token, err := s.CreateToken(t.Context(), api.NewToken{User: name, Name: "console"})
	testkit.Must(t, err)
	return token
}

func (s server) awaitClicks(t *testing.T, query api.StatsQuery, want int64) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint(want, " clicks are counted"), func() bool {
		stats, err := s.Stats(t.Context(), query)
		return err == nil && stats.Clicks == want
	})
}

var direct = &http.Transport{}

// visit sends a GET, with headers given as pairs of name and value, and returns the status. It follows no redirect, and
// returns 0 if nothing answers.
func visit(t *testing.T, url string, headers ...string) int {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testkit.Must(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := direct.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
