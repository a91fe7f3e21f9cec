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
	"shortring/router/internal/edge/visitor"
	"shortring/router/internal/front/sso"
	"shortring/router/internal/visit/events"
)

// Config holds the settings of a router, and the parts of its node that it uses.
type Config struct {
	Listener net.Listener
	// TLSListener is the HTTPS port, or nil for a router without HTTPS. If it is set, Listener redirects visitors to
	// HTTPS.
	TLSListener net.Listener
	TLS         TLS
	Nodes       *wire.Directory
	Catalog     *cluster.Copy
	Logger      *slog.Logger
	Metrics     prometheus.Registerer

	// BaseURL is the start of every short link. If it is empty, the Host header of the caller's request is used.
	BaseURL string
	// TrustedProxies are the proxies whose headers the router believes: those that give a visitor's address, and
	// CountryHeader, which gives the visitor's country.
	TrustedProxies []netip.Prefix
	CountryHeader  string
	// CDN is the network before the router or its proxies. It is zero if there is none.
	CDN CDN
	// GeoIPFile is an .mmdb file that maps addresses to countries. It is read again when it changes.
	GeoIPFile string
	Analytics link.Analytics
	// SpoolFile, with ".d" added, names the folder of the spool, which saves the clicks that no shard has taken yet.
	SpoolFile string
	// EventsKafka and EventsClickHouse are the URLs of sinks for raw events. They may hold passwords.
	EventsKafka, EventsClickHouse string
	// Blocklists are files of hosts to which no link may lead. They are read again when they change.
	Blocklists []string
	// Public lets anyone create links without a token, and refuses every link to a private address.
	Public bool
	// Schemes lists the URL schemes that destinations may have besides http and https, in lower case.
	Schemes []string
	// WellKnownDir holds the files under /.well-known/, and may hold robots.txt and favicon.ico.
	WellKnownDir string
	// OIDC is the provider through which people sign in to the console, if any.
	OIDC OIDC
	// TemplatesDir holds templates that replace the built-in pages that visitors see.
	TemplatesDir string
	// Only is "redirects" or "api" for a router that serves nothing else.
	Only string
	// Each of the remaining fields gets a default if it is left zero.
	MaxConnections int
	CacheBytes     int64
	ReadTimeout    time.Duration
	// TokenUseDelay is how long the uses of tokens are collected before they are written.
	TokenUseDelay time.Duration
	IdleTimeout   time.Duration
	Clock         func() time.Time
}

// OIDC names an OpenID Connect provider, and gives the roles of the people who sign in through it.
type OIDC = sso.Config

// CDN gives the addresses of a content delivery network, and the headers in which it describes a visitor.
type CDN = visitor.CDN

// Cloudflare returns Cloudflare's addresses and headers.
func Cloudflare() CDN {
	return visitor.Cloudflare()
}

// TLS says where a router's certificates come from.
type TLS = https.Settings

// CheckEvents validates EventsKafka and EventsClickHouse as New does, without starting a router.
func (c Config) CheckEvents() error {
	return c.events().Check()
}

func (c Config) events() events.Config {
	return events.Config{Kafka: c.EventsKafka, ClickHouse: c.EventsClickHouse, Logger: c.Logger, Metrics: c.Metrics}
}

// openHTTPS prepares the router's HTTPS and its certificates. It returns nil if there is no TLSListener.
func (c Config) openHTTPS(root wire.Records) (*https.Edge, error) {
	if c.TLSListener == nil {
		return nil, nil
	}
	return https.Open(https.Config{
		Settings: c.TLS, Plain: c.Listener.Addr(), Secure: c.TLSListener.Addr(), BaseHost: link.HostOf(c.BaseURL),
		Catalog: c.Catalog, Root: root, Logger: c.Logger, Metrics: c.Metrics,
	})
}
