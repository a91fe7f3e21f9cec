package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func lastBackup(t *testing.T, client *api.Client) time.Time {
	t.Helper()
	status, err := client.Status(t.Context())
	testkit.Must(t, err)
	if status.LastBackup == nil {
		return time.Time{}
	}
	return *status.LastBackup
}

// spoilClicks damages the first block of each table in a stopped node's store of clicks.
func (p *process) spoilClicks(t *testing.T) {
	t.Helper()
	tables, err := filepath.Glob(p.Path("data/clicks/*.sst"))
	testkit.Must(t, err)
	testkit.Equal(t, "the tallies have a table", len(tables) > 0, true)
	for _, table := range tables {
		flipByteOf(t, table, func([]byte) int { return 10 })
	}
}

func TestBackupFromAReplicaThatIsBehindKeepsTheOldFile(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	book.add(t, c.clientOf(c.running()), "about")
	leader, followers := c.awaitHealthy()
	behind := followers[0]
	behind.Stop()
	book.add(t, c.clientOf(leader), "blog", "careers")
	file := backUpAt(t, leader.URL, c.token)
	good := readFile(t, file)
	leader.Kill()
	followers[1].Kill()
	behind.Start()

	printed := runAt(t.Context(), behind.URL, c.token, "backup", file, "--json").says(t, exitFailure, "had no quorum", "blog, careers", "is left as it is")
	testkit.Equal(t, "the old backup is as it was", readFile(t, file) == good, true)
	var result backupResult
	testkit.Must(t, json.Unmarshal([]byte(printed.stdout), &result))
	testkit.Equal(t, "whole", result.Whole, false)
	testkit.Equal(t, "the new file", result.File, file+".damaged")

	behind.beside("backup", "--verify", result.File).says(t, exitFailure, "INCOMPLETE", "had no quorum")
	drill := newProcess(t, "serve")
	drill.beside("restore", result.File, "--as-new-cluster").says(t, exitFailure, "Restored prefix a", "had no quorum")
	drill.Start()
	testkit.Equal(t, "a visit to what could be taken", dial(t, drill.URL).get("/about").status, http.StatusFound)
}

func TestBackupOfAClusterThatWentBackKeepsTheFilesThatHaveMore(t *testing.T) {
	t.Parallel()
	box, book := startDaemon(t, "serve"), &ledger{}
	token := box.AdminToken()
	book.add(t, box.Client(), "about")
	older := backUpAt(t, box.URL, token)
	book.add(t, box.Client(), "blog")
	file := backUpAt(t, box.URL, token)
	good := readFile(t, file)
	writeFile(t, file+".damaged", good)
	box.Stop()

	twin := newProcess(t, "serve").restoredFrom(t, older)
	twin.Start()
	client := twin.ClientWith(token)
	// The restored node has more links than the backup's file, but lacks one of the file's links.
	(&ledger{}).add(t, client, "careers", "docs")
	for range 2 {
		runAt(t.Context(), twin.URL, token, "backup", file).says(t, exitFailure, file+".damaged.2 is an INCOMPLETE", "blog", "move that file away")
	}
	testkit.Equal(t, "the old backups are as they were", readFile(t, file) == good && readFile(t, file+".damaged") == good, true)
	testkit.Equal(t, "status shows a backup", lastBackup(t, client).IsZero(), true)

	runAt(t.Context(), twin.URL, token, "backup", older).says(t, 0, "is a whole backup")
}

