// Package router is the edge: it answers visits and the API, and asks shards
// for what it does not hold.
//
// It keeps nothing that cannot be fetched again, and knows shards only through
// the interface of package wire.
package router

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/router/internal/accounts"
	"shortring/router/internal/cache"
	"shortring/router/internal/fastconn"
	"shortring/router/internal/links"
	"shortring/router/internal/meter"
	"shortring/router/internal/prefixes"
	"shortring/router/internal/redirect"
	"shortring/router/internal/reply"
	"shortring/router/internal/rest"
	"shortring/router/internal/shards"
)

const defaultCacheBytes = 64 << 20

// Config is what a router needs to run.
type Config struct {
	Listener net.Listener
	Nodes    *wire.Directory
	Catalog  *cluster.Copy
	Logger   *slog.Logger
	Metrics  prometheus.Registerer

	// BaseURL begins every short link. If it is empty, the caller's Host does.
	BaseURL string
	// The rest have defaults.
	MaxConnections int
	CacheBytes     int64
	ReadTimeout    time.Duration
	IdleTimeout    time.Duration
	Clock          func() time.Time
}

// Router serves one listener.
type Router struct {
	listener net.Listener
	logger   *slog.Logger
	server   *fasthttp.Server
	catalog  *cluster.Copy
	shards   *shards.Set
	cache    *cache.Cache
	visits   redirect.Handler
	rest     *rest.API
	api      fasthttp.RequestHandler

	visitMeter, healthMeter, otherMeter *meter.Route
}

// New returns a router that is ready to Serve.
func New(config Config) (*Router, error) {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	site, err := links.NewSite(config.BaseURL, config.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	all := shards.New(config.Nodes, config.Catalog, config.Logger, config.Metrics)
	entries, err := cache.New(all, cmp.Or(config.CacheBytes, defaultCacheBytes), config.Metrics)
	if err != nil {
		return nil, err
	}
	all.Start(entries.Void)
	meters := meter.New(config.Metrics)
	routes := &rest.API{
		Links:    links.New(all, entries, config.Catalog, config.Clock, config.Metrics),
		Accounts: &accounts.Service{Shards: all, Catalog: config.Catalog, Clock: config.Clock},
		Prefixes: &prefixes.Service{Shards: all, Nodes: config.Nodes, Catalog: config.Catalog, Clock: config.Clock},
		Site:     site, Meter: meters, Visits: meters.Route("redirect"), Logger: config.Logger,
	}
	r := &Router{
		listener: config.Listener, logger: config.Logger, catalog: config.Catalog, shards: all, cache: entries,
		visits: redirect.Handler{Cache: entries, Clock: config.Clock}, rest: routes, api: routes.Handler(),
		visitMeter: routes.Visits, healthMeter: meters.Route("health"), otherMeter: meters.Route("other"),
	}
	r.server = r.newServer(config)
	return r, nil
}

// Serve answers requests until Shutdown.
func (r *Router) Serve() error {
	listener, err := fastconn.Wrap(r.listener)
	if err != nil {
		return err
	}
	return r.server.Serve(listener)
}

// Shutdown stops taking connections and waits for the requests under way. After
// an error some are still running, so what they use must be left open.
func (r *Router) Shutdown(ctx context.Context) error {
	if err := r.server.ShutdownWithContext(ctx); err != nil {
		return err
	}
	r.shards.Close()
	r.cache.Close()
	return nil
}

func (r *Router) handle(ctx *fasthttp.RequestCtx) {
	defer r.survivePanic(ctx)
	// Not ctx.Path, which would merge slashes and resolve dots.
	path := bytes.TrimPrefix(ctx.URI().PathOriginal(), []byte("/"))
	switch {
	case bytes.HasPrefix(path, []byte("api/")):
		r.api(ctx)
	case string(path) == "readyz" && r.catalog.Current() == nil:
		reply.Problem(ctx, api.Errorf(http.StatusServiceUnavailable, "%v", shards.ErrNoCatalog))
		r.healthMeter.Observe(ctx)
	case string(path) == "healthz", string(path) == "readyz":
		reply.Bytes(ctx, http.StatusOK, "text/plain; charset=utf-8", []byte("ok\n"))
		r.healthMeter.Observe(ctx)
	case len(path) == 0 && (ctx.IsGet() || ctx.IsHead()):
		reply.Home(ctx)
		r.otherMeter.Observe(ctx)
	default:
		r.visits.Serve(ctx, path)
		r.visitMeter.Observe(ctx)
	}
}

func (r *Router) survivePanic(ctx *fasthttp.RequestCtx) {
	if cause := recover(); cause != nil {
		r.logger.Error("a handler panicked", "cause", cause, "stack", string(debug.Stack()))
		ctx.Response.Reset()
		reply.Problem(ctx, api.Errorf(http.StatusInternalServerError, "the request met a bug in shortring; the server's log has the details"))
		r.otherMeter.Observe(ctx)
	}
}
