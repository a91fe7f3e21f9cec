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
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"runtime/debug"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/accounts"
	"shortring/router/internal/analytics"
	"shortring/router/internal/cache"
	"shortring/router/internal/events"
	"shortring/router/internal/fastconn"
	"shortring/router/internal/links"
	"shortring/router/internal/meter"
	"shortring/router/internal/prefixes"
	"shortring/router/internal/redirect"
	"shortring/router/internal/reply"
	"shortring/router/internal/rest"
	"shortring/router/internal/shards"
	"shortring/router/internal/stats"
	"shortring/router/internal/visitor"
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
	// TrustedProxies are believed on a visitor's address, and on their country in CountryHeader.
	TrustedProxies []netip.Prefix
	CountryHeader  string
	// GeoIPFile is an .mmdb file of countries, which is read again when it changes.
	GeoIPFile string
	Analytics link.Analytics
	// SpoolFile keeps the clicks that a stop could not send.
	SpoolFile string
	// EventsKafka and EventsClickHouse are the URLs of sinks for raw events. They may hold passwords.
	EventsKafka, EventsClickHouse string
	// The rest have defaults.
	MaxConnections int
	CacheBytes     int64
	ReadTimeout    time.Duration
	IdleTimeout    time.Duration
	Clock          func() time.Time
}

// CheckEvents says what New would find wrong with the sinks' URLs.
func (c Config) CheckEvents() error {
	return c.events().Check()
}

func (c Config) events() events.Config {
	return events.Config{Kafka: c.EventsKafka, ClickHouse: c.EventsClickHouse, Logger: c.Logger, Metrics: c.Metrics}
}

// Router serves one listener.
type Router struct {
	listener net.Listener
	logger   *slog.Logger
	server   *fasthttp.Server
	catalog  *cluster.Copy
	shards   *shards.Set
	cache    *cache.Cache
	events   *events.Stream
	visits   redirect.Handler
	rest     *rest.API
	api      fasthttp.RequestHandler

	visitMeter, healthMeter, otherMeter *meter.Route

	stopWatching context.CancelFunc
	watchers     sync.WaitGroup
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
	locator := &visitor.Locator{Proxies: config.TrustedProxies, CountryHeader: config.CountryHeader}
	if config.GeoIPFile != "" {
		if locator.GeoIP, err = visitor.OpenGeoIP(config.GeoIPFile); err != nil {
			return nil, fmt.Errorf("--geoip-db: %w", err)
		}
	}
	all := shards.New(config.Nodes, config.Catalog, config.Logger, config.Metrics)
	entries, err := cache.New(all, cmp.Or(config.CacheBytes, defaultCacheBytes), config.Metrics)
	if err != nil {
		return nil, err
	}
	stream, err := events.Start(config.events())
	if err != nil {
		entries.Close()
		return nil, err
	}
	all.Start(entries.Void)
	meters := meter.New(config.Metrics)
	recorder := analytics.Start(analytics.Config{
		Shards: all, Catalog: config.Catalog, Locator: locator, Agents: visitor.NewAgents(), Level: config.Analytics,
		Spool: config.SpoolFile, Sink: stream.Add, Clock: config.Clock, Logger: config.Logger, Metrics: config.Metrics,
	})
	operations := links.New(all, entries, config.Catalog, config.Clock, config.Metrics)
	routes := &rest.API{
		Links:    operations,
		Stats:    &stats.Service{Links: operations, Shards: all, Clock: config.Clock, Level: config.Analytics, KnowsCountries: locator.KnowsCountries()},
		Accounts: &accounts.Service{Shards: all, Catalog: config.Catalog, Clock: config.Clock},
		Prefixes: &prefixes.Service{Shards: all, Nodes: config.Nodes, Catalog: config.Catalog, Clock: config.Clock},
		Site:     site, Meter: meters, Visits: meters.Route("redirect"), Logger: config.Logger,
	}
	r := &Router{
		listener: config.Listener, logger: config.Logger, catalog: config.Catalog, shards: all, cache: entries, events: stream,
		visits: redirect.Handler{Cache: entries, Recorder: recorder, Clock: config.Clock}, rest: routes, api: routes.Handler(),
		visitMeter: routes.Visits, healthMeter: meters.Route("health"), otherMeter: meters.Route("other"),
	}
	r.server = r.newServer(config)
	var watching context.Context
	if watching, r.stopWatching = context.WithCancel(context.Background()); locator.GeoIP != nil {
		r.watchers.Go(func() { locator.GeoIP.Watch(watching, config.Logger) })
	}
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
	r.close()
	return nil
}

func (r *Router) close() {
	r.stopWatching()
	r.watchers.Wait()
	r.visits.Recorder.Close() // while shards still answer
	r.events.Close()
	r.shards.Close()
	r.cache.Close()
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
