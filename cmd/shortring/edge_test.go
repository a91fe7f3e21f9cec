package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// edge calls one run of a router, as a visitor and as an admin. On a busy machine any call may get a 503, so the
// methods that expect another answer retry after a 503.
type edge struct {
	t       *testing.T
	router  *process
	admin   *api.Client
	visitor *http.Transport
}

func edgeOf(t *testing.T, c *testCluster, router *process) edge {
	t.Helper()
	return newEdge(t, router, c.clientOf(router))
}

func newEdge(t *testing.T, router *process, admin *api.Client) edge {
	t.Helper()
	e := edge{t: t, router: router, admin: admin, visitor: &http.Transport{}}
	t.Cleanup(e.visitor.CloseIdleConnections)
	return e
}

// startServeCluster returns a cluster whose root and first router are one process.
func startServeCluster(t *testing.T) *testCluster {
	t.Helper()
	root := startDaemon(t, "serve", "--cluster-listen", anyPort, "--metrics-listen", anyPort)
	return &testCluster{tb: t, root: root, router: root}
}

// sight is what a visitor gets: the status, and the headers Location and Retry-After.
type sight struct {
	status               int
	location, retryAfter string
}

var (
	sightAbsent      = sight{status: http.StatusNotFound}
	sightGone        = sight{status: http.StatusGone}
	sightUnavailable = sight{status: http.StatusServiceUnavailable, retryAfter: "1"}
)

func sightOf(page string) sight {
	return sight{status: http.StatusFound, location: "https://example.com/" + page}
}

func (e edge) visit(key string) sight {
	e.t.Helper()
	got, err := tryVisit(e.t.Context(), e.visitor, e.router.URL+"/"+key)
	testkit.Must(e.t, err)
	return got
}

func tryVisit(ctx context.Context, visitor *http.Transport, url string) (sight, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return sight{}, err
	}
	response, err := visitor.RoundTrip(request)
	if err != nil {
		return sight{}, err
	}
	defer response.Body.Close()
	return sight{status: response.StatusCode, location: response.Header.Get("Location"), retryAfter: response.Header.Get("Retry-After")}, nil
}

// wantNow visits a key once, and checks the answer even if it is a 503.
func (e edge) wantNow(key string, want sight) {
	e.t.Helper()
	testkit.Equal(e.t, "a visit to "+key, e.visit(key), want)
}

// want visits a key until the answer is not a 503, and checks that answer.
func (e edge) want(key string, want sight) {
	e.t.Helper()
	var got sight
	e.router.Await(key+" is answered", func() bool {
		got = e.visit(key)
		return got != sightUnavailable
	})
	testkit.Equal(e.t, "a visit to "+key, got, want)
}

func (e edge) await(key string, want sight) {
	e.t.Helper()
	e.router.Await("the change to "+key+" shows", func() bool { return e.visit(key) == want })
}

// cache visits a key until the router gives the wanted answer from its cache.
func (e edge) cache(key string, want sight) {
	e.t.Helper()
	hits := func() float64 { return scrape(e.t, e.router)["shortring_cache_hits_total"] }
	e.router.Await(key+" is cached", func() bool {
		before := hits()
		return e.visit(key) == want && hits() > before
	})
}

// awaitStream waits until the router has a change stream from a prefix, or has none if heard is false.
func (e edge) awaitStream(prefix string, heard bool) {
	e.t.Helper()
	e.router.Await("the stream of prefix "+prefix+" begins or ends", func() bool {
		up, known := scrape(e.t, e.router)[`shortring_prefix_up{prefix="`+prefix+`"}`]
		return known && (up == 1) == heard
	})
}

// awaitReplicas waits until the router knows the root's leader, and so many replicas of the root that have every write.
func (e edge) awaitReplicas(count float64) {
	e.t.Helper()
	e.router.Await("it hears the root's replicas", func() bool {
		metrics := scrape(e.t, e.router)
		return metrics[`shortring_prefix_has_leader{prefix="a"}`] == 1 && metrics[`shortring_prefix_replicas{prefix="a",state="current"}`] == count
	})
}

// awaitGossip waits until gossip has told the router that a node's latest run is alive, or is gone if alive is false.
func (e edge) awaitGossip(node *process, alive bool) {
	e.t.Helper()
	e.router.Await("gossip has news of the node at "+node.ClusterAddress, func() bool {
		status, _ := e.admin.Status(e.t.Context())
		return slices.ContainsFunc(status.Nodes, func(n api.Node) bool {
			return n.ID == node.Node && n.Address == node.ClusterAddress && n.Alive == alive
		})
	})
}

func (e edge) insist(call func() error) {
	e.t.Helper()
	var err error
	e.router.Await("a call is answered", func() bool {
		err = call()
		return problemStatus(err) != http.StatusServiceUnavailable
	})
	testkit.Must(e.t, err)
}

func (e edge) tryCreate(alias, page string) error {
	_, err := e.admin.CreateLink(e.t.Context(), api.NewLink{LongURL: sightOf(page).location, CustomAlias: alias}, alias)
	return err
}

// create makes a link for each alias, which leads to https://example.com/ALIAS.
func (e edge) create(aliases ...string) {
	e.t.Helper()
	for _, alias := range aliases {
		e.insist(func() error { return e.tryCreate(alias, alias) })
	}
}

func (e edge) edit(key, page string) {
	e.t.Helper()
	e.insist(func() error {
		_, err := e.admin.EditLink(e.t.Context(), key, api.LinkEdit{LongURL: api.Some(sightOf(page).location)}, 0)
		return err
	})
}

func (e edge) newToken() (token api.Token) {
	e.t.Helper()
	e.insist(func() (err error) {
		token, err = e.admin.CreateToken(e.t.Context(), api.NewToken{})
		return err
	})
	return token
}

func (e edge) revoke(token api.Token) {
	e.t.Helper()
	e.insist(func() error { return e.admin.RevokeToken(e.t.Context(), token.ID) })
}

func (e edge) accepts(token api.Token) bool {
	e.t.Helper()
	client := api.NewClient(e.router.URL, token.Secret)
	defer client.Close()
	_, err := client.Tokens(e.t.Context())
	if problemStatus(err) != http.StatusUnauthorized {
		testkit.Must(e.t, err)
	}
	return err == nil
}

func problemStatus(err error) int {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Status
	}
	return 0
}
