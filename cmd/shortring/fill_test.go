package main

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// hugeReserve is a flag that puts any disk below its reserve.
var hugeReserve = []string{"--disk-reserve", "1PiB"}

// generate makes links with generated keys, and returns the prefix of each, joined into one string.
func (l *ledger) generate(t *testing.T, client *api.Client, count int) (prefixes string) {
	t.Helper()
	for range count {
		link, err := l.create(t, client, "")
		testkit.Must(t, err)
		prefixes += link.Key[:1]
	}
	return prefixes
}

// prefixStates returns the state of every prefix, in the form "a sealed, b open".
func (c *testCluster) prefixStates() string {
	c.tb.Helper()
	all, err := c.client().Prefixes(c.tb.Context())
	testkit.Must(c.tb, err)
	var states []string
	for _, prefix := range all.Items {
		states = append(states, prefix.Prefix+" "+prefix.State)
	}
	return strings.Join(states, ", ")
}

func (c *testCluster) openPrefixes(prefixes ...string) {
	c.tb.Helper()
	for _, prefix := range prefixes {
		_, err := c.client().OpenPrefix(c.tb.Context(), prefix)
		testkit.Must(c.tb, err)
	}
}

func (c *testCluster) sealPrefix(prefix string) {
	c.tb.Helper()
	_, err := c.client().SealPrefix(c.tb.Context(), prefix)
	testkit.Must(c.tb, err)
}

func TestFullPrefixIsSucceededWithNoFailedCreate(t *testing.T) {
	t.Parallel()
	c, book := startCluster(t, "--capacity", "100"), &ledger{}
	c.addPrefix("b", "--capacity", "100")
	c.addPrefix("c")
	clients := []*api.Client{c.client(), c.clientOf(c.startRouter())}
	var steps []func(int) error
	for _, client := range slices.Repeat(clients, 3) {
		steps = append(steps, func(int) error {
			_, err := book.create(t, client, "")
			return err
		})
	}
	stop := keepDoing(t, steps...)
	c.awaitPrefix("c", "has links", func(p api.Prefix) bool { return p.Fill != nil && p.Fill.Links > 20 || t.Failed() })
	stop()

	testkit.Equal(t, "states", c.prefixStates(), "a sealed, b sealed, c open")
	for _, client := range clients {
		testkit.Eventually(t, "the router generates keys in c", func() bool { return book.generate(t, client, 5) == "ccccc" })
	}
	book.check(t, c)
	for _, prefix := range []string{"a", "b"} {
		fill := c.reportOf(prefix).Fill
		links, _ := book.count(prefix)
		if fill.Links != links || links < 80 || fill.Ratio != float64(links)/100 || fill.Term != "records" {
			t.Errorf("%s took %d links, and reports %+v", prefix, links, fill)
		}
	}

	alias, err := book.create(t, c.client(), "a-sealed-prefix-takes-aliases")
	testkit.Must(t, err)
	testkit.Must(t, book.edit(t, c.client(), alias.Key, api.LinkEdit{Title: api.Some("and edits")}))
}

func TestSuccessionSkipsStandbysThatAreFullOrDown(t *testing.T) {
	t.Parallel()
	c, book := startCluster(t, "--capacity", "10"), &ledger{}
	client := c.client()
	_, err := book.create(t, client, "b-fills-it")
	testkit.Must(t, err)
	c.addPrefix("b", "--capacity", "1")
	c.addPrefix("c").Kill()
	c.addPrefix("d", hugeReserve...)

	testkit.Equal(t, "prefixes past the capacity, with no fit standby", book.generate(t, client, 15), strings.Repeat("a", 15))
	_, err = client.SealPrefix(t.Context(), "a")
	wantRefusal(t, err, http.StatusConflict, "the only open one")
	_, err = client.OpenPrefix(t.Context(), "c")
	wantRefusal(t, err, http.StatusConflict, "cannot be opened")

	c.beginJoin("e", c.startShard("e"))
	c.awaitState("a", cluster.Sealed)
	testkit.Equal(t, "states", c.prefixStates(), "a sealed, b standby, c standby, d standby, e open")
	testkit.Equal(t, "prefixes after that", book.generate(t, client, 3), "eee")
}

func TestReopenedFullPrefixStaysOpen(t *testing.T) {
	t.Parallel()
	c, book := startCluster(t, "--capacity", "5"), &ledger{}
	c.addPrefix("b", "--capacity", "5")
	c.addPrefix("c")
	book.generate(t, c.client(), 4)
	c.awaitState("b", cluster.Open)
	c.openPrefixes("a")

	// The root looks at a before b. If it wrongly sealed a, it would use up its last standby, and b could not be
	// replaced.
	for _, alias := range []string{"b1", "b2", "b3", "b4"} {
		_, err := book.create(t, c.client(), alias)
		testkit.Must(t, err)
	}
	c.awaitState("c", cluster.Open)
	testkit.Equal(t, "states", c.prefixStates(), "a open, b sealed, c open")
}

func TestPrefixOpenedBelowItsReserveIsStillSucceededWhenItFills(t *testing.T) {
	t.Parallel()
	c, book := startCluster(t), &ledger{}
	node := c.addPrefix("b", append([]string{"--capacity", "5"}, hugeReserve...)...)
	c.openPrefixes("b")
	node.Stop()
	node.Args = append(node.Args, "--disk-reserve", "1MiB")
	node.Start()
	c.awaitPrefix("b", "has room", func(p api.Prefix) bool { return p.Problem == "" })
	c.sealPrefix("a")
	c.addPrefix("c")
	book.generate(t, c.client(), 4)
	c.awaitState("c", cluster.Open)
	testkit.Equal(t, "states", c.prefixStates(), "a sealed, b sealed, c open")
}

func TestBelowTheReserveCreatesGoElsewhereOrGet507(t *testing.T) {
	t.Parallel()
	c, book := startParked(t, 5)
	client := c.client()
	c.root.Stop()
	c.root.Args = append(c.root.Args, hugeReserve...)
	c.root.Start()
	c.awaitPrefix("a", "is below its reserve", func(p api.Prefix) bool { return strings.Contains(p.Problem, "reserve") })

	book.check(t, c)
	for _, alias := range []string{"", "an-alias"} {
		_, err := book.create(t, client, alias)
		wantRefusal(t, err, http.StatusInsufficientStorage, "reserve")
	}

	// A root that is full must still hand over the parked keys, and open their prefix.
	c.beginJoin("b", c.startShard("b"))
	c.awaitState("b", cluster.Open)
	testkit.Equal(t, "states", c.prefixStates(), "a sealed, b open")
	c.root.Await("the root's copy is gone", func() bool { return filesOfPrefix(t, c.root, "b") == 0 })

	c.openPrefixes("a")
	testkit.Equal(t, "prefixes with both open", book.generate(t, client, 30), strings.Repeat("b", 30))
	book.check(t, c)
}
