package router

import (
	"log/slog"
	"net"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/router/internal/edge/https"
	"shortring/router/internal/front/sso"
	"shortring/router/internal/visit/events"
)

// Config is what a router needs to run.
type Config struct {
	Listener net.Listener
	// TLSListener is nil for a router without HTTPS. With it, Listener sends visitors there.
	TLSListener net.Listener
	TLS         TLS
	Nodes       *wire.Directory
	Catalog     *cluster.Copy
	Logger      *slog.Logger
	Metrics     prometheus.Registerer

	// BaseURL begins every short link. If it is empty, the caller's Host does.
	BaseURL string
	// TrustedProxies are believed on a visitor's address, and on their country in CountryHeader.
	TrustedProxies []netip.Prefix
	CountryHeader  string
	// GeoIPFile is an .mmdb file of countries, which is read again when it changes.
	GeoIPFile string
	Analytics link.Analytics
	// SpoolFile, with ".d" added, names the folder that keeps the clicks which wait for a shard.
	SpoolFile string
	// EventsKafka and EventsClickHouse are the URLs of sinks for raw events. They may hold passwords.
	EventsKafka, EventsClickHouse string
	// Blocklists are files of hosts to which no link may lead. They are read again when they change.
	Blocklists []string
	// Public lets anyone make links, and nobody make one to a private address.
	Public bool
	// Schemes are those that destinations may have besides http and https, in lower case.
	Schemes []string
	// WellKnownDir holds the files under /.well-known/, and may hold robots.txt and favicon.ico.
	WellKnownDir string
	// OIDC is the provider through which people sign in to the console, if any.
	OIDC OIDC
	// TemplatesDir holds templates that replace the pages that visitors meet.
	TemplatesDir string
	// Only is "redirects" or "api" for a router that serves nothing else.
	Only string
	// The rest have defaults.
	MaxConnections int
	CacheBytes     int64
	ReadTimeout    time.Duration
	IdleTimeout    time.Duration
	Clock          func() time.Time
}

// OIDC names an OpenID Connect provider, and the roles of its people.
type OIDC = sso.Config

// TLS says where a router's certificates come from.
type TLS = https.Settings

// CheckEvents says what New would find wrong with the sinks' URLs.
func (c Config) CheckEvents() error {
	return c.events().Check()
}

func (c Config) events() events.Config {
	return events.Config{Kafka: c.EventsKafka, ClickHouse: c.EventsClickHouse, Logger: c.Logger, Metrics: c.Metrics}
}

// openHTTPS returns nil for a router without it.
func (c Config) openHTTPS(root wire.Records) (*https.Edge, error) {
	if c.TLSListener == nil {
		return nil, nil
	}
	return https.Open(https.Config{
		Settings: c.TLS, Plain: c.Listener.Addr(), Secure: c.TLSListener.Addr(), BaseHost: link.HostOf(c.BaseURL),
		Catalog: c.Catalog, Root: root, Logger: c.Logger, Metrics: c.Metrics,
	})
}
