package main

import (
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const browserAgent = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"

// browse visits a key a number of times as a browser, and wants a redirect each time. The headers are added to each
// request.
func browse(tb testing.TB, node *process, key string, times int, headers ...string) {
	tb.Helper()
	request := strings.Join(append([]string{"GET /" + key + " HTTP/1.1", "Host: localhost", "User-Agent: " + browserAgent}, headers...), "\r\n")
	connection := dial(tb, node.URL)
	for range times {
		testkit.Equal(tb, "status of "+key, connection.ask(request+"\r\n\r\n").status, http.StatusFound)
	}
}

func addAlias(tb testing.TB, client *api.Client, key string) {
	tb.Helper()
	_, err := client.CreateLink(tb.Context(), api.NewLink{URL: "https://example.com/", Alias: key}, "")
	testkit.Must(tb, err)
}

// statsAt waits until the stats of all links show at least so many clicks, and returns those stats.
func statsAt(tb testing.TB, client *api.Client, clicks int64) (stats api.Stats) {
	tb.Helper()
	testkit.Eventually(tb, "the clicks show", func() bool {
		var err error
		stats, err = client.Stats(tb.Context(), api.StatsQuery{})
		return err == nil && stats.Clicks >= clicks
	})
	return stats
}

func TestAStopLosesNoClickAndAKillOnlyTheLast(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve")
	addAlias(t, node.Client(), "there")
	browse(t, node, "there", 100)
	node.Stop()
	node.Start()
	stats := statsAt(t, node.Client(), 100)
	testkit.Equal(t, "clicks after a stop", stats.Clicks, 100)

	browse(t, node, "there", 100)
	statsAt(t, node.Client(), 200)
	browse(t, node, "there", 10)
	node.Kill()
	node.Start()
	stats = statsAt(t, node.Client(), 200)
	if stats.Clicks > 210 {
		t.Errorf("%d clicks after a kill, of 210", stats.Clicks)
	}
	testkit.Equal(t, "visitors over three runs", stats.Visitors, 1)

	node.Stop()
	node.SetFlag("--analytics", "off")
	node.Start()
	browse(t, node, "there", 20)
	node.Stop()
	node.Start()
	testkit.Equal(t, "clicks with analytics off", statsAt(t, node.Client(), 200).Clicks, stats.Clicks)
}

func TestARouterKeepsClicksThroughAStopWhileItsShardIsDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	e := edgeOf(t, c, c.router)
	e.create("there")
	e.cache("there", sightOf("there"))
	browse(t, c.router, "there", 10)
	statsAt(t, c.client(), 10)
	browse(t, c.router, "there", 10)
	c.root.Stop()
	browse(t, c.router, "there", 30)
	c.router.Stop()
	saved := map[string]string{}
	for _, file := range spoolFiles(t, c.router) {
		saved[file] = readFile(t, file)
	}

	c.root.Start()
	c.router.SetFlag("--join", c.root.ClusterAddress)
	// The second round is like a start after a crash that came between the shard's answer and the removal of the
	// spool's file.
	for range 2 {
		for file, content := range saved {
			writeFile(t, file, content)
		}
		c.router.Start()
		c.router.Await("the spool is empty", func() bool { return len(spoolFiles(t, c.router)) == 0 })
		testkit.Equal(t, "clicks", statsAt(t, c.client(), 50).Clicks, 50)
		c.router.Stop()
	}
}

func TestVisitorsAreToldApartBehindProxiesAndNoAddressIsKept(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--log-level", "debug", "--trusted-proxies", "127.0.0.0/8, 198.51.100.0/24,192.0.2.0/24")
	addAlias(t, node.Client(), "there")
	browse(t, node, "there", 1, "X-Forwarded-For: 203.0.113.9, 192.0.2.1, 198.51.100.4", "Referer: https://kept.example.org/private-path")
	browse(t, node, "there", 1, "X-Forwarded-For: 203.0.113.9", "Referer: http://203.0.113.9/")
	browse(t, node, "there", 1, "X-Forwarded-For: 203.0.113.10, 192.0.2.1, 198.51.100.4")
	browse(t, node, "there", 1, "X-Forwarded-For: 203.0.113.11, 192.0.2.1, 198.51.100.4")
	testkit.Equal(t, "visitors", statsAt(t, node.Client(), 4).Visitors, 3)
	dial(t, node.URL).ask("GET /there HTTP/1.1\r\nX-Forwarded-For: 203.0.113.9\r\nContent-Length: x\r\n\r\n")
	node.Kill() // After a kill, the data is still uncompressed in the stores' logs, where a search can find it.

	kept := node.Logs()
	testkit.Must(t, filepath.WalkDir(node.Path("data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "ballast" {
			kept += readFile(t, path)
		}
		return err
	}))
	testkit.Equal(t, "the search finds what is kept", strings.Contains(kept, "kept.example.org"), true)
	for _, secret := range []string{"203.0.113.", "\xcb\x00\x71\x09", "private-path", browserAgent} {
		testkit.Equal(t, secret+" is kept", strings.Contains(kept, secret), false)
	}
}
