// Package routertest starts a real router for tests. The test starts the shard itself, with package shardtest,
// because under the folder router only test files may import the package shard:
//
//	root := shardtest.Start(t)
//	node := routertest.Start(t, root)
package routertest

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

// Node is a running router. It stops with the test.
type Node struct {
	URL string
	// Token is the secret of the admin's token. Client calls the API with it.
	Token   string
	Client  *api.Client
	Metrics *prometheus.Registry
	Router  *router.Router

	tb          testing.TB
	http        *http.Client
	clockOffset atomic.Int64
}

// Start creates a cluster on an empty shard, and starts a router for it. Options may change the router's settings, or
// wrap its shard.
func Start(tb testing.TB, shard wire.Shard, options ...func(*router.Config)) *Node {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(tb, err)
	n := &Node{URL: "http://" + listener.Addr().String(), Token: cluster.NewSecret(), Metrics: prometheus.NewRegistry(), tb: tb}
	n.Client = api.NewClient(n.URL, n.Token)
	n.http = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

	testkit.Must(tb, shard.ChangeRows(tb.Context(), wire.RowChange{Change: accounts.Founding(n.Token, time.Now())}))
	catalog := cluster.NewCatalog(testkit.NodeID)
	testkit.Must(tb, wire.WriteCatalog(tb.Context(), shard, catalog))
	config := router.Config{
		Nodes:    &wire.Directory{Self: cluster.Member{ID: testkit.NodeID, Prefix: string(cluster.Root), Router: true}, Local: shard},
		Listener: listener, Catalog: &cluster.Copy{}, Logger: testkit.Logger(tb), Metrics: n.Metrics,
		CacheBytes: 4 << 20, Clock: n.Now,
	}
	config.Catalog.Adopt(catalog)
	for _, option := range options {
		option(&config)
	}
	edge, err := router.New(config)
	testkit.Must(tb, err)
	n.Router = edge
	served := make(chan error, 1)
	go func() { served <- edge.Serve() }()
	tb.Cleanup(func() {
		n.Client.Close()
		n.http.CloseIdleConnections()
		testkit.Must(tb, edge.Shutdown(context.Background()))
		testkit.Must(tb, <-served)
	})
	// Wait until the router answers, because a Shutdown that came before Serve had begun would not end Serve.
	testkit.Equal(tb, "status of /readyz", n.Visit("/readyz").Status, http.StatusOK)
	return n
}

// Now returns the router's time.
func (n *Node) Now() time.Time {
	return time.Now().Add(time.Duration(n.clockOffset.Load()))
}

// SetClock sets the router's clock, which runs on from there.
func (n *Node) SetClock(now time.Time) {
	n.clockOffset.Store(int64(time.Until(now)))
}

// Reply is an HTTP response whose body has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Do sends a request with exactly this path, and does not follow redirects. The headers are given as pairs of a name
// and a value. Any goroutine may call Do.
func (n *Node) Do(method, path, body string, headers ...string) Reply {
	n.tb.Helper()
	request, err := http.NewRequestWithContext(n.tb.Context(), method, n.URL, strings.NewReader(body))
	if err != nil {
		n.tb.Error(err)
		return Reply{}
	}
	request.URL.Opaque = path
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := n.http.Transport.RoundTrip(request)
	if err != nil {
		n.tb.Errorf("%s %s: %v", method, path, err)
		return Reply{}
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		n.tb.Errorf("%s %s: %v", method, path, err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(content)}
}

// Visit sends a GET request for a path with no token, as a visitor would.
func (n *Node) Visit(path string) Reply {
	n.tb.Helper()
	return n.Do(http.MethodGet, path, "")
}
