package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/ring"
)

const (
	looseSeries = `shortring_loose_links{prefix="a"}`
	movedSeries = `shortring_packer_links_total{prefix="a"}`
)

func checkVisits(t *testing.T, router *process, links []api.Link) {
	t.Helper()
	visitor := dial(t, router.URL)
	for _, link := range links {
		testkit.Equal(t, "a visit to "+link.Key, visitor.get("/"+link.Key), answer{status: http.StatusFound, location: link.LongURL})
	}
}

func createEach(t *testing.T, client *api.Client, aliasPrefix string, count int) (made []api.Link) {
	t.Helper()
	for i, wanted := range newLinks(numberedLines(count)) {
		wanted.CustomAlias = fmt.Sprint(aliasPrefix, i)
		link, err := client.CreateLink(t.Context(), wanted, "")
		testkit.Must(t, err)
		made = append(made, link)
	}
	return made
}

func TestLooseLimitIsKeptAndMeasured(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--loose-limit=20", "--metrics-listen", anyPort)
	made := createEach(t, node.Client(), "few-", 10)
	checkMetrics(t, scrape(t, node), map[string]float64{movedSeries: 0, `shortring_loose_limit{prefix="a"}`: 20})
	node.Await("the links and the catalog are counted", func() bool { return scrape(t, node)[looseSeries] == 11 })

	made = append(made, createEach(t, node.Client(), "more-", 50)...)
	node.Await("the packer has caught up", func() bool {
		got := scrape(t, node)
		return got[looseSeries] <= 20 && got[movedSeries] > 0
	})
	checkVisits(t, node, made)
	for _, part := range []string{"tree", "pack", "meta", "log"} {
		series := `shortring_disk_bytes{part="` + part + `",prefix="a"}`
		testkit.Equal(t, series+" is above 0", scrape(t, node)[series] > 0, true)
	}
}

func TestKillDuringPackingLosesNoLink(t *testing.T) {
	t.Parallel()
	node := startDaemon(t, "serve", "--loose-limit=off", "--metrics-listen", anyPort)
	made := createAll(t, node.Client(), newLinks(numberedLines(300)), "")
	node.Stop() // A stop takes a checkpoint, so the log cannot hide a link that the packer loses.

	node.Args = []string{"serve", "--loose-limit=0", "--metrics-listen", anyPort}
	for range 3 {
		node.Start()
		node.Await("some files are packed, or none is left", func() bool {
			return scrape(t, node)[movedSeries] > 0 || countFiles(node, made) == 0
		})
		node.Kill()
		t.Logf("killed with %d files left", countFiles(node, made))
	}
	node.Start()
	checkVisits(t, node, made)
	node.Await("all is packed", func() bool { return countFiles(node, made) == 0 })
	testkit.Equal(t, "links", len(allLinks(t, node.Client())), len(made))
}

func countFiles(node *process, links []api.Link) (count int) {
	for _, link := range links {
		if _, err := os.Stat(node.Path("data/" + ring.Path(link.Key))); err == nil {
			count++
		}
	}
	return count
}

func TestPackThroughARouterAndHandOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	client := c.client()
	pack := func(prefixes ...string) ran {
		return runAt(t.Context(), c.router.URL, c.root.AdminToken(), append([]string{"pack"}, prefixes...)...)
	}
	made := createEach(t, client, "blog-", 20)
	testkit.Must(t, client.DeleteLink(t.Context(), "blog-0"))
	testkit.Equal(t, "pack", pack(), ran{stdout: "PREFIX  FILES LEFT\na       0\n"})
	testkit.Equal(t, "files", countFiles(c.root, made), 0)
	checkMetrics(t, scrape(t, c.root), map[string]float64{looseSeries: 0, movedSeries: 21})
	at, err := client.Locate(t.Context(), "blog-1")
	testkit.Must(t, err)
	testkit.Equal(t, "tier", at.Tier, "pack")

	// After this edit, one key has a newer revision in a file than in the pack.
	made[1], err = client.EditLink(t.Context(), "blog-1", api.LinkEdit{LongURL: api.Some("https://example.org/")}, 0)
	testkit.Must(t, err)
	shard := c.addPrefix("b", "--loose-limit=off")
	testkit.Equal(t, "files on the new node", countFiles(shard, made), len(made))
	fresh := c.startRouter()
	checkVisits(t, fresh, made[1:])
	testkit.Equal(t, "a visit to the deleted link", dial(t, fresh.URL).get("/blog-0").status, http.StatusGone)
	testkit.Equal(t, "links", len(allLinks(t, client)), len(made)-1)

	refused := pack("b")
	if refused.code != exitFailure || !strings.Contains(refused.stderr, "--loose-limit=off") {
		t.Errorf("pack b: got %+v, want a refusal that names the flag", refused)
	}
}
