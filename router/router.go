// Package router answers HTTP requests: visits to short links, the API and the console.
//
// A router stores no links, and asks the shards for those that it has not cached. It knows shards only through the
// interface of package wire.
//
// This package only wires the parts together and dispatches requests. The parts are in the folders under internal,
// which are layers:
//
//   - front takes calls: the API, other products' APIs and the console. It translates each call to an operation.
//   - service holds the operations on links, users, domains and the rest, each written once. It does not import front
//     or visit.
//   - visit answers visits to short links and counts their clicks. It never imports front or service, even
//     indirectly, so nothing that is added to the API can slow a redirect.
//   - policy holds the checks that calls and visits share, such as blocks and rate limits. It imports none of the
//     layers above.
//   - edge is the HTTP plumbing, and shards makes all shards look like one store. Every layer may import them, and
//     they import no other layer.
//
// A test in the package ops checks that the imports obey these rules.
package router

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"shortring/internal/cluster"
	"shortring/internal/wire"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/edge/connections"
	"shortring/router/internal/edge/https"
	"shortring/router/internal/edge/meter"
	"shortring/router/internal/edge/visitor"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/compat/bitly"
	"shortring/router/internal/front/compat/shlink"
	"shortring/router/internal/front/compat/yourls"
	"shortring/router/internal/front/console"
	"shortring/router/internal/front/rest"
	"shortring/router/internal/front/sso"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/service/links"
	"shortring/router/internal/shards"
	"shortring/router/internal/visit/analytics"
	"shortring/router/internal/visit/cache"
	"shortring/router/internal/visit/events"
	"shortring/router/internal/visit/redirect"
)

const defaultCacheBytes = 64 << 20

// Router answers the requests that arrive on its HTTP port and, if it has one, its HTTPS port.
type Router struct {
	connections *connections.Pool
	// https is nil for a router without HTTPS.
	https   *https.Edge
	logger  *slog.Logger
	server  *fasthttp.Server
	catalog *cluster.Copy
	nodes   *wire.Directory
	files   *files
	shards  *shards.Set
	cache   *cache.Cache
	store   linkStore
	events  *events.Stream
	only    cluster.Service
	meter   *meter.Meter
	hosts   *cluster.Derived[hosts.Table]
	visits  redirect.Handler
	budget  *budget.Budget
	intake  *admission.Intake
	rest    *rest.API
	api     fasthttp.RequestHandler

	console                      *console.Console
	admin, yourls, shlink, bitly fasthttp.RequestHandler

	visitMeter, healthMeter, otherMeter *meter.Route

	readTimeout time.Duration

	// stopping is true once AnnounceStop has been called.
	stopping atomic.Bool
}

// New returns a router that is ready to Serve.
func New(config Config) (*Router, error) {
	timeOf := func(*fasthttp.RequestCtx) time.Time { return config.Clock() }
	if config.Clock == nil {
		config.Clock = time.Now
		timeOf = (*fasthttp.RequestCtx).Time // The server has already read the real clock for each request.
	}
	config.ReadTimeout = cmp.Or(config.ReadTimeout, defaultReadTimeout)
	site, err := links.NewSite(config.BaseURL, config.Listener.Addr().String())
	if err != nil {
		return nil, err
	}
	provider, err := sso.New(config.OIDC, config.Clock)
	if err != nil {
		return nil, err
	}
	operatorFiles, err := openFiles(config)
	if err != nil {
		return nil, err
	}
	locator := operatorFiles.locator
	locator.CDN = config.CDN
	agents := visitor.NewAgents()
	shardSet := shards.New(config.Nodes, config.Catalog, config.Logger, config.Metrics)
	secure, err := config.openHTTPS(shardSet)
	if err != nil {
		return nil, err
	}
	entries, err := cache.New(shardSet, cmp.Or(config.CacheBytes, defaultCacheBytes), config.Metrics)
	if err != nil {
		return nil, err
	}
	stream, err := events.Start(config.events())
	if err != nil {
		entries.Close()
		return nil, err
	}
	shardSet.Start(entries.Invalidate)
	meters := meter.New(config.Metrics)
	recorder := analytics.Start(analytics.Config{
		Shards: shardSet, Catalog: config.Catalog, Locator: locator, Agents: agents, Level: config.Analytics,
		Spool: config.SpoolFile, AnnounceSpool: config.announceSpool, Sink: stream.Add, TimeOf: timeOf,
		Clock: config.Clock, Logger: config.Logger, Metrics: config.Metrics,
	})
	limiter := limits.Start(limits.Config{
		AnnounceProxy: config.announceProxy, Catalog: config.Catalog, Root: shardSet, Routers: config.routersOn,
		Locator: *locator, Clock: config.Clock, Logger: config.Logger, Metrics: config.Metrics,
	})
	r := &Router{
		https: secure, logger: config.Logger, catalog: config.Catalog, files: operatorFiles, shards: shardSet,
		nodes: config.Nodes, cache: entries, events: stream, only: cluster.Service(config.Only), meter: meters,
		hosts: cluster.Derive(config.Catalog, hosts.NewTable), readTimeout: config.ReadTimeout,
		visits: redirect.Handler{
			Cache: entries, Screen: operatorFiles.screen, Passwords: password.NewHasher(), Recorder: recorder,
			Limiter: limiter, Locator: locator, Agents: agents, Pages: operatorFiles.pages, Clock: config.Clock,
		},
		visitMeter: meters.Route("redirect"), healthMeter: meters.Route("health"), otherMeter: meters.Route("other"),
	}
	r.budget = budget.New(runtime.GOMAXPROCS(0), config.Metrics)
	r.store = linkStore{Set: shardSet, cache: entries}
	r.visits.Budget = r.budget
	r.visits.Store = r.store
	r.rest = &rest.API{Services: r.newServices(config, site)}
	r.rest.Provider = provider
	r.api = r.rest.Handler()
	r.console = console.New(r.rest.Services)
	r.admin = r.console.Serve
	r.yourls = yourls.Handler(r.rest.Services)
	r.shlink = shlink.Handler(r.rest.Services)
	r.bitly = bitly.Handler(r.rest.Services)
	largeBodies := append(r.console.LargeBodies(), r.rest.LargeBody())
	r.intake = r.rest.Gate.NewIntake(config.ReadTimeout, largeBodies...)
	r.server = r.newServer()
	operatorFiles.watch(config.Logger)
	if secure != nil {
		secure.Start()
	}
	// The pool is created last, because it begins to accept connections at once.
	r.connections = newPool(config, sourcesOf(config, secure))
	return r, nil
}

// OneTimePath returns a path on this router that signs its visitor in to the console, with the token that has this
// secret. The path works only once, and only within an hour.
func (r *Router) OneTimePath(secret string) string {
	return r.console.OneTimePath(secret)
}

// Serve answers requests until Shutdown.
func (r *Router) Serve() error {
	return r.server.Serve(r.connections)
}

// Shutdown stops accepting connections, waits for the requests under way, and closes the router. If it returns an
// error, some requests are still running, so the caller must leave open whatever they use.
func (r *Router) Shutdown(ctx context.Context) error {
	if err := r.server.ShutdownWithContext(ctx); err != nil {
		return err
	}
	r.close()
	return nil
}

func (r *Router) close() {
	r.files.close()
	if r.https != nil {
		r.https.Close()
	}
	r.visits.Recorder.Close() // The recorder sends its last clicks to the shards, so it must close before they do.
	r.events.Close()
	r.visits.Limiter.Close()
	r.rest.Accounts.Uses.Close()
	r.shards.Close()
	r.cache.Close()
}