func TestLostClicksAreToldEverywhereUntilTheLossIsAccepted(t *testing.T) {
	t.Parallel()
	box := startDaemon(t, "serve", "--metrics-listen", anyPort, "--cluster-listen", testkit.OwnAddress(t))
	addAlias(t, box.Client(), "blog")
	browse(t, box, "blog", 3)
	statsAt(t, box.Client(), 3)
	file := backUpAt(t, box.URL, box.AdminToken())
	good, taken := readFile(t, file), lastBackup(t, box.Client())
	box.Stop()
	box.spoilClicks(t)
	box.Start()
	box.Await("it has salvaged the store", func() bool { return strings.Contains(box.Logs(), "the click tallies are salvaged") })
	box.Stop()
	box.beside("check").says(t, exitFailure, "clicks from before 20", "accept-loss")
	box.Start()

	box.beside("status").says(t, 0, "NOT healthy", "shortring prefix accept-loss a")
	testkit.Equal(t, "the metric", scrape(t, box)[`shortring_clicks_lost{prefix="a"}`], 1)
	box.beside("backup", file).says(t, exitFailure, "had lost clicks", "more clicks of these links: blog")
	box.beside("backup", "-").says(t, exitFailure, "had lost clicks")
	testkit.Equal(t, "the old backup is as it was", readFile(t, file) == good, true)
	testkit.Equal(t, "the last backup", lastBackup(t, box.Client()), taken)
	twin := newProcess(t, "serve")
	twin.beside("restore", file+".damaged").says(t, exitFailure, "Restored prefix a", "had lost clicks")
	twin.beside("check").says(t, exitFailure, "were lost")

	box.beside("prefix", "accept-loss", "a").says(t, 0)
	box.beside("status").says(t, 0, "is healthy")
	testkit.Equal(t, "the metric afterwards", scrape(t, box)[`shortring_clicks_lost{prefix="a"}`], 0)
	box.beside("backup", file).says(t, 0, "is a whole backup")
	// The audit log is not stored with the clicks, so it has lost nothing.
	box.beside("audit").says(t, 0, "accepted_loss", "blog").saysNothingOf(t, "Entries from before")
	box.beside("stats").says(t, 0, "Clicks from before 20")
	box.beside("stats", "--from", "2090-01-01", "--to", "2090-01-02", "--json").saysNothingOf(t, "lost")

	// When a link is handed over to another prefix, the note that it lost clicks goes with it.
	c := &testCluster{tb: t, root: box, router: box}
	c.addPrefix("b")
	box.beside("link", "stats", "blog", "--json").says(t, 0, `"clicks_lost_at": "20`)
	box.beside("backup", file).says(t, 0, "is a whole backup")
}

func (r ran) saysNothingOf(t *testing.T, word string) {
	t.Helper()
	r.says(t, 0)
	if strings.Contains(r.stdout+r.stderr, word) {
		t.Fatalf("%q is in:\n%s%s", word, r.stdout, r.stderr)
	}
}

func TestBackupReadsTheReplicaThatHasAllClicks(t *testing.T) {
	t.Parallel()
	c := startTrio(t)
	addAlias(t, c.clientOf(c.running()), "blog")
	browse(t, c.running(), "blog", 3)
	statsAt(t, c.clientOf(c.running()), 3)
	leader, followers := c.awaitHealthy()
	file := backUpAt(t, leader.URL, c.token)

	// While one replica is down, the replica that has lost its clicks is needed for a majority, so it cannot leave the
	// group to copy them.
	followers[0].Stop()
	testkit.Must(t, os.Rename(leader.Path("data/clicks"), leader.Path("elsewhere")))
	leader.Await("it has noticed the loss", func() bool { return scrape(t, leader)[`shortring_clicks_lost{prefix="a"}`] == 1 })
	testkit.Eventually(t, "the replica with the loss leads", func() bool {
		if isLeader(t, followers[1]) {
			followers[1].Kill()
			followers[1].Start()
		}
		return isLeader(t, leader)
	})
	c.awaitRoot("the other replica follows", func(root api.Prefix) bool {
		for _, replica := range root.Nodes {
			if replica.Role == api.RoleFollower {
				return true
			}
		}
		return false
	})
	runAt(t.Context(), leader.URL, c.token, "backup", file).says(t, 0, "is a whole backup")
	runAt(t.Context(), leader.URL, c.token, "prefix", "accept-loss", "a").says(t, exitFailure, " the clicks")

	followers[0].Start()
	c.awaitHealthy()
	stats := statsAt(t, c.clientOf(leader), 3)
	testkit.Equal(t, "the stats tell of a loss", stats.ClicksLostAt.IsZero(), true)
}
