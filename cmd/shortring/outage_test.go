package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/ring"
)

func TestShardOutageCostsOnlyItsUncachedKeys(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	shard, front := c.addPrefix("b"), edgeOf(t, c, c.router)
	for _, outage := range []struct {
		name       string
		begin, end func()
	}{{"hung", shard.Hang, shard.Resume}, {"killed", shard.Kill, shard.Start}} {
		hot, cold, never, elsewhere := "b-hot-"+outage.name, "b-cold-"+outage.name, "b-never-"+outage.name, "a-"+outage.name
		front.create(hot, cold, elsewhere)
		front.cache(hot, sightOf(hot))
		front.cache(never, sightAbsent)

		outage.begin()
		front.wantNow(cold, sightUnavailable)
		front.awaitStream("b", false)
		front.wantNow(never, sightUnavailable)
		front.wantNow(hot, sightOf(hot))
		front.wantNow(cold, sightUnavailable)
		_, err := front.admin.Link(t.Context(), cold)
		testkit.Equal(t, "the status of a read by the API", problemStatus(err), http.StatusServiceUnavailable)

		front.want(elsewhere, sightOf(elsewhere))
		front.want("a-never", sightAbsent)
		front.create("parked-" + outage.name)

		outage.end()
		front.want(cold, sightOf(cold))
		front.want(never, sightAbsent)
		front.edit(hot, "mended")
		front.want(hot, sightOf("mended"))
	}
}

func TestRoutersStartWhileTheRootIsDown(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	shard := c.addPrefix("b")
	edgeOf(t, c, c.router).create("a-link", "b-link")
	awaitSavedPeers(c.router, shard)
	c.root.Kill()

	newcomer := c.newMember("router")
	newcomer.SetFlag("--join", shard.ClusterAddress)
	newcomer.Start()
	front := edgeOf(t, c, newcomer)
	front.want("b-link", sightOf("b-link"))
	front.wantNow("a-link", sightUnavailable)
	front.wantNow("parked", sightUnavailable)
	front.create("b-new")
	newcomer.Stop()

	// With no node left to ask, the router can learn the tokens and prefixes only from its own folder.
	shard.Hang()
	c.router.Kill()
	c.router.Start()
	front = edgeOf(t, c, c.router)
	_, err := front.admin.Tokens(t.Context())
	testkit.Must(t, err)
	shard.Resume()
	front.want("b-new", sightOf("b-new"))
	front.want("b-never", sightAbsent)
	front.wantNow("a-link", sightUnavailable)

	c.root.Start()
	front.want("a-link", sightOf("a-link"))
}

// awaitSavedPeers waits until a node has saved the addresses of its peers, with which it can find them after a restart.
func awaitSavedPeers(node *process, peers ...*process) {
	node.TB.Helper()
	for _, peer := range peers {
		node.Await("it has saved the address "+peer.ClusterAddress, func() bool {
			saved, _ := os.ReadFile(node.Path("data/peers"))
			return strings.Contains(string(saved), `"`+peer.ClusterAddress+`"`)
		})
	}
}

func TestWipedDiskAtTheOldAddressCausesNo404(t *testing.T) {
	t.Parallel()
	secret, rootAddress := writeSecretFile(t), testkit.OwnAddress(t)
	root := startDaemon(t, "shard", "--cluster-listen", rootAddress, "--secret-file", secret)
	router := startDaemon(t, joinArgs("router", rootAddress, secret)...)
	shard := newProcess(t, append(joinArgs("shard", rootAddress, secret), "--prefix", "b")...)
	shard.SetFlag("--cluster-listen", testkit.OwnAddress(t))
	shard.Start()
	c := &testCluster{tb: t, root: root, router: router}
	c.beginJoin("b", shard)
	c.awaitState("b", cluster.Standby)
	front := edgeOf(t, c, router)
	front.create("a-link", "b-link")

	// With an empty folder, the shard joins again as a new node, and the root founds another cluster with the same
	// secret.
	for _, wiped := range []struct {
		node *process
		key  string
	}{{shard, "b-link"}, {root, "a-link"}} {
		data := wiped.node.Path("data")
		wiped.node.Kill()
		testkit.Must(t, os.Rename(data, data+".lost"))
		wiped.node.Start()
		router.Await("the router has come upon the new node", func() bool {
			front.wantNow(wiped.key, sightUnavailable)
			_, err := front.admin.Link(t.Context(), wiped.key)
			return t.Failed() || err != nil && strings.Contains(err.Error(), "another node")
		})
		testkit.Equal(t, "the status of a create", problemStatus(front.tryCreate(wiped.key, "usurper")), http.StatusServiceUnavailable)

		wiped.node.Kill()
		testkit.Must(t, os.RemoveAll(data))
		testkit.Must(t, os.Rename(data+".lost", data))
		wiped.node.Start()
		front.want(wiped.key, sightOf(wiped.key))
	}
}

func TestRootWithADamagedCatalogStillRedirects(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	edgeOf(t, c, c.root).create("a-link")
	c.root.Stop()
	testkit.Must(t, os.WriteFile(c.root.Path("data/"+ring.Path(cluster.CatalogKey)), []byte("damaged\n"), 0o600))

	c.root.Start()
	testkit.Equal(t, "the log names the damage", strings.Contains(c.root.Logs(), `cannot be read" key="=catalog"`), true)
	for _, router := range []*process{c.root, c.startRouter()} {
		front := edgeOf(t, c, router)
		front.want("a-link", sightOf("a-link"))
		front.want("a-never", sightAbsent)
		front.create("made-on-" + router.Node)
	}
	addUserOnceRepaired(t, c.client(), "ann")
}

func addUserOnceRepaired(t *testing.T, client *api.Client, name string) {
	t.Helper()
	testkit.Eventually(t, "a user is added", func() bool {
		_, err := client.AddUser(t.Context(), api.UserFields{Name: name})
		return err == nil
	})
	users, err := client.Users(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "the newest user", users.Items[len(users.Items)-1].Name, name)
}

func TestRootPutBackFromACopyTakesTheNewestCatalog(t *testing.T) {
	t.Parallel()
	c := startServeCluster(t)
	edgeOf(t, c, c.root).create("blog")
	c.root.Stop()
	old := testkit.Dir(t)
	testkit.Must(t, os.CopyFS(old, os.DirFS(c.root.Path("data"))))
	c.root.Start()
	b := c.addPrefix("b")
	edgeOf(t, c, c.root).create("books")
	c.root.Stop()

	c.root.Args = append(c.root.Args, "--data", old, "--join", b.ClusterAddress)
	c.root.Start()
	c.awaitState("b", cluster.Standby)
	// These changes raise the catalog's revision above that of the true catalog.
	for _, name := range []string{"ann", "bob", "eve"} {
		addUserOnceRepaired(t, c.client(), name)
	}
	for _, key := range []string{"blog", "books"} {
		edgeOf(t, c, c.root).want(key, sightOf(key))
	}
}
