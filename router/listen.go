package router

import (
	"cmp"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/router/internal/edge/connections"
	"shortring/router/internal/edge/fastconn"
	"shortring/router/internal/edge/https"
)

const (
	// defaultIdleTimeout outlasts the minute for which proxies keep a connection,
	// so that we do not close one that they are about to use.
	defaultIdleTimeout = 75 * time.Second

	defaultMaxConnections = 50_000
)

// sourcesOf returns the router's plain port, and its HTTPS port unless secure is nil.
func sourcesOf(config Config, secure *https.Edge) ([]connections.Source, error) {
	sources := []connections.Source{{Listener: config.Listener}}
	if secure != nil {
		sources = append(sources, connections.Source{Listener: config.TLSListener, TLS: secure.TLSConfig()})
	}
	for i, source := range sources {
		fast, err := fastconn.Wrap(source.Listener)
		if err != nil {
			return nil, err
		}
		sources[i].Listener = fast
	}
	return sources, nil
}

func newPool(config Config, sources []connections.Source) *connections.Pool {
	return connections.NewPool(connections.Config{
		MaxConnections:   cmp.Or(config.MaxConnections, defaultMaxConnections),
		FirstByteTimeout: cmp.Or(config.ReadTimeout, defaultReadTimeout),
		IdleTimeout:      cmp.Or(config.IdleTimeout, defaultIdleTimeout),
		Metrics:          config.Metrics,
	}, sources...)
}

// handleAndMakeRoom answers a request, and ends its connection if a new visitor is waiting for one.
func (r *Router) handleAndMakeRoom(ctx *fasthttp.RequestCtx) {
	r.handle(ctx)
	if r.connections.Full() {
		ctx.SetConnectionClose()
	}
}
