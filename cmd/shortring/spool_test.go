package main

import (
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

func spoolFiles(t *testing.T, router *process) []string {
	t.Helper()
	files, err := filepath.Glob(router.Path("data/" + cluster.SpoolFile + ".d/[0-9]*"))
	testkit.Must(t, err)
	return files
}

// clickUntilSaved makes one click, and waits until the click is in the router's spool. It finds the click there by its
// referrer.
func clickUntilSaved(t *testing.T, router *process, key, referrer string) {
	t.Helper()
	browse(t, router, key, 1, "Referer: https://"+referrer+"/")
	router.Await("the click from "+referrer+" is saved", func() bool {
		for _, file := range spoolFiles(t, router) {
			if strings.Contains(readFile(t, file), referrer) {
				return true
			}
		}
		return false
	})
}

func TestClicksThatWaitForAShardOutliveKillsAndDamageCostsOnlyWhatItHits(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	e := edgeOf(t, c, c.router)
	e.create("there")
	e.cache("there", sightOf("there"))
	e.awaitStream("a", true)
	c.root.Kill()
	browse(t, c.router, "there", 30)
	clickUntilSaved(t, c.router, "there", "first.example")
	clickUntilSaved(t, c.router, "there", "damaged.example")
	clickUntilSaved(t, c.router, "there", "last.example")
	c.router.Kill()
	c.router.Start()
	c.router.Kill()
	for _, file := range spoolFiles(t, c.router) {
		writeFile(t, file, strings.Replace(readFile(t, file), "damaged.example", "Damaged.example", 1))
	}

	c.root.Start()
	c.router.SetFlag("--join", c.root.ClusterAddress)
	c.router.SetFlag("--metrics-listen", anyPort)
	c.router.Start()
	c.router.Await("the spool is empty", func() bool { return len(spoolFiles(t, c.router)) == 0 })
	testkit.Equal(t, "clicks", statsAt(t, c.client(), 32).Clicks, 32)
	testkit.Equal(t, "the log says so", strings.Count(c.router.Logs(), "saved clicks are damaged"), 1)
	testkit.Equal(t, "the metric", scrape(t, c.router)["shortring_clicks_spool_damaged"], 1)
	c.router.Await("status says so", func() bool {
		status, _ := c.client().Status(t.Context())
		return strings.Contains(strings.Join(status.Warnings, " "), "saved clicks damaged")
	})
}
