package main

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

const replacedWords = "has been restored or recovered elsewhere"

func (p *process) awaitLogged(words string) {
	p.TB.Helper()
	p.Await("it logs "+words, func() bool { return strings.Contains(p.Logs(), words) })
}

// catalogVersion returns the version of the catalog that is saved in the daemon's folder.
func (p *process) catalogVersion() (version cluster.Version) {
	p.TB.Helper()
	testkit.Must(p.TB, json.Unmarshal([]byte(readFile(p.TB, p.Path("data/catalog"))), &version))
	return version
}

func TestRestoredPrefixTakesThePlaceOfALostOne(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 40)
	old := c.addPrefix("b")
	file := backUpAt(t, c.router.URL, c.root.AdminToken())

	early := c.newMember("shard").restoredFrom(t, file, "--prefix", "b")
	early.Spawn()
	wantFailedStart(t, early, "the prefix is still running")
	book.add(t, c.client(), "a-after-the-backup")
	old.Kill()
	// The restored node has been refused once. It must not take the prefix over at this start either, although the
	// prefix is down.
	early.Start()
	early.awaitLogged(replacedWords)
	testkit.Equal(t, "b's node", c.awaitPrefix("b", "is listed", func(api.Prefix) bool { return true }).Nodes[0].ID, old.Node)

	restored := c.newMember("shard").restoredFrom(t, file, "--prefix", "b")
	restored.Start()
	book.add(t, c.client(), "b-after-the-restore")
	old.Start()
	old.awaitLogged(replacedWords)
	book.check(t, c)
	report := c.reportOf("b")
	testkit.Equal(t, "b's node", report.Nodes[0].ID, restored.Node)
	_, records := book.count("b")
	testkit.Equal(t, "b's count", report.Fill.Records, records)
}

func TestRestoredRootAdoptsTheNewestCatalogAndOutranksTheOldRoot(t *testing.T) {
	t.Parallel()
	old, book := startDaemon(t, "serve", "--cluster-listen", testkit.OwnAddress(t)), &ledger{}
	c, token := &testCluster{tb: t, root: old}, old.AdminToken()
	c.router = c.startRouter()
	book.park(t, c.client(), 20)
	book.add(t, c.client(), "about")
	file := backUpAt(t, c.router.URL, token)
	// These changes are newer than the backup, so only the nodes that survive know of them.
	c.addPrefix("b")
	book.add(t, c.client(), "b-after-the-backup")
	_, err := c.client().AddUser(t.Context(), api.UserFields{Name: "late", Role: "viewer"})
	testkit.Must(t, err)
	awaitSavedPeers(old, c.router)
	old.Kill()

	root := newProcess(t, "serve").restoredFrom(t, file)
	root.Spawn()
	wantFailedStart(t, root, "start it with --cluster-listen")
	root.SetFlag("--cluster-listen", testkit.OwnAddress(t))
	root.Spawn()
	wantFailedStart(t, root, "pass the cluster's own secret")
	root.SetFlag("--secret-file", old.Path("data/"+cluster.SecretFile))
	root.Start()
	client := root.ClientWith(token)
	book.add(t, client, "after-the-restore")
	users, err := client.Users(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "it knows the late user", slices.ContainsFunc(users.Items, func(user api.User) bool { return user.Name == "late" }), true)
	testkit.Equal(t, "its epoch is higher", root.catalogVersion().Epoch > old.catalogVersion().Epoch, true)
	c.router.Await("the router has the new catalog", func() bool { return c.router.catalogVersion() == root.catalogVersion() })

	// The old root comes back. Its router must not store even one write in its own shard, which has been replaced.
	old.Start()
	book.add(t, old.Client(), "a-through-the-old-root")
	old.awaitLogged(replacedWords)
	old.Kill()
	book.servedBy(t, c.router, token)
}

func TestRestoredRootIsRefusedWhileAReplicaOfTheOldOneRuns(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	file := backUpAt(t, c.running().URL, c.token)
	book.add(t, c.clientOf(c.running()), "after-the-backup")
	leader, followers := c.awaitHealthy()
	leader.Kill()
	followers[0].Kill()

	root := c.newMember("serve").restoredFrom(t, file)
	root.Spawn()
	wantFailedStart(t, root, "has newer links than a backup; run shortring recover there")
	followers[1].Kill()
	root.Start()
	root.awaitLogged(replacedWords)
	root.Stop()

	for _, box := range c.boxes {
		box.Start()
	}
	c.awaitHealthy()
	book.servedBy(t, leader, c.token)
}

func TestDrillCopiesJoinEachOtherAndNeverTheOriginal(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 20)
	c.addPrefix("b")
	token := c.root.AdminToken()
	file := backUpAt(t, c.router.URL, token)

	// A copy that was restored as a new cluster cannot join the original, even with the original's secret.
	for _, prefix := range []string{"a", "b"} {
		stray := c.newMember("shard").restoredFrom(t, file, "--prefix", prefix, "--as-new-cluster")
		stray.Spawn()
		wantFailedStart(t, stray, "belongs to another cluster")
	}

	drill := &testCluster{tb: t, root: newProcess(t, "serve", "--cluster-listen", anyPort).restoredFrom(t, file, "--as-new-cluster")}
	drill.root.Start()
	drill.newMember("shard").restoredFrom(t, file, "--prefix", "b", "--as-new-cluster").Start()
	drilled := book.snapshot()
	drilled.add(t, drill.root.ClientWith(token), "a-drill", "b-drill")
	drilled.servedBy(t, drill.root, token)
	book.check(t, c)
	testkit.Equal(t, "the drill's link in the original", dial(t, c.router.URL).get("/b-drill").status, http.StatusNotFound)
}

func TestRestoredRootThatHasRunAloneCannotTakeAClusterOver(t *testing.T) {
	t.Parallel()
	box, book := startDaemon(t, "serve"), &ledger{}
	token := box.AdminToken()
	file := backUpAt(t, box.URL, token)
	box.Stop()
	box.Args = append(box.Args, "--cluster-listen", anyPort)
	box.Start()
	book.add(t, box.Client(), "newer")

	twin := newProcess(t, "serve").restoredFrom(t, file)
	twin.Start()
	twin.awaitLogged("has taken its prefix's place")
	twin.Stop()
	twin.Spawn("--cluster-listen", anyPort, "--join", box.ClusterAddress, "--secret-file", box.Path("data/"+cluster.SecretFile))
	wantFailedStart(t, twin, "has since run alone")
	book.servedBy(t, box, token)
}

func TestPrefixThatIsLostBeforeItsFirstBackupComesBackWithItsParkedKeys(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 20)
	token := c.root.AdminToken()
	file := backUpAt(t, c.router.URL, token)
	c.addPrefix("b").Kill()
	runAt(t.Context(), c.router.URL, token, "backup", "--without", "b", file).says(t, exitFailure, "name another file")
	runAt(t.Context(), c.router.URL, token, "backup", "--without", "b", file+".rest").says(t, 0, "WITHOUT prefix b", "status will not show it")
	runAt(t.Context(), c.router.URL, token, "backup", "--verify", file+".rest").says(t, 0, "WITHOUT prefix b")

	restored := c.newMember("shard")
	restored.beside("restore", file, "--prefix", "b").says(t, exitFailure, "--from-parked")
	restored.beside("restore", file, "--from-parked").says(t, exitFailure, "has prefix a itself")
	restored.restoredFrom(t, file, "--prefix", "b", "--from-parked").Start()
	book.add(t, c.client(), "b-after-the-restore")
	book.check(t, c)
}
