// Package https gives a router its certificates, from files or from an ACME
// authority, and sends plain requests on to HTTPS.
//
// A handshake never waits for the authority. What that issues is stored on the
// root, so that each host is ordered once for all routers, and any of them can
// answer a challenge.
package https

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/mholt/acmez/v3"
	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// Settings say where certificates come from.
type Settings struct {
	// CertFiles and KeyFiles are pairs of PEM files, which are read again when they change.
	CertFiles, KeyFiles []string
	// Email turns ACME on. Directory is the authority's, by default Let's Encrypt's.
	Email, Directory string
	// CacheDir keeps a copy of what was issued, for a start while the root is down.
	CacheDir string
}

// Config is what an Edge needs.
type Config struct {
	Settings
	// Plain and Secure are the addresses on which the router listens.
	Plain, Secure net.Addr
	// BaseHost is that of the default domain's links, or is empty.
	BaseHost string
	Catalog  *cluster.Copy
	Root     wire.Records
	Logger   *slog.Logger
	Metrics  prometheus.Registerer
}

// Edge is safe for concurrent use.
type Edge struct {
	config Config
	pairs  []*pair
	// issuer is nil without ACME.
	issuer *issuer

	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Open reads the certificate files.
func Open(config Config) (*Edge, error) {
	if len(config.CertFiles) != len(config.KeyFiles) {
		return nil, errors.New("each --tls-cert needs one --tls-key, in the same order")
	}
	e := &Edge{config: config}
	for i, certFile := range config.CertFiles {
		opened, err := openPair(certFile, config.KeyFiles[i], config.Logger)
		if err != nil {
			return nil, err
		}
		e.pairs = append(e.pairs, opened)
	}
	return e, nil
}

// Start keeps the certificates current, until Close.
func (e *Edge) Start() {
	var ctx context.Context
	ctx, e.stop = context.WithCancel(context.Background())
	for _, p := range e.pairs {
		e.workers.Go(func() { p.certFile.Watch(ctx, e.config.Logger) })
		e.workers.Go(func() { p.keyFile.Watch(ctx, e.config.Logger) })
	}
	if e.config.Email != "" {
		e.issuer = newIssuer(e.config)
		e.workers.Go(func() { e.issuer.follow(ctx, e.config.Catalog, e.hostsWithoutFile) })
	}
	e.config.Metrics.MustRegister(expiries{e})
}

// Close waits for the work that Start began.
func (e *Edge) Close() {
	e.stop()
	e.workers.Wait()
}

// TLSConfig returns the settings of the HTTPS port. They never offer HTTP/2, which the server does not speak.
func (e *Edge) TLSConfig() *tls.Config {
	return &tls.Config{
		GetCertificate: e.certificate, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1", acmez.ACMETLS1Protocol},
	}
}

func (e *Edge) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	for _, p := range e.pairs {
		if certificate := p.current(); hello.SupportsCertificate(certificate) == nil {
			return certificate, nil
		}
	}
	if e.issuer != nil && (len(e.pairs) == 0 || hello.ServerName != "") {
		return e.issuer.magic.GetCertificate(hello)
	}
	// The wrong certificate tells the client more than a broken handshake would.
	return e.pairs[0].current(), nil
}

// hosts returns all that the cluster is known to serve.
func (e *Edge) hosts(catalog *cluster.Catalog) (hosts []string) {
	if e.config.BaseHost != "" {
		hosts = append(hosts, e.config.BaseHost)
	}
	if catalog != nil {
		for _, domain := range catalog.Domains {
			if !domain.Removed {
				hosts = append(hosts, domain.Hosts...)
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (e *Edge) hostsWithoutFile(catalog *cluster.Catalog) []string {
	return slices.DeleteFunc(e.hosts(catalog), func(host string) bool { return e.fileFor(host) != nil })
}

func (e *Edge) fileFor(host string) *tls.Certificate {
	for _, p := range e.pairs {
		if certificate := p.current(); certificate.Leaf.VerifyHostname(host) == nil {
			return certificate
		}
	}
	return nil
}
