package router

import (
	"cmp"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/connections"
	"shortring/router/internal/edge/fastconn"
	"shortring/router/internal/edge/https"
)

const (
	// defaultIdleTimeout is how long an idle connection stays open. It is longer than the minute for which proxies keep
	// a connection, so that the router does not close a connection that a proxy is about to use.
	defaultIdleTimeout = 75 * time.Second

	defaultMaxConnections = 50_000
)

// sourcesOf returns the listeners from which the router accepts connections: the plain HTTP port, and the HTTPS port
// unless secure is nil.
func sourcesOf(config Config, secure *https.Edge) []connections.Source {
	sources := []connections.Source{{Listener: fastconn.Wrap(config.Listener)}}
	if secure != nil {
		sources = append(sources, connections.Source{Listener: fastconn.Wrap(config.TLSListener), TLS: secure.TLSConfig()})
	}
	return sources
}

func newPool(config Config, sources []connections.Source) *connections.Pool {
	return connections.NewPool(connections.Config{
		MaxConnections: cmp.Or(config.MaxConnections, defaultMaxConnections),
		ReadTimeout:    config.ReadTimeout,
		IdleTimeout:    cmp.Or(config.IdleTimeout, defaultIdleTimeout),
		WriteTimeout:   budget.WriteTimeout,
		Metrics:        config.Metrics,
	}, sources...)
}

// handleAndMakeRoom answers a request. If the pool of connections is full, it also closes the connection after the
// reply, to make room for a new visitor. It does the same when the router is about to stop, so that a proxy has no
// connection left on which it could send a request just as the router closes it.
func (r *Router) handleAndMakeRoom(ctx *fasthttp.RequestCtx) {
	r.handle(ctx)
	if r.connections.Full() || r.stopping.Load() {
		ctx.SetConnectionClose()
	}
}
