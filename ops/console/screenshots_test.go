package console

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router"
)

const demoDays = 30

var screenshots = flag.String("screenshots", "", "the `folder` for the README's pictures")

func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("make screenshots runs this")
	}
	var daysAgo atomic.Int64
	s := serveInProcess(t, shardtest.Start(t), func() time.Time { return time.Now().AddDate(0, 0, -int(daysAgo.Load())) })
	fillWithDemo(t, s, &daysAgo)
	b := newTab(t, s.url, "UTC")
	b.signIn(s.addUser(t, "demo", "admin").Secret)
	shoot := func(name, scheme string) {
		b.look(wide, scheme)
		run(b, chromedp.EmulateViewport(wide, 920))
		eval[bool](b, `document.querySelector("h1").append(" ", Object.assign(document.createElement("span"), {className: "badge bad", textContent: "Generated demo data"})), true`)
		testkit.Must(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o644))
	}
	b.fill("#long_url", "https://www.example.com/blog/how-we-plan-a-launch")
	b.enter()
	shoot("links", "light")
	b.open("/admin/overview")
	shoot("overview", "dark")
}

// serveInProcess runs a router inside this process, so that a test can wrap its shard or date visits to other days.
func serveInProcess(t *testing.T, root wire.Shard, clock func() time.Time) server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	s := server{url: "http://" + listener.Addr().String(), token: cluster.NewSecret()}
	testkit.Must(t, root.ChangeRows(t.Context(), wire.RowChange{Change: accounts.Founding(s.token, clock())}))
	catalog := cluster.NewCatalog(testkit.NodeID)
	testkit.Must(t, wire.WriteCatalog(t.Context(), root, catalog))
	config := router.Config{
		Nodes:    &wire.Directory{Self: cluster.Member{ID: testkit.NodeID, Prefix: string(cluster.Root), Router: true}, Local: root},
		Listener: listener, Catalog: &cluster.Copy{}, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry(), Clock: clock,
		BaseURL: "https://go.example.com", TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, CountryHeader: "Country",
	}
	config.Catalog.Adopt(catalog)
	edge, err := router.New(config)
	testkit.Must(t, err)
	served := make(chan error, 1)
	go func() { served <- edge.Serve() }()
	s.Client = api.NewClient(s.url, s.token)
	t.Cleanup(func() {
		s.Close()
		direct.CloseIdleConnections()
		testkit.Must(t, edge.Shutdown(context.Background()))
		testkit.Must(t, <-served)
	})
	return s
}

// fillWithDemo stores demo data: links that were made a few days apart, each with fewer visits a day as it gets older.
func fillWithDemo(t *testing.T, s server, daysAgo *atomic.Int64) {
	t.Helper()
	links := []api.NewLink{
		{CustomAlias: "pricing", Title: "Plans and pricing", LongURL: "https://www.example.com/pricing", Tags: []string{"site"}},
		{CustomAlias: "app", Title: "Get the app", LongURL: "https://www.example.com/download", Tags: []string{"print"}, LinkOptions: api.LinkOptions{
			Rules: api.Some([]api.Rule{{Device: "ios", URL: "https://apps.example.com/ios"}}),
		}},
		{CustomAlias: "webinar", Title: "Webinar sign-up", LongURL: "https://events.example.com/webinars/getting-started", Tags: []string{"events", "email"}},
		{CustomAlias: "sale", Title: "Season sale", LongURL: "https://shop.example.com/collections/sale?sort=popular", Tags: []string{"sale", "social"}},
		{CustomAlias: "guide", Title: "The buyer's guide", LongURL: "https://www.example.com/guides/choosing-a-plan.pdf", Tags: []string{"email"}},
	}
	random := rand.New(rand.NewPCG(1, 2))
	mostlyFirst := func(among ...string) string { return among[min(random.IntN(len(among)), random.IntN(len(among)))] }
	var clicks int64
	for day := range demoDays {
		daysAgo.Store(int64(demoDays - 1 - day))
		for i, link := range links {
			age := day - i*demoDays/len(links)
			if age < 0 {
				break
			} else if age == 0 {
				s.create(t, link)
			}
			for range 25 + random.IntN(25) + 60*(i+1)/(age+2) {
				status := visit(t, s.url+"/"+link.CustomAlias,
					"X-Forwarded-For", fmt.Sprintf("2001:db8:%x::1", random.IntN(2000)),
					"Country", mostlyFirst("US", "DE", "GB", "IN", "BR", "JP"),
					"Referer", mostlyFirst("https://social.example.com/", "", "https://mail.example.com/", "https://news.example.com/", "https://search.example.com/"),
					"User-Agent", mostlyFirst(
						"Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1",
						"Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0", agent,
					))
				testkit.Equal(t, "status of a visit", status, http.StatusFound)
				clicks++
			}
		}
	}
	s.awaitClicks(t, api.StatsQuery{}, clicks)
}
